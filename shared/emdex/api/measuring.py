"""The calls of a collection that teach, keep and measure materials."""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

from emdex import operations as op
from emdex.api.options import Filtered, Matching, given
from emdex.api.part import Material, Part, material_data, material_of, part_data, plain
from emdex.api.review import Review
from emdex.errors import InvalidRequest
from emdex.operations import A, Operation
from emdex.paths import write_file
from emdex.schema.materials import MaskReply
from emdex.schema.search import GroupShare

if TYPE_CHECKING:
    from emdex.emd.signature import Singles


class Measuring:
    name: str

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _call(self, operation: Operation[Any, A], **fields: Any) -> A: ...

    def save_material(self, name: str, material: Material) -> None:
        """Keep a material under a name, in place of any that has it.

        A copy of each marked picture is kept with it. So it outlives re-indexing, new settings,
        export and import, even if those files change or go.

        Parameters
        ----------
        name
            What `Part(material=...)` then calls it.
        material
            It is learned once now, so that a faulty mark is not saved.

        Raises
        ------
        InvalidRequest
            If a mark is faulty, or no indexed method has regions. The message names the mark.
        TooLarge
            If the collection has too many materials, or the marked pictures are too large to keep.

        Examples
        --------
        >>> brick = emdex.Material(yes=[Part(key="brick.png")], no=[Part(key="grass.png")])
        >>> walls.save_material("brick", brick)
        >>> walls.search(Part(material="brick"))[0].key
        'brick.png'
        """
        if not isinstance(material, Material):
            raise InvalidRequest(f"what is saved is a Material, not {type(material).__name__}")
        self._call(op.SAVE_MATERIAL, name=name, material=material_data(material))

    def material(self, name: str) -> Material:
        """A saved material, to look at or to add marks to.

        Parameters
        ----------
        name
            As it was saved.

        Returns
        -------
        Material
            A mark has its `key` while the index holds the same file under that. Otherwise its
            `image` is the copy that was kept.

        Raises
        ------
        NotFound
            If none has that name.

        Examples
        --------
        >>> brick = emdex.Material(yes=["photos/brick.png"], no=["photos/grass.png"])
        >>> walls.save_material("brick", brick)
        >>> walls.material("brick") + emdex.Material(no=[Part(key="gravel.png")])
        <material with 1 yes and 2 no marks>
        """
        return material_of(self._call(op.GET_MATERIAL, name=name))

    def materials(self) -> list[str]:
        """The names of the saved materials, in order.

        Examples
        --------
        >>> walls.materials()
        []
        """
        return [material.name for material in self._call(op.LIST_MATERIALS).materials]

    def delete_material(self, name: str) -> None:
        """Drop a saved material, with its copies of pictures.

        Raises
        ------
        NotFound
            If none has that name.

        Examples
        --------
        >>> brick = emdex.Material(yes=["photos/brick.png"], no=["photos/grass.png"])
        >>> walls.save_material("brick", brick)
        >>> walls.delete_material("brick")
        """
        self._call(op.DELETE_MATERIAL, name=name)

    def coverage(
        self,
        part: Part | Material,
        tolerance: float | None = None,
        *,
        method: str | None = None,
        **options: Unpack[Filtered],
    ) -> dict[str, float]:
        """The share of each image's visible area that shows a material. It reads no picture.

        Parameters
        ----------
        part
            A material, or a part that has one.
        tolerance
            Only for a plain part, which needs it: the answer is then the weight of the clusters
            within this ground distance, from 0 to 1. That is no reliable share.
        method
            An indexed method with regions; the collection's first unless given.
        **options
            `colour`, the `any_` options and the filters of `search`.

        Returns
        -------
        dict
            From 0 to 1, in order of key.

        Raises
        ------
        InvalidRequest
            If a mark is faulty, or a plain part has no tolerance.

        Examples
        --------
        >>> brick = emdex.Material(yes=[Part(key="brick.png")], no=[Part(key="grass.png")])
        >>> [key for key, share in walls.coverage(brick).items() if share > 0.9]
        ['brick.png']
        """
        fields = given({"tolerance": tolerance, "method": method, **options})
        return self._call(op.COVERAGE, part=part_data([part])[0], **fields).shares

    def areas(
        self,
        part: Part | Material,
        unit: str,
        tolerance: float | None = None,
        *,
        method: str | None = None,
        **options: Unpack[Filtered],
    ) -> dict[str, float]:
        """`coverage` as a physical area, for the images whose pixel size is known.

        Parameters
        ----------
        unit : {"nm", "um", "mm", "m"}
            Areas are in this, squared. The other parameters are those of `coverage`.

        Returns
        -------
        dict
            In order of key.

        Raises
        ------
        InvalidRequest
            If no image states a pixel size.

        Examples
        --------
        >>> _ = walls.set_metadata({key: {"pixel_size": "10mm"} for key in walls.keys()})
        >>> _ = walls.update(pixel_size="10mm").index().wait()
        >>> brick = emdex.Material(yes=[Part(key="brick.png")], no=[Part(key="grass.png")])
        >>> round(walls.areas(brick, "m")["yard.png"])
        3
        """
        fields = given({"tolerance": tolerance, "method": method, **options})
        return self._call(op.COVERAGE, part=part_data([part])[0], unit=unit, **fields).areas

    def coverage_by(
        self,
        field: str,
        part: Part | Material,
        tolerance: float | None = None,
        *,
        method: str | None = None,
        **options: Unpack[Filtered],
    ) -> list[GroupShare]:
        """The mean `coverage` for each value of a metadata field, with a 95% interval.

        The interval says how much the mean would vary with other images of the same sample. It does
        not cover a material that was taught wrongly.

        Parameters
        ----------
        field
            Such as `"sample"`. The other parameters are those of `coverage`.

        Returns
        -------
        list of GroupShare
            Each has `value`, `images`, `mean`, `low` and `high`. Images without a value are last.

        Raises
        ------
        InvalidRequest
            If no image has the field.

        Examples
        --------
        >>> _ = walls.set_metadata({"brick.png": {"site": "A"}, "yard.png": {"site": "A"}})
        >>> brick = emdex.Material(yes=[Part(key="brick.png")], no=[Part(key="grass.png")])
        >>> [(site.value, site.images) for site in walls.coverage_by("site", brick)]
        [('A', 2), (None, 2)]
        """
        fields = given({"tolerance": tolerance, "method": method, **options})
        return self._call(op.COVERAGE, part=part_data([part])[0], group_by=field, **fields).groups

    def _mask(self, key: str, part: Part | Material | str, **options: Any) -> MaskReply:
        return self._call(op.MASK, key=plain(key), material=material_data(part), **given(options))

    def mask(
        self,
        key: str,
        part: Part | Material | str,
        *,
        page: int = 0,
        box: Sequence[float] | None = None,
        method: str | None = None,
        **options: Unpack[Matching],
    ) -> Singles:
        """Where in an image a material shows.

        Parameters
        ----------
        key
            A stored image.
        part
            A material, its name, or a part that has one.
        page, box
            Only this page, and this area of it: `(x, y, w, h)` in pixels of the upright original.
        method, **options
            As in `coverage`.

        Returns
        -------
        (height, width) array
            For each working pixel, from 0 to 1; 0 where nothing shows. Its mean over the visible
            pixels is the image's `coverage`, within a few points. A mask of more than 80
            megapixels is shrunk by a power of two.

        Raises
        ------
        NotFound
            If the image or the material is not in this collection.
        Conflict
            If the file has changed since it was indexed.

        Examples
        --------
        >>> brick = emdex.Material(yes=[Part(key="brick.png")], no=[Part(key="grass.png")])
        >>> where = walls.mask("yard.png", brick)
        >>> bool(where[:, :100].mean() > 0.9), bool(where[:, 156:].mean() < 0.1)
        (True, True)
        """
        from emdex.api.masks import mask_array

        return mask_array(self._mask(key, part, page=page, box=box, method=method, **options))

    def save_mask(
        self,
        key: str,
        part: Part | Material | str,
        path: str | os.PathLike[str],
        *,
        overlay: bool = False,
        soft: bool = False,
        in_pixels: bool = False,
        page: int = 0,
        box: Sequence[float] | None = None,
        method: str | None = None,
        **options: Unpack[Matching],
    ) -> float:
        """Write a `mask` at the size of the original: white for the material, black for the rest.

        Parameters
        ----------
        path
            A PNG or TIFF file, or a GeoJSON file for its outlines. The last two lie where a GeoTIFF
            does. The parameters that are not listed here are those of `mask`.
        overlay
            In its place, write the picture with the material tinted and outlined.
        soft
            Keep the greys between black and white.
        in_pixels
            Leave out where on Earth it lies.

        Returns
        -------
        float
            The mask's mean over the visible pixels.

        Raises
        ------
        InvalidRequest
            If the file cannot be written.

        Examples
        --------
        >>> brick = emdex.Material(yes=[Part(key="brick.png")], no=[Part(key="grass.png")])
        >>> round(walls.save_mask("yard.png", brick, "brick.png", overlay=True), 1)
        0.5
        """
        from emdex.api import masks

        file = None if overlay else masks.file_format(path)
        wanted = {"file": file, "soft": soft, "in_pixels": in_pixels}
        reply = self._mask(key, part, page=page, box=box, method=method, **wanted, **options)
        if reply.file is None:
            masks.save_overlay(self, (key, page, box), reply, path)
        else:
            write_file(path, reply.file)
        return reply.share

    def review(
        self,
        material: Part | Material | str,
        *,
        suggestions: int | None = None,
        method: str | None = None,
        **options: Unpack[Filtered],
    ) -> Review:
        """Check a material against its own marks, and find where more would help most.

        Parameters
        ----------
        material
            A material, its name, or a part that has one.
        suggestions
            How many parts to suggest; 6 unless given.
        method, **options
            As in `coverage`. The filters say which images may be suggested.

        Returns
        -------
        Review

        Raises
        ------
        InvalidRequest
            If a mark is faulty.

        Examples
        --------
        >>> yes = [Part(key="brick.png"), Part(key="yard.png", box=(0, 0, 100, 256))]
        >>> no = [Part(key="grass.png"), Part(key="yard.png", box=(156, 0, 100, 256))]
        >>> review = walls.review(emdex.Material(yes=yes, no=no))
        >>> review.accuracy > 0.9, review.held_out, review.doubtful
        (True, 'pictures', [])
        """
        fields = given({"suggestions": suggestions, "method": method, **options})
        reply = self._call(op.REVIEW, material=material_data(material), **fields)
        marks = material.material if isinstance(material, Part) else material
        if reply.doubtful and isinstance(marks, str):
            marks = self.material(marks)
        return Review(
            reply.accuracy,
            reply.drift,
            reply.held_out,
            reply.advice,
            [getattr(marks, mark.side)[mark.number] for mark in reply.doubtful],
            [Part(key=part.key, page=part.page, box=part.box) for part in reply.suggested],
            self,
            [f"{mark.side} mark {mark.number + 1}" for mark in reply.doubtful],
        )
