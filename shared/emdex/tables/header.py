"""Finding the header below any title rows, and in it the column that names images."""

from dataclasses import dataclass

from emdex.tables.names import Names
from emdex.tables.sheet import Header, Row

_KEY_LABELS = ("key", "path", "file", "filename", "file name", "image", "photo", "picture")


def label(header: str) -> str:
    return " ".join(header.lower().split())


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


@dataclass(frozen=True)
class HeaderFinder:
    names: Names
    key_column: str | None

    def __call__(self, rows: list[Row]) -> Header | None:
        """Of the rows above the first file name, one with a key's label, or else the fullest."""
        files = (at for at, row in enumerate(rows) if any(map(self.names.is_file, row.cells)))
        above = [at for at in range(next(files, len(rows))) if _filled(rows[at]) > 1]
        if not above:
            return None
        at = max(above, key=lambda at: (bool(self._labelled(rows[at])), _filled(rows[at]), at))
        below, places = rows[at + 1 :], self._labelled(rows[at])
        if self.key_column is None:
            columns = range(len(rows[at].cells))
            places += [p for p in columns if any(self.names.is_file(row[p]) for row in below)]
        found = (
            Header(at, place, sum(bool(self.names.meant_by(row[place])) for row in below))
            for place in places
        )
        return max(found, key=lambda header: header.images, default=None)

    def _labelled(self, row: Row) -> list[int]:
        wanted = [self.key_column] if self.key_column else _KEY_LABELS
        return [place for name in wanted if (place := _place(row, name)) >= 0]


def header_with(column: str, rows: list[Row]) -> Header | None:
    """The fullest row that has a cell with this label, the first of equals."""
    found = [at for at, row in enumerate(rows) if _filled(row) > 1 and _place(row, column) >= 0]
    at = max(found, key=lambda at: _filled(rows[at]), default=None)
    return None if at is None else Header(at, _place(rows[at], column), 0)


def _place(row: Row, column: str) -> int:
    labels = [label(cell.replace("_", " ")) for cell in (*row.cells, column)]
    return labels.index(labels[-1]) if labels[-1] in labels[:-1] else -1
