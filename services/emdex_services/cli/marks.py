"""The options that mark what a material is and is not."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from emdex.errors import InvalidRequest
from emdex_services.cli import notation

if TYPE_CHECKING:
    from emdex.api.part import Material, Part

STORED = "key:"
MARK_HELP = "IMAGE@X,Y,W,H, IMAGE@MASK or all of IMAGE, which may be key:KEY and end in #PAGE."

Yes = Annotated[
    list[str] | None, Option("--yes", metavar="MARK", help=f"This is the material: {MARK_HELP}")
]
No = Annotated[list[str] | None, Option("--no", metavar="MARK", help="This is not.")]


def _origin(name: str) -> dict[str, Any]:
    return {"key": name.removeprefix(STORED)} if name.startswith(STORED) else {"image": name}


def written(part: "Part") -> str:
    """As --yes and --no take it."""
    name = STORED + part.key if part.key else "(a kept picture)"
    box = ",".join(f"{value:.10g}" for value in part.box or ())
    return name + f"#{part.page}" * bool(part.page) + f"@{box}" * bool(box)


def _split(text: str) -> tuple[str, str | None]:
    """A name may have an @ of its own, as in photo@2x.png."""
    for at in (found.start() for found in re.finditer("@", text)):
        region = text[at + 1 :]
        if re.fullmatch(r"[-\d.,()\[\] ]+", region) or Path(region).expanduser().is_file():
            return text[:at], region
    return text, None


def mark(text: str, option: str) -> "Part":
    from emdex.api.part import Part

    name, region = _split(text)
    paged = re.fullmatch(r"(.+\.\w+)#([0-9]{1,9})", name, re.DOTALL)
    origin = _origin(paged[1]) | {"page": int(paged[2])} if paged else _origin(name)
    if region is None or Path(region).expanduser().is_file():
        return Part(**origin, mask=region)
    return Part(**origin, box=notation.numbers(region, f"after @, {option}", "X,Y,W,H"))


def marked(yes: list[str] | None, no: list[str] | None) -> "Material":
    from emdex.api.part import Material

    return Material(
        yes=[mark(text, "--yes") for text in yes or ()],
        no=[mark(text, "--no") for text in no or ()],
    )


@dataclass(frozen=True)
class MarkOptions:
    yes: Yes = None
    no: No = None
    labels: Annotated[
        list[str] | None,
        Option(metavar="IMAGE@FILE", help="Marks from a label image or a GeoJSON file."),
    ] = None
    yes_label: Annotated[
        list[str] | None,
        Option(metavar="LABEL", help="The material's number, #colour or class in those files."),
    ] = None
    no_label: Annotated[
        list[str] | None,
        Option(metavar="LABEL", help="What is not the material; all others unless given."),
    ] = None

    def build(self) -> "Material":
        from emdex.api.part import Material

        if not self.labels and (self.yes_label or self.no_label):
            raise InvalidRequest(
                "--yes-label and --no-label say how to read --labels: give that too"
            )
        material = marked(self.yes, self.no)
        for text in self.labels or ():
            name, file = _split(text)
            if file is None:
                raise InvalidRequest(f"--labels takes IMAGE@FILE, and {text!r} names no such file")
            sides: dict[str, Any] = {"yes": self.yes_label, "no": self.no_label} | _origin(name)
            outlines = file.lower().endswith((".geojson", ".json"))
            material += (Material.from_geojson if outlines else Material.from_labels)(file, **sides)
        return material
