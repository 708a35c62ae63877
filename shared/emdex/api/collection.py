"""A collection: the index of one source."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from emdex import operations as op
from emdex.api.cataloguing import Cataloguing
from emdex.api.job import Job
from emdex.api.measuring import Measuring
from emdex.api.options import CollectionChanges, Matching, SearchOptions, given
from emdex.api.part import Material, Part, part_data, plain
from emdex.api.protocols import LibraryLike
from emdex.api.results import Explanation, Hits
from emdex.errors import InvalidRequest
from emdex.operations import A, Operation
from emdex.paths import expanded
from emdex.schema.base import OfCollection
from emdex.schema.collections import (
    CollectionInfo,
    PageInfo,
    Schedule,
)
from emdex.schema.search import SearchQuery, SignatureData
from emdex.sources.location import normalise

if TYPE_CHECKING:
    from emdex.emd.signature import Signature
    from emdex.images.encoding import ImageLike


def _signature(data: SignatureData) -> Signature:
    import numpy as np

    from emdex.emd.signature import Signature

    return Signature(np.array(data.centers), np.array(data.weights))


class Collection(Cataloguing, Measuring):
    """The index of one source, from `Library.create_collection` or `Library.collection`.

    It is a handle that holds only its `name`: each call sees the collection as it is then, and
    raises `NotFound` if it has been deleted. `len(collection)` is the number of indexed images.

    Examples
    --------
    >>> walls.name, len(walls)
    ('walls', 4)
    """

    def __init__(self, library: LibraryLike, name: str) -> None:
        self._library = library
        self.name = name

    def __repr__(self) -> str:
        return f"<collection {self.name!r}>"

    def __len__(self) -> int:
        return self.info().images

    def __bool__(self) -> bool:
        return True

    def _call(self, operation: Operation[Any, A], **fields: Any) -> A:
        request = operation.request.checked(collection=self.name, **fields)
        return self._library.backend.call(operation, request)

    def info(self) -> CollectionInfo:
        """Its settings, size, schedule and state.

        Returns
        -------
        CollectionInfo

        Raises
        ------
        Corrupt
            If the collection is damaged.

        Examples
        --------
        >>> walls.info().indexed_methods
        ['texture']
        """
        return self._call(op.GET_COLLECTION)

    def update(self, **changes: Unpack[CollectionChanges]) -> Self:
        """Change settings or the source.

        The next index run applies them; until it has ended, searches use the index as it is.

        Parameters
        ----------
        **changes
            `source`, or any setting of `Library.create_collection`. The others stay.

        Returns
        -------
        Collection
            This one.

        Raises
        ------
        InvalidRequest
            If a setting is unknown or out of range.

        Examples
        --------
        >>> walls.update(longest_side=128).info().needs_rebuild
        True
        """
        fields = plain(changes)
        if "source" in changes:
            fields["source"] = normalise(changes["source"])
        self._call(op.UPDATE_COLLECTION, **fields)
        return self

    def delete(self) -> None:
        """Drop the index, its metadata, materials and schedule. The pictures are never touched.

        Examples
        --------
        >>> walls.delete()
        >>> library.collections()
        []
        """
        self._call(op.DELETE_COLLECTION)

    def index(self, keys: Iterable[str] | None = None, *, allow_removal: bool = False) -> Job:
        """Start to bring the index in line with the source. Only new and changed files are read.

        Parameters
        ----------
        keys
            Look at these alone, without listing the source.
        allow_removal
            Without it the job fails, and removes nothing, if it would lose more than half of the
            indexed images. With `keys`, the permission covers only those.

        Returns
        -------
        Job
            At once. `Job.wait` waits for its end.

        Raises
        ------
        Busy
            If too many jobs are waiting.

        Examples
        --------
        >>> job = walls.index().wait()
        >>> job.state, job.added, job.unchanged
        ('succeeded', 0, 4)
        """
        several = [keys] if isinstance(keys, str | Path) else keys
        named = None if several is None else plain(list(several))
        return Job(
            self._library, self._call(op.SUBMIT_INDEX, keys=named, allow_removal=allow_removal)
        )

    def schedule(self, cron: str, timezone: str = "UTC") -> Schedule:
        """Index on a schedule, which `emdex serve` or `emdex scheduler` fires.

        Parameters
        ----------
        cron
            Five fields, as in a crontab. It replaces any earlier schedule.
        timezone
            The IANA name of the zone in which `cron` is read.

        Returns
        -------
        Schedule
            With the time of its `next_run`.

        Raises
        ------
        InvalidRequest
            If `cron` is malformed or the zone is unknown.

        Examples
        --------
        >>> walls.schedule("0 3 * * *", "Europe/Paris").cron
        '0 3 * * *'
        """
        return self._call(op.SET_SCHEDULE, cron=cron, timezone=timezone)

    def unschedule(self) -> None:
        """Drop the schedule, if there is one.

        Examples
        --------
        >>> walls.unschedule()
        >>> walls.info().schedule is None
        True
        """
        self._call(op.CLEAR_SCHEDULE)

    def search(self, *parts: Part | Material | ImageLike, **options: Unpack[SearchOptions]) -> Hits:
        """The images nearest to the parts, exactly.

        Parameters
        ----------
        *parts
            What to look for. A bare picture or material stands for a part that is all of it.
        k : int, default 10
            How many hits.
        offset : int, default 0
            How many of the nearest to pass over.
        method : str or dict
            A name, or `{name: weight}` for a fusion; the collection's first unless given.
        max_distance : float
            No hit is further than this.
        colour : float, default 1
            The weight of colour: 0 is pattern alone, 4 mostly colour.
        any_rotation, any_scale, any_camera : bool
            The parts may lie at another angle; be of another size; be darker, warmer or softer.
        phone_photo : bool
            The parts are photos of a sample: turn on those of the three that suit the method.
        prefix : str
            Only keys that start with this.
        where : dict
            Only images whose metadata fits: `{"lot": 3, "shape": ["a", "b"], "price": {"max": 9},
            "sku": {"not": "0412"}}`. Text is read by the field's type, as a sheet's cells are.
        group_by : str
            Only the best image for each value of this metadata field.
        places : int, default 1
            The most hits that one file may give, from its pages and places. They do not overlap.
        coverage : bool
            Fill in each hit's `coverage`.
        tolerance : float
            What `coverage` needs if a part is not a material; see `Collection.coverage`.

        Returns
        -------
        Hits
            Nearest first, with ties in order of key.

        Raises
        ------
        InvalidRequest
            If the fractions add up to more than 1, or an option is unknown or out of range.
        BadImage
            If a part's picture cannot be read.
        NotFound
            If a part's key is not in the index.

        Examples
        --------
        >>> swatch = Part("photos/brick.png", box=(32, 32, 128, 128), fraction=0.3)
        >>> sorted(hit.key for hit in walls.search(swatch, k=2))
        ['brick.png', 'yard.png']
        """
        reply = self._call(op.SEARCH, parts=part_data(parts), **given(options))
        return Hits(self, reply.hits, reply.version)

    def submit_searches(
        self, searches: Iterable[Part | list[Part]], **options: Unpack[SearchOptions]
    ) -> Job:
        """Run many searches as one job.

        Parameters
        ----------
        searches
            Each is a part or a list of parts.
        **options
            Those of `search`, for all of them.

        Returns
        -------
        Job
            At once. `Job.results` gives the hits.

        Raises
        ------
        InvalidRequest
            If there are no searches or too many, or an option is out of range.
        Busy
            If too many jobs are waiting.

        Examples
        --------
        >>> job = walls.submit_searches([Part(key="brick.png"), Part(key="grass.png")], k=1)
        >>> [hits[0].key for hits in job.wait().results()]
        ['brick.png', 'grass.png']
        """
        queries = [
            SearchQuery.checked(
                parts=part_data(parts if isinstance(parts, list | tuple) else [parts]),
                **given(options),
            )
            for parts in searches
        ]
        return Job(self._library, self._call(op.SUBMIT_SEARCHES, searches=queries))

    def explain(
        self,
        key: str,
        *parts: Part,
        page: int | None = None,
        box: Sequence[float] | None = None,
        method: str | None = None,
        **options: Unpack[Matching],
    ) -> Explanation:
        """An image's distance from the parts, and where in it each part's mass went.

        Parameters
        ----------
        key
            A stored image.
        *parts
            As in `search`.
        page, box
            Where in it to look, such as a hit's. Unless given, its nearest page and place.
        method
            An indexed method with clusters; the collection's first unless given.
        **options
            `colour`, `phone_photo` and the `any_` options of `search`.

        Returns
        -------
        Explanation

        Raises
        ------
        NotFound
            If the image is not in the index.
        Conflict
            If its file has changed since it was indexed.
        InvalidRequest
            If the method describes a picture by one vector.

        Examples
        --------
        >>> (mass,) = walls.explain("yard.png", Part(key="brick.png", fraction=0.3)).maps
        >>> bool(mass[:, :128].sum() > mass[:, 128:].sum())  # the brick is on the left
        True
        """
        fields = {
            "key": plain(key),
            "parts": part_data(parts),
            **given({"page": page, "box": box, "method": method, **options}),
        }
        return Explanation.of(self, plain(key), self._call(op.EXPLAIN, **fields))

    def signature(self, key: str, method: str | None = None, *, page: int = 0) -> Signature:
        """The stored signature of an image.

        Parameters
        ----------
        key
            A stored image.
        method
            An indexed method; the collection's first unless given.
        page
            Of a file with several. For one of its places, give `describe` a hit's key and box.

        Returns
        -------
        Signature

        Raises
        ------
        NotFound
            If the image is not in the index.

        Examples
        --------
        >>> float(walls.signature("brick.png").weights.sum())
        1.0
        """
        return _signature(self._call(op.SIGNATURE, key=plain(key), method=method, page=page))

    def describe(self, part: Part, method: str | None = None) -> Signature:
        """The signature that a part searches with, before its fraction scales the weights.

        Parameters
        ----------
        part
            It is read at the collection's working size.
        method
            An indexed method; the collection's first unless given.

        Returns
        -------
        Signature
            `Part(signature=...)` searches with it, and reads no picture again.

        Raises
        ------
        BadImage
            If the part's picture cannot be read.

        Examples
        --------
        >>> brick = walls.describe(Part("photos/brick.png", box=(32, 32, 128, 128)))
        >>> walls.search(Part(signature=brick))[0].key
        'brick.png'
        """
        return _signature(self._call(op.DESCRIBE, part=part_data([part])[0], method=method))

    def scale(self, method: str | None = None) -> float:
        """D of the ground distance `1 - exp(-L1 / D)`, as `emdex.emd` takes it.

        Parameters
        ----------
        method
            An indexed method; the collection's first unless given.

        Returns
        -------
        float
            For `haar` and `moments`, which have no ground distance, their divisor in a fusion.

        Examples
        --------
        >>> walls.scale() > 0
        True
        """
        return self._call(op.SCALE, method=method).scale

    def thumbnail(
        self, key: str, side: int = 320, *, page: int = 0, box: Sequence[float] | None = None
    ) -> bytes:
        """A small, upright picture of a stored image.

        Parameters
        ----------
        key
            A stored image.
        side
            The longest side at most, in pixels.
        page, box
            Only this page, and this area of it: `(x, y, w, h)` in pixels of the upright original.

        Returns
        -------
        bytes
            A file that any browser can show.

        Raises
        ------
        NotFound
            If the image is not in the index.

        Examples
        --------
        >>> import io, PIL.Image
        >>> PIL.Image.open(io.BytesIO(walls.thumbnail("yard.png", side=64))).size
        (64, 64)
        """
        return self._call(
            op.THUMBNAIL, key=plain(key), side=side, page=page, box=plain(box)
        ).content

    def pages(self, key: str) -> list[PageInfo]:
        """What the file of a stored image says of each of its pages.

        Parameters
        ----------
        key
            A stored image.

        Returns
        -------
        list of PageInfo
            With `width`, `height`, `pixel_size` in metres or None, `tiled` and `georeferenced`.

        Raises
        ------
        Conflict
            If the file has changed since it was indexed.

        Examples
        --------
        >>> [(page.width, page.height) for page in walls.pages("yard.png")]
        [(256, 256)]
        """
        return self._call(op.PAGES, key=plain(key)).pages

    def verify(self) -> list[str]:
        """Check the stored index against its checksums.

        Returns
        -------
        list of str
            What is damaged or missing; empty if nothing is.

        Examples
        --------
        >>> walls.verify()
        []
        """
        return self._call(op.VERIFY).faults

    def check_source(self) -> None:
        """Check that every query worker can list the source and read its first indexed image.

        Raises
        ------
        BadSource
            If one cannot.

        Examples
        --------
        >>> walls.check_source()
        """
        self._call(op.CHECK_SOURCE)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the index, settings, metadata, materials and schedule to one file.

        It holds no pictures, but for the copies that saved materials keep.

        Parameters
        ----------
        path
            It is written whole or not at all. `Library.import_collection` reads it.

        Raises
        ------
        InvalidRequest
            If the file cannot be written.

        Examples
        --------
        >>> walls.export("walls.emdex")
        """
        target = expanded(path)
        partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
        try:
            with partial.open("wb") as file:
                file.writelines(self._library.backend.export(OfCollection(collection=self.name)))
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        except OSError as error:
            raise InvalidRequest(f"cannot write {target}: {error.strerror}") from None
        finally:
            partial.unlink(missing_ok=True)
