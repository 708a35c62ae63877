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
    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _collection(self, name: str) -> Collection:
        return Collection(self, name)

    def close(self) -> None:
        """An embedded library's unfinished jobs pause, until one is waited for or started."""
        self.backend.close()

    def create_collection(
        self,
        name: str,
        source: Location,
        *,
        exist_ok: bool = False,
        **options: Unpack[CollectionOptions],
    ) -> Collection:
        """`source` is a folder or `s3://bucket/prefix`. Nothing is read until `index()`.

        With `exist_ok`, a collection of that name is opened if it has the settings given here.
        """
        request = CreateCollection.checked(
            name=name, source=normalise(source), exist_ok=exist_ok, **plain(options)
        )
        return Collection(self, self.backend.call(op.CREATE_COLLECTION, request).name)

    def collection(self, name: str) -> Collection:
        collection = Collection(self, name)
        with suppress(Corrupt):
            collection.info()
        return collection

    def collections(self) -> list[Collection]:
        """In order of name."""
        listed = self.backend.call(op.LIST_COLLECTIONS, Nothing())
        names = [*(info.name for info in listed.collections), *listed.damaged]
        return [Collection(self, name) for name in sorted(names)]

    def import_collection(
        self, path: Location, *, name: str | None = None, source: Location | None = None
    ) -> Collection:
        """Add what `Collection.export` wrote, perhaps under another name or with a new source."""
        request = ImportCollection.checked(name=name, source=normalise(source) if source else None)
        try:
            with expanded(path).open("rb") as archive:
                return Collection(self, self.backend.restore(request, archive).name)
        except OSError as error:
            raise InvalidRequest(f"cannot read {path}: {error.strerror}") from None

    def job(self, job_id: str) -> Job:
        return Job(self, self.backend.call(op.GET_JOB, OfJob.checked(job=job_id)))

    def jobs(self, collection: str | None = None) -> Iterator[Job]:
        """Newest first."""
        request = ListJobs.checked(collection=collection)
        while page := self.backend.call(op.LIST_JOBS, request).jobs:
            yield from (Job(self, info) for info in page)
            request = request.model_copy(update={"after": page[-1].id})

    def status(self) -> Status:
        """The release, the deployment and its workers."""
        return self.backend.call(op.STATUS, Nothing())


def open(location: Location, api_key: str | None = None) -> Library:
    """The library in a folder, which is made if need be, or a client of the gateway at a URL.

    A gateway that this user runs on this machine without a key needs no `api_key`: its token is
    found. From elsewhere, give the address that it printed, which has the token in it.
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
