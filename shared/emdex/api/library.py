"""A library: the collections in a folder, or behind a gateway."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self, Unpack

from emdex import operations as op
from emdex.api.collection import Collection
from emdex.api.job import Job
from emdex.api.options import CollectionOptions
from emdex.api.part import plain
from emdex.errors import Corrupt, InvalidRequest
from emdex.operations import Backend
from emdex.paths import expanded
from emdex.schema.base import Nothing
from emdex.schema.collections import CreateCollection, ImportCollection
from emdex.schema.jobs import ListJobs, OfJob
from emdex.schema.system import Status
from emdex.sources.location import normalise

Location = str | os.PathLike[str]
_HOST_AND_PORT = re.compile(r"[\w.-]{2,}:\d{2,5}/?")


class Library:
    """The collections in a folder or behind a gateway, from `emdex.open`.

    Threads may share one. As a context manager, it closes itself.

    Examples
    --------
    >>> with emdex.open("index/") as library:
    ...     library.collections()
    [<collection 'walls'>]
    """

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _collection(self, name: str) -> Collection:
        return Collection(self, name)

    def close(self) -> None:
        """Let go of its processes and connections.

        An embedded library's unfinished jobs pause, until one is waited for or started.

        Examples
        --------
        >>> library.close()
        """
        self.backend.close()

    def create_collection(
        self,
        name: str,
        source: Location,
        *,
        exist_ok: bool = False,
        **options: Unpack[CollectionOptions],
    ) -> Collection:
        """Make an empty collection. No picture is read until `Collection.index`.

        Parameters
        ----------
        name
            Its name in this library.
        source
            A folder or `s3://bucket/prefix`.
        exist_ok
            Open a collection of that name, if it has the settings given here.
        methods : list of str, default ["texture"]
            What to index. The first is what a search uses unless it names another.
        parameters : dict
            By method, as in `{"moments": {"space": "rgb"}}`.
        longest_side : int, default 768
            Larger pictures shrink to this many pixels.
        reduction : float
            In place of a longest side, shrink every picture by this factor.
        pixel_size : str
            In place of either, bring every picture to this size of pixel, as in `"0.5um"`.
        tile : int
            A picture larger than this many working pixels is indexed as places of that side.
        background : {"ignore", "keep"}
            Whether a plain backdrop or border counts as texture. Unless given, it is ignored
            where pictures shrink to a longest side, and kept otherwise.
        channels : list of int or str
            The one or three channels that make the picture, by name or by number from 0.
        margin : (int, int, int, int)
            Pixels at the top, right, bottom and left that are not texture, such as a data bar.
        value_range : (float, float)
            The values that are black and white in 16-bit and floating-point pictures.
        include, exclude : list of str
            Patterns on keys, written as in `.gitignore`.
        key_pattern : str
            Takes metadata from keys, as in `{sku}/{view}.*`.

        Returns
        -------
        Collection

        Raises
        ------
        Conflict
            If the name is taken; with `exist_ok`, if that collection has other settings.
        InvalidRequest
            If the name or a setting is malformed.

        Examples
        --------
        >>> library.create_collection("small", source="photos/", longest_side=128)
        <collection 'small'>
        """
        request = CreateCollection.checked(
            name=name, source=normalise(source), exist_ok=exist_ok, **plain(options)
        )
        return Collection(self, self.backend.call(op.CREATE_COLLECTION, request).name)

    def collection(self, name: str) -> Collection:
        """Open a collection. A damaged one opens too, so that it can be verified or deleted.

        Parameters
        ----------
        name
            As it was created.

        Returns
        -------
        Collection

        Raises
        ------
        NotFound
            If there is none of that name.

        Examples
        --------
        >>> len(library.collection("walls"))
        4
        """
        collection = Collection(self, name)
        with suppress(Corrupt):
            collection.info()
        return collection

    def collections(self) -> list[Collection]:
        """All collections, damaged ones too.

        Returns
        -------
        list of Collection
            In order of name.

        Examples
        --------
        >>> [collection.name for collection in library.collections()]
        ['walls']
        """
        listed = self.backend.call(op.LIST_COLLECTIONS, Nothing())
        names = [*(info.name for info in listed.collections), *listed.damaged]
        return [Collection(self, name) for name in sorted(names)]

    def import_collection(
        self, path: Location, *, name: str | None = None, source: Location | None = None
    ) -> Collection:
        """Add a collection that `Collection.export` wrote.

        Parameters
        ----------
        path
            The exported file.
        name
            The exported name unless given.
        source
            Where the pictures are now, if they have moved.

        Returns
        -------
        Collection
            Ready to search.

        Raises
        ------
        Conflict
            If the name is taken.
        InvalidRequest
            If the file cannot be read.

        Examples
        --------
        >>> walls.export("walls.emdex")
        >>> len(library.import_collection("walls.emdex", name="copy"))
        4
        """
        request = ImportCollection.checked(name=name, source=normalise(source) if source else None)
        try:
            with expanded(path).open("rb") as archive:
                return Collection(self, self.backend.restore(request, archive).name)
        except OSError as error:
            raise InvalidRequest(f"cannot read {path}: {error.strerror}") from None

    def job(self, job_id: str) -> Job:
        """Open a job, which another process may have started.

        Parameters
        ----------
        job_id
            Its `id`.

        Returns
        -------
        Job

        Raises
        ------
        NotFound
            If there is no such job, or it is no longer kept.

        Examples
        --------
        >>> library.job(walls.index().wait().id).state
        'succeeded'
        """
        return Job(self, self.backend.call(op.GET_JOB, OfJob.checked(job=job_id)))

    def jobs(self, collection: str | None = None) -> Iterator[Job]:
        """The jobs that are waiting, running or still kept.

        Parameters
        ----------
        collection
            Only those of the collection of this name.

        Yields
        ------
        Job
            Newest first.

        Examples
        --------
        >>> [(job.kind, job.added) for job in library.jobs("walls")]
        [('index', 4)]
        """
        request = ListJobs.checked(collection=collection)
        while page := self.backend.call(op.LIST_JOBS, request).jobs:
            yield from (Job(self, info) for info in page)
            request = request.model_copy(update={"after": page[-1].id})

    def status(self) -> Status:
        """The release, the deployment and its workers.

        Returns
        -------
        Status

        Examples
        --------
        >>> library.status().deployment
        'embedded'
        """
        return self.backend.call(op.STATUS, Nothing())


def open(location: Location, api_key: str | None = None) -> Library:
    """Open the library in a folder, or a client of a gateway. Both have the same methods.

    Parameters
    ----------
    location
        A folder, which is made if need be, or an http(s) URL.
    api_key
        A gateway that this user runs on this machine without a key needs none: its token is found.
        From elsewhere, give the address that it printed, which has the token in it.

    Returns
    -------
    Library

    Raises
    ------
    InvalidRequest
        If `location` is neither a folder nor an http(s) URL.

    Examples
    --------
    >>> with emdex.open("index/") as library:
    ...     library.collection("walls").search("photos/grass.png")[0].key
    'grass.png'
    """
    if isinstance(location, str) and "://" in location:
        if not location.lower().startswith(("http://", "https://")):
            raise InvalidRequest("a library is a folder or the http(s) URL of a gateway")
        from emdex.client import Client

        return Library(Client(location, api_key))
    if isinstance(location, str) and _HOST_AND_PORT.fullmatch(location):
        raise InvalidRequest(f"write http://{location} for a gateway, or ./{location} for a folder")
    from emdex.engine.engine import Engine
    from emdex.settings import read_settings

    return Library(Engine.embedded(Path(location), read_settings()))
