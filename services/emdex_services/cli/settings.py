"""The options that set how a collection is indexed."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from typer import Option

from emdex.errors import InvalidRequest
from emdex.values import number_or_text
from emdex_services.cli import notation

_SIDES = "TOP,RIGHT,BOTTOM,LEFT"


@dataclass(frozen=True)
class SettingOptions:
    methods: Annotated[
        list[str] | None,
        Option(
            "--method",
            "--methods",
            metavar="NAME",
            help="texture (unless given), gabor, haar, moments or learned; several with commas.",
        ),
    ] = None
    parameters: Annotated[
        list[str] | None,
        Option("--parameter", metavar="METHOD.NAME=VALUE", help="As in moments.space=rgb."),
    ] = None
    longest_side: Annotated[
        int | None, Option(metavar="PIXELS", help="Larger pictures shrink to it; 768 unless given.")
    ] = None
    reduction: Annotated[
        float | None, Option(metavar="FACTOR", help="Or shrink all by one factor; 1 for none.")
    ] = None
    pixel_size: Annotated[
        str | None, Option(metavar="LENGTH", help="Or bring all to one size of pixel, as in 0.5um.")
    ] = None
    tile: Annotated[
        int | None, Option(metavar="PIXELS", help="Index larger pictures as places of this side.")
    ] = None
    background: Annotated[
        str | None, Option(metavar="ignore|keep", help="Whether a plain backdrop is texture.")
    ] = None
    channels: Annotated[
        str | None, Option(metavar="CHANNELS", help="One or three, as in DAPI or 3,2,1; from 0.")
    ] = None
    margin: Annotated[
        str | None, Option(metavar=_SIDES, help="Pixels that are not texture, as in 0,0,60,0.")
    ] = None
    value_range: Annotated[
        str | None, Option(metavar="BLACK,WHITE", help="Of 16-bit and floating-point pictures.")
    ] = None
    include: Annotated[
        list[str] | None, Option(metavar="PATTERN", help="Only these files, as in .gitignore.")
    ] = None
    exclude: Annotated[list[str] | None, Option(metavar="PATTERN", help="Not these files.")] = None
    key_pattern: Annotated[
        str | None, Option(metavar="PATTERN", help="Metadata from keys, as in '{sku}/{view}.*'.")
    ] = None

    def given(self) -> dict[str, Any]:
        """As the library's keyword arguments."""
        given = {name: value for name, value in asdict(self).items() if value not in (None, [])}
        if self.methods:
            given["methods"] = [name.strip() for name in ",".join(self.methods).split(",")]
        if self.parameters:
            given["parameters"] = _by_method(self.parameters)
        if self.channels is not None:
            names = [name.strip() for name in self.channels.split(",")]
            given["channels"] = [int(name) if name.isdecimal() else name for name in names]
        if self.margin is not None:
            given["margin"] = notation.numbers(self.margin, "--margin", _SIDES)
        if self.value_range is not None:
            given["value_range"] = notation.numbers(
                self.value_range, "--value-range", "BLACK,WHITE"
            )
        return given


def _by_method(parameters: list[str]) -> dict[str, dict[str, float | str]]:
    found: dict[str, dict[str, float | str]] = {}
    for text in parameters:
        path, value = notation.pair(text, "METHOD.NAME=VALUE")
        method, _, name = path.partition(".")
        if not name:
            raise InvalidRequest(f"{text!r} is not of the form METHOD.NAME=VALUE")
        found.setdefault(method, {})[name] = number_or_text(value)
    return found
