"""The calls of a collection that list its images, and set and count their metadata."""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from emdex import operations as op
from emdex.api.part import plain
from emdex.api.protocols import LibraryLike
from emdex.errors import InvalidRequest
from emdex.limits import MAX_KEY_PAGE, MAX_PAGE
from emdex.operations import A, Operation
from emdex.schema.collections import ImageEntry, MetadataReport
from emdex.schema.metadata import SetMetadata

if TYPE_CHECKING:
    from emdex.tables.metadata import CsvOptions, CsvReport

_METADATA_AT_ONCE = 100_000


class Cataloguing:
    name: str
    _library: LibraryLike

    @abstractmethod
    def _call(self, operation: Operation[Any, A], **fields: Any) -> A: ...

    def keys(self, prefix: str = "") -> list[str]:
        """The keys of the indexed images.

        Parameters
        ----------
        prefix
            Only keys that start with this.

        Returns
        -------
        list of str
            In order.

        Examples
        --------
        >>> walls.keys("gr")
        ['grass.png', 'gravel.png']
        """
        keys: list[str] = []
        while True:
            after = keys[-1] if keys else ""
            page = self._call(op.LIST_KEYS, prefix=prefix, after=after, limit=MAX_KEY_PAGE).keys
            keys += page
            if len(page) < MAX_KEY_PAGE:
                return keys

    def images(self, prefix: str = "") -> Iterator[ImageEntry]:
        """The indexed images with their metadata, fetched a page at a time.

        Parameters
        ----------
        prefix
            Only keys that start with this.

        Yields
        ------
        ImageEntry
            In order of key.

        Examples
        --------
        >>> [(image.key, image.metadata) for image in walls.images("b")]
        [('brick.png', {})]
        """
        after = ""
        while True:
            page = self._call(op.LIST_IMAGES, prefix=prefix, after=after, limit=MAX_PAGE).images
            yield from page
            if len(page) < MAX_PAGE:
                return
            after = page[-1].key

    def set_metadata(self, metadata: Mapping[str, Mapping[str, Any]]) -> MetadataReport:
        """Set fields of images, which hits carry and searches filter and group by.

        Parameters
        ----------
        metadata
            `{key: {field: value}}`. Fields that are not named stay, and None removes one.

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
        """
        if not isinstance(metadata, Mapping):
            raise InvalidRequest("metadata has the form {key: {field: value}}")
        items, requests = iter(metadata.items()), list[SetMetadata]()
        while (some := dict(islice(items, _METADATA_AT_ONCE))) or not requests:
            requests.append(SetMetadata.checked(collection=self.name, metadata=plain(some)))
        reports = [self._library.backend.call(op.SET_METADATA, request) for request in requests]
        return MetadataReport(
            updated=sum(report.updated for report in reports),
            unknown=[key for report in reports for key in report.unknown],
        )

    def load_metadata(
        self, path: str | os.PathLike[str], **options: Unpack[CsvOptions]
    ) -> CsvReport:
        """Set metadata from a CSV file as a spreadsheet saves it.

        Parameters
        ----------
        path
            It has a header, a column that names images, and a column for each field.
        key_column : str
            The header of the column that names images; found unless given.
        text : list of str
            Headers of columns to keep as they are written.
        decimal : {"point", "comma"}
            Needed only where the numbers do not show it.
        dates : {"day-first", "month-first"}
            Needed only where the dates do not show it.
        encoding : str
            Needed only for text that is neither Unicode nor Windows-1252.

        Returns
        -------
        CsvReport
            How many images were `updated`, and by line the `unknown` names, which are left out.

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

        info = self._call(op.GET_COLLECTION)
        names = Names(self.keys(), info.settings.source)
        metadata, report = read_metadata(Path(path), names, info.fields, options)
        self.set_metadata(metadata)
        return report
