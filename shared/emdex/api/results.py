"""What searches and explanations give back."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from textwrap import wrap
from typing import TYPE_CHECKING, SupportsIndex, overload

from emdex import operations as op
from emdex.paths import write_file
from emdex.schema.collections import Fields
from emdex.schema.search import ExplainReply, HitData
from emdex.tables.writing import Cell, write_csv

if TYPE_CHECKING:
    from emdex.api.part import Part
    from emdex.api.protocols import CollectionLike
    from emdex.display.sheet import Panel
    from emdex.emd.signature import Floats

SHEET_HITS = 200
NOTEBOOK_HITS = 48


@dataclass(frozen=True)
class Hit:
    """An image that a search found.

    Attributes
    ----------
    key
        Its path below the source.
    distance
        From the query; for an EMD, from 0 to 1.
    metadata
        Its fields.
    coverage
        For each part, the share of the image that shows it, if the search asked for that.
        Of a hit that is a page or a place, the share of that.
    page
        Of the file, from 0.
    box
        The place: `(x, y, w, h)` in pixels of the upright original, or None for a whole page.

    Examples
    --------
    >>> hit = walls.search(Part(key="grass.png"))[0]
    >>> hit.key, hit.distance
    ('grass.png', 0.0)
    """

    key: str
    distance: float
    metadata: Fields = field(default_factory=dict, hash=False)
    coverage: tuple[float, ...] | None = None
    page: int = 0
    box: tuple[int, int, int, int] | None = None


class Hits(list[Hit]):
    """A list of `Hit`, nearest first, which a notebook shows as pictures. So is a slice of it.

    Attributes
    ----------
    version : int
        That of the index that answered.

    Examples
    --------
    >>> [hit.key for hit in walls.search(Part(key="brick.png"))[:2]]
    ['brick.png', 'yard.png']
    """

    def __init__(self, collection: CollectionLike, hits: Iterable[HitData], version: int) -> None:
        super().__init__(
            Hit(h.key, h.distance, h.metadata, tuple(h.coverage or ()) or None, h.page, h.box)
            for h in hits
        )
        self.collection = collection
        self.version = version

    def __reduce__(self) -> tuple[type[list[Hit]], tuple[list[Hit]]]:
        """Pickled as a plain list, since a collection's connections stay in their process."""
        return list, (list(self),)

    def __copy__(self) -> Hits:
        return self[:]

    @overload
    def __getitem__(self, at: SupportsIndex) -> Hit: ...
    @overload
    def __getitem__(self, at: slice) -> Hits: ...
    def __getitem__(self, at: SupportsIndex | slice) -> Hit | Hits:
        """A slice can be shown and saved like the whole."""
        if not isinstance(at, slice):
            return super().__getitem__(at)
        some = Hits(self.collection, (), self.version)
        some.extend(super().__getitem__(at))
        return some

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write key, distance, coverage and metadata for a spreadsheet.

        Parameters
        ----------
        path
            The file, which is UTF-8 with a byte-order mark.

        Raises
        ------
        InvalidRequest
            If it cannot be written.

        Examples
        --------
        >>> walls.search(Part(key="brick.png")).to_csv("hits.csv")
        """
        write_csv(path, *hit_table(self))

    def to_geojson(self, path: str | os.PathLike[str], *, in_pixels: bool = False) -> None:
        """Write each hit's box, with its key, distance and metadata, for QGIS or QuPath.

        Parameters
        ----------
        path
            The file. Boxes in GeoTIFFs are in longitude and latitude, and others in pixels.
        in_pixels
            All in pixels.

        Raises
        ------
        InvalidRequest
            If it cannot be written, or only some of the images say where on Earth they lie.

        Examples
        --------
        >>> walls.search(Part(key="brick.png")).to_geojson("hits.geojson")
        """
        reply = self.collection._call(op.GEOJSON, hits=list(map(vars, self)), in_pixels=in_pixels)
        write_file(path, reply.model_dump_json().encode())

    def save(self, path: str | os.PathLike[str], query: Sequence[Part] = ()) -> None:
        """Write a contact sheet of the first 200 hits.

        Parameters
        ----------
        path
            The picture. Its extension gives the format.
        query
            Parts to show before the hits.

        Raises
        ------
        InvalidRequest
            If it cannot be written.

        Examples
        --------
        >>> brick = Part(key="brick.png", fraction=0.3)
        >>> walls.search(brick).save("hits.png", query=[brick])
        """
        from emdex.api.panels import part_panel
        from emdex.display.sheet import contact_sheet, save_picture

        side = 300
        panels = [part_panel(self.collection, part, n, side) for n, part in enumerate(query)]
        panels += self[:SHEET_HITS]._panels(side)
        columns = 4 if len(panels) <= 12 else 5
        save_picture(contact_sheet(panels, self._heading(SHEET_HITS), side, columns), path)

    def _panels(self, side: int) -> list[Panel]:
        from emdex.api.panels import thumbnails
        from emdex.display.sheet import Panel

        pictures = thumbnails(self.collection, [(hit.key, hit.page, hit.box) for hit in self], side)
        return [Panel(p, hit.key, _notes(hit)) for hit, p in zip(self, pictures, strict=True)]

    def _heading(self, shown: int) -> str:
        first = f"The first {shown} of " if len(self) > shown else ""
        hits = "hit" if len(self) == 1 else "hits"
        return f"{first}{len(self):,} {hits} in {self.collection.name}"

    def _repr_html_(self) -> str:
        from emdex.display.sheet import gallery

        side = 200
        return gallery(self[:NOTEBOOK_HITS]._panels(side), self._heading(NOTEBOOK_HITS), side)


def _box_text(hit: Hit) -> str | None:
    return ",".join(map(str, hit.box)) if hit.box else None


def _notes(hit: Hit) -> tuple[str, ...]:
    shares = " + ".join(f"{share:.0%}" for share in hit.coverage or ())
    score = f"distance {hit.distance:.3f}" + (f", covers {shares}" if shares else "")
    fields = ", ".join(f"{field}: {value}" for field, value in hit.metadata.items())
    where = [f"page {hit.page}"] * bool(hit.page) + [f"at {_box_text(hit)}"] * bool(hit.box)
    return score, *wrap(", ".join(where), 80), *wrap(fields, 38, max_lines=3, placeholder=" …")


def hit_table(hits: Sequence[Hit]) -> tuple[list[str], list[list[Cell]]]:
    """A header and a row a hit. A metadata field named like another column gets a prefix."""
    parts = max((len(hit.coverage or ()) for hit in hits), default=0)
    shares = ["coverage"] if parts == 1 else [f"coverage {n + 1}" for n in range(parts)]
    placed = ["page", "box"] if any(hit.page or hit.box for hit in hits) else []
    own = ["key", "distance", *shares, *placed]
    fields = list(dict.fromkeys(name for hit in hits for name in hit.metadata))
    rows: list[list[Cell]] = []
    for hit in hits:
        coverage: Sequence[Cell] = hit.coverage or ()
        blanks = [None] * (parts - len(coverage))
        where: list[Cell] = [hit.page, _box_text(hit)] if placed else []
        rows.append(
            [hit.key, hit.distance, *coverage, *blanks, *where, *map(hit.metadata.get, fields)]
        )
    return own + [f"metadata {name}" if name in own else name for name in fields], rows


@dataclass(frozen=True, eq=False)
class Explanation:
    """Why an image has its distance, from `Collection.explain`. A notebook shows it as pictures.

    Attributes
    ----------
    key
        The image.
    distance
        As a search reports it.
    maps
        For each part, a (height, width) array of the mass that went to each working pixel.
    page, box
        What the maps cover. A box of None is the whole page.

    Examples
    --------
    >>> (mass,) = walls.explain("yard.png", Part(key="brick.png", fraction=0.3)).maps
    >>> mass.shape, round(float(mass.sum()), 2)
    ((256, 256), 0.3)
    """

    key: str
    distance: float
    maps: list[Floats] = field(repr=False)
    collection: CollectionLike = field(repr=False)
    page: int = 0
    box: tuple[float, float, float, float] | None = None

    @classmethod
    def of(cls, collection: CollectionLike, key: str, reply: ExplainReply) -> Explanation:
        """Spreads a reply's cells over pixels.

        :meta private:
        """
        import numpy as np

        rows, columns = (np.arange(side) // reply.step for side in (reply.height, reply.width))
        areas = np.outer(np.bincount(rows), np.bincount(columns))
        maps = [(np.array(cells) / areas)[rows][:, columns] for cells in reply.maps]
        return cls(key, reply.distance, maps, collection, reply.page, reply.box)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture, and beside it for each part the areas that it matched, lit.

        Parameters
        ----------
        path
            Its extension gives the format.

        Raises
        ------
        InvalidRequest
            If it cannot be written.

        Examples
        --------
        >>> walls.explain("yard.png", Part(key="brick.png", fraction=0.3)).save("why.png")
        """
        from emdex.display.sheet import contact_sheet, save_picture

        side = 640
        save_picture(contact_sheet(self._panels(side), self._heading(), side, 3), path)

    def _panels(self, side: int) -> list[Panel]:
        from emdex.api.panels import explanation_panels

        return explanation_panels(self.collection, (self.key, self.page, self.box), self.maps, side)

    def _heading(self) -> str:
        return f"Distance {self.distance:.3f}"

    def _repr_html_(self) -> str:
        from emdex.display.sheet import gallery

        side = 400
        return gallery(self._panels(side), self._heading(), side)
