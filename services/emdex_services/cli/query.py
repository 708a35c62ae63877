"""The options that describe a search: its parts, how they match, filters and ranking."""

import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from emdex.errors import InvalidRequest
from emdex_services.cli import notation
from emdex_services.cli.marks import STORED, No, Yes, marked

if TYPE_CHECKING:
    from emdex.api.part import Part

_MATERIAL = "material:"
_NONE = "-"

Tolerance = Annotated[
    float | None,
    Option(metavar="DISTANCE", help="For a plain part's coverage: how unlike counts, from 0 to 1."),
]


@dataclass(frozen=True)
class PartOptions:
    images: Annotated[
        list[str] | None,
        Argument(
            metavar="IMAGE",
            help="A file, key:KEY for a stored image, material:NAME, or - for stdin.",
        ),
    ] = None
    key: Annotated[
        list[str] | None, Option("--key", metavar="KEY", help="A stored image, in place of IMAGE.")
    ] = None
    material: Annotated[
        list[str] | None, Option(metavar="NAME", help="A saved material, in place of IMAGE.")
    ] = None
    yes: Yes = None
    no: No = None
    page: Annotated[
        list[str] | None, Option(metavar="N", help="Of a file with several, from 0.")
    ] = None
    pixel_size: Annotated[
        list[str] | None, Option(metavar="LENGTH", help="If the file states none, as in 0.5um.")
    ] = None
    box: Annotated[
        list[str] | None, Option(metavar="X,Y,W,H", help="Only this area, in pixels from top left.")
    ] = None
    mask: Annotated[
        list[str] | None, Option(metavar="FILE", help="Only where this picture is not black.")
    ] = None
    fraction: Annotated[
        list[str] | None,
        Option(metavar="SHARE", help="How much of an image should show it: 0.2 or 20%."),
    ] = None

    @property
    def pictures(self) -> list[str]:
        ways = [
            self.images or [],
            [STORED + key for key in self.key or ()],
            [_MATERIAL + name for name in self.material or ()],
        ]
        if sum(map(bool, ways)) > 1:
            # Their order among each other, which boxes and fractions follow, would be lost.
            raise InvalidRequest(
                f"to mix them, write a stored image as {STORED}KEY, not --key, and a material as "
                f"{_MATERIAL}NAME"
            )
        if not (named := max(ways, key=len) + [_MATERIAL] * bool(self.yes or self.no)):
            raise InvalidRequest(
                "name a picture to look for, a stored image with --key, or a --material"
            )
        return named

    def spare(self, path: Path | None) -> None:
        """Refuse to save over a picture of the query."""
        marks = marked(self.yes, self.no)
        files = (file for mark in (*marks.yes, *marks.no) for file in (mark.image, mark.mask))
        read = [*self.pictures, *(self.mask or ()), *(str(file) for file in files if file)]
        if path and path.exists() and any(Path(p).exists() and path.samefile(p) for p in read):
            raise InvalidRequest(f"{path} is a picture of the query: save under another name")

    def build(self, *, repeat: bool = False) -> list["Part"]:
        """Each option is given once a part, in order. One picture may serve all parts, and with
        `repeat` so may one box, mask or fraction."""
        from emdex.api.part import Part

        pictures = self.pictures
        if len(pictures) == 1:
            pictures = pictures * max(
                1, len(self.box or ()), len(self.mask or ()), len(self.page or ())
            )

        def each(option: str, values: list[str] | None) -> list[str | None]:
            if not values or (repeat and len(values) == 1):
                values = (values or [_NONE]) * len(pictures)
            if len(values) != len(pictures):
                raise InvalidRequest(
                    f"give {option} once for each part ({len(pictures)}, not {len(values)}), "
                    f"with {_NONE} for a part that has none"
                )
            return [None if value == _NONE else value for value in values]

        piped = sys.stdin.buffer.read() if _NONE in pictures else None

        def origin(name: str) -> dict[str, Any]:
            if name.startswith(_MATERIAL):
                return {"material": name.removeprefix(_MATERIAL) or marked(self.yes, self.no)}
            if name.startswith(STORED):
                return {"key": name.removeprefix(STORED)}
            return {"image": piped if name == _NONE else name}

        return [
            Part(
                **origin(name),
                box=None if box is None else notation.numbers(box, "--box", "X,Y,W,H"),
                page=notation.page(page or "0", "--page"),
                pixel_size=size,
                mask=mask,
                fraction=None if fraction is None else notation.share(fraction, "--fraction"),
            )
            for name, page, size, box, mask, fraction in zip(
                pictures,
                each("--page", self.page),
                each("--pixel-size", self.pixel_size),
                each("--box", self.box),
                each("--mask", self.mask),
                each("--fraction", self.fraction),
                strict=True,
            )
        ]

    def only(self) -> "Part":
        first, *others = self.build()
        if others:
            raise InvalidRequest(f"this command takes one part, not {1 + len(others)}")
        return first


@dataclass(frozen=True)
class MatchingOptions:
    method: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="The collection's first unless given; or haar=0.5,moments=0.5."
        ),
    ] = None
    colour: Annotated[
        float | None,
        Option("--colour", "--color", metavar="WEIGHT", help="0 ignores colour; 1 unless given."),
    ] = None
    phone_photo: Annotated[
        bool, Option("--phone-photo", help="A phone photo of a sample: what suits the method.")
    ] = False
    any_rotation: Annotated[bool, Option("--any-rotation", help="At any angle.")] = False
    any_scale: Annotated[bool, Option("--any-scale", help="Enlarged or shrunk.")] = False
    any_camera: Annotated[
        bool, Option("--any-camera", help="Discount brightness, colour cast and sharpness.")
    ] = False

    def options(self) -> dict[str, Any]:
        method = notation.method_choice(",".join(self.method)) if self.method else None
        return {**asdict(self), "method": method}


@dataclass(frozen=True)
class RankingOptions:
    k: Annotated[int, Option("-k", metavar="N", help="How many hits.")] = 10
    offset: Annotated[int, Option(metavar="N", help="Pass over the nearest N.")] = 0
    max_distance: Annotated[
        float | None, Option(metavar="DISTANCE", help="No hits beyond this, from 0 to 1.")
    ] = None
    group_by: Annotated[
        str | None, Option(metavar="FIELD", help="Only the best image for each value of it.")
    ] = None
    places: Annotated[
        int, Option(metavar="N", help="The most hits from one file's pages and places.")
    ] = 1
    coverage: Annotated[
        bool, Option("--coverage", help="Measure how much of each hit shows each material.")
    ] = False
    tolerance: Tolerance = None

    def options(self) -> dict[str, Any]:
        return asdict(self)
