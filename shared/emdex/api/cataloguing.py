"""The calls of a collection that list its images, and set and count their metadata."""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from emdex import operations as op
from emdex.api.job import Job
from emdex.api.options import given
from emdex.api.part import plain
from emdex.api.protocols import LibraryLike
from emdex.errors import InvalidRequest
from emdex.limits import MAX_KEY_PAGE, MAX_PAGE
from emdex.operations import A, Operation
from emdex.schema.collections import ImageEntry, MetadataReport, Value
from emdex.schema.jobs import ListJobs
from emdex.schema.metadata import SetMetadata
from emdex.values import row_name, text_of

if TYPE_CHECKING:
    from emdex.tables.metadata import CsvOptions, CsvReport

_METADATA_AT_ONCE = 100_000

Where = Mapping[str, Any] | None


class Cataloguing:
    name: str
    _library: LibraryLike

    @abstractmethod
    def _call(self, operation: Operation[Any, A], **fields: Any) -> A: ...

    def keys(self, prefix: str = "", *, where: Where = None, contains: str = "") -> list[str]:
        """The keys of the indexed images.

        Parameters
        ----------
        prefix
            Only keys that start with this.
        where
            Only images whose metadata fits, as in `search`.
        contains
            Only keys that have this in them, in any letter case or Unicode form.

        Returns
        -------
        list of str
            In order.

        Raises
        ------
        InvalidRequest
            If `where` names no field, or has text that its field cannot read.

        Examples
        --------
        >>> walls.keys("gr"), walls.keys(contains="RICK")
        (['grass.png', 'gravel.png'], ['brick.png'])
        """
        filters = given({"prefix": prefix, "where": where, "contains": contains})
        keys: list[str] = []
        while True:
            after = keys[-1] if keys else ""
            page = self._call(op.FIND_KEYS, after=after, limit=MAX_KEY_PAGE, **filters).keys
            keys += page
            if len(page) < MAX_KEY_PAGE:
                return keys

    def images(
        self, prefix: str = "", *, where: Where = None, contains: str = ""
    ) -> Iterator[ImageEntry]:
        """The indexed images with their metadata, fetched a page at a time.

        Parameters
        ----------
        prefix, where, contains
            As in `keys`.

        Yields
        ------
        ImageEntry
            In order of key.

        Examples
        --------
        >>> [(image.key, image.metadata) for image in walls.images("b")]
        [('brick.png', {})]
        """
        filters, after = given({"prefix": prefix, "where": where, "contains": contains}), ""
        while True:
            page = self._call(op.FIND_IMAGES, after=after, limit=MAX_PAGE, **filters).images
            yield from page
            if len(page) < MAX_PAGE:
                return
            after = page[-1].key

    def values(
        self, field: str, prefix: str = "", *, where: Where = None, contains: str = ""
    ) -> list[tuple[Value, int]]:
        """The values of a metadata field, each with the number of images that have it.

        Parameters
        ----------
        field
            In any letter case.
        prefix, where, contains
            Which images to count, as in `keys`.

        Returns
        -------
        list of (value, images)
            The commonest first, and then in order.

        Raises
        ------
        InvalidRequest
            If the collection has no such field.

        Examples
        --------
        >>> _ = walls.set_metadata({key: {"initial": key[0]} for key in walls.keys()})
        >>> walls.values("initial")
        [('g', 2), ('b', 1), ('y', 1)]
        """
        asked = given({"field": field, "prefix": prefix, "where": where, "contains": contains})
        found: list[tuple[Value, int]] = []
        while True:
            page = self._call(op.FIND_VALUES, offset=len(found), limit=MAX_KEY_PAGE, **asked).values
            found += [(each.value, each.images) for each in page]
            if len(page) < MAX_KEY_PAGE:
                return found

    def set_metadata(
        self,
        metadata: Mapping[Any, Mapping[str, Any]],
        *,
        join: str | None = None,
        typed: bool = False,
    ) -> MetadataReport:
        """Set fields of images, which hits carry and searches filter and group by.

        Parameters
        ----------
        metadata
            `{key: {field: value}}`. Fields that are not named stay, and None removes one.
        join
            A field whose values stand in place of the keys. Each row then applies to every image
            that has its value, now or later.
        typed
            Read text as a person types it, by each field's type: `"24,50"` for a price is 24.5.

        Returns
        -------
        MetadataReport
            How many images were `updated`, and the `unknown` keys, whose fields are kept for later.

        Raises
        ------
        InvalidRequest
            If a value is not text, a number, a truth value or a date, or there are too many fields.

        Examples
        --------
        >>> walls.set_metadata({"yard.png": {"lot": 3}}).updated
        1
        >>> [hit.key for hit in walls.search(Part(key="brick.png"), where={"lot": 3})]
        ['yard.png']
        >>> walls.set_metadata({3: {"kiln": "north"}}, join="lot").updated
        1
        """
        if not isinstance(metadata, Mapping):
            raise InvalidRequest("metadata has the form {key: {field: value}}")
        if join:
            metadata = {text_of(plain(value)): fields for value, fields in metadata.items()}
        return self._set(metadata, join=join, typed=typed)

    def _set(self, metadata: Mapping[str, Mapping[str, Any]], **options: Any) -> MetadataReport:
        items, requests = iter(metadata.items()), list[SetMetadata]()
        while (some := dict(islice(items, _METADATA_AT_ONCE))) or not requests:
            requests.append(
                SetMetadata.checked(collection=self.name, metadata=plain(some), **options)
            )
        reports = [self._library.backend.call(op.SET_METADATA, request) for request in requests]
        return MetadataReport(
            updated=sum(report.updated for report in reports),
            unknown=[key for report in reports for key in report.unknown],
        )

    def load_metadata(
        self, path: str | os.PathLike[str], **options: Unpack[CsvOptions]
    ) -> CsvReport:
        """Set metadata from a CSV file as a spreadsheet saves it, or from an .xlsx workbook.

        Parameters
        ----------
        path
            It has a header, a column that names images, and a column for each field.
        join : str
            A field, such as `"sku"`. Rows then name its values, not images, and each applies to
            every image that has the value, also to those that are indexed later.
        key_column : str
            The header of the column that names images, or values to join on; found unless given.
        text : list of str
            Headers of columns to keep as they are written.
        decimal : {"point", "comma"}
            Needed only where the numbers do not show it.
        dates : {"day-first", "month-first"}
            Needed only where the dates do not show it.
        encoding : str
            Needed for text that is neither Unicode nor Windows-1252.

        Returns
        -------
        CsvReport
            How many images were `updated`, and by line the `unknown` names. Those are left out,
            but kept in a join.

        Raises
        ------
        InvalidRequest
            If the file is faulty or ambiguous. The message names the line, and nothing is set.

        Examples
        --------
        >>> with open("stock.csv", "w") as file:
        ...     print("File;Price", "brick.png;24,50", sep="\\n", file=file)
        >>> walls.load_metadata("stock.csv").updated
        1
        >>> next(walls.images()).metadata
        {'price': 24.5}
        """
        from emdex.tables.metadata import read_metadata
        from emdex.tables.names import Names

        info, join = self._call(op.GET_COLLECTION), options.get("join")
        names: Names | set[str]
        unread = self._unread() if info.settings.pixel_size else set()
        if join:
            names = {row_name(value) for value, _ in self.values(join)}
        else:
            names = Names(sorted({*self.keys(), *unread}), info.settings.source)
        metadata, report, notation, lines = read_metadata(Path(path), names, info.fields, options)
        done = self._set(metadata, join=join, notation=notation)
        unknown = report.unknown | {
            lines[name]: name for name in done.unknown if name not in unread
        }
        updated = done.updated + len(unread.intersection(done.unknown))
        return replace(report, updated=updated, unknown=dict(sorted(unknown.items())))

    def _unread(self) -> set[str]:
        """The files that the last index run failed on, as they may lack only a pixel size."""
        jobs = self._library.backend.call(op.LIST_JOBS, ListJobs(collection=self.name)).jobs
        last = next((job for job in jobs if job.kind == "index" and job.ended), None)
        return {file.key for file in Job(self._library, last).iter_failures()} if last else set()
