"""What instruments and their programs note in a TIFF: pixel size, channel names, a data bar."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from tifffile import TiffFile, TiffPage, TiffPageSeries

from emdex.images import georeference
from emdex.images.georeference import Georeference
from emdex.images.stored import INCH, PixelSize, from_density

_X_RESOLUTION, _Y_RESOLUTION, _RESOLUTION_UNIT = 282, 283, 296
_ZEISS, _GDAL = 34118, 42112
_GEO_TAGS = (
    georeference.SCALE,
    georeference.TIEPOINT,
    georeference.MATRIX,
    georeference.KEYS,
    georeference.DOUBLES,
    georeference.TEXT,
)
_RESOLUTION_UNITS = {2: INCH, 3: 1e-2, 4: 1e-3, 5: 1e-6}
_SPELLINGS = {
    1e-12: "pm",
    1e-10: r"å angstrom \u00c5",
    1e-9: "nm nanometer",
    1e-6: r"um µm μm \u00b5m micron microns micrometer",
    1e-3: "mm",
    1e-2: "cm",
    INCH: "in inch",
    1.0: "m meter",
    1e3: "km",
}
_METRES = {name: metres for metres, names in _SPELLINGS.items() for name in names.split()}
_ZEISS_WIDTH = 1024  # its pixel size is that of a picture so wide, whatever the width is
# Metadata that is not as its maker's manual says costs a picture its size, not its pixels.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, SyntaxError)


@dataclass(frozen=True)
class Acquisition:
    """Of a series of pages. A microscope's channels are all measurements: none is special."""

    microscope: bool = False
    names: Sequence[str] = ()
    pixel_size: PixelSize | None = None


def acquisitions(file: TiffFile, series: Sequence[TiffPageSeries]) -> list[Acquisition]:
    with contextlib.suppress(*_MALFORMED):
        if file.is_ome:
            images = ElementTree.fromstring(file.ome_metadata or "").findall("{*}Image")
            if len(images) == len(series):
                return list(map(_from_ome, images))
        elif file.is_imagej:
            labels = (file.imagej_metadata or {}).get("Labels", [])
            return [Acquisition(True, [labels] if isinstance(labels, str) else labels)] * len(
                series
            )
    return [Acquisition(True)] * len(series)


def of_a_part(file: TiffFile) -> Acquisition:
    """Where OME metadata describe a set of files, only the pixel size is surely this one's."""
    with contextlib.suppress(*_MALFORMED):
        if file.is_ome:
            images = ElementTree.fromstring(file.ome_metadata or "").findall("{*}Image")
            (size,) = {_from_ome(image).pixel_size for image in images}
            return Acquisition(pixel_size=size)
    return Acquisition()


def _from_ome(image: ElementTree.Element) -> Acquisition:
    (pixels,) = image.findall("{*}Pixels")
    names = [channel.get("Name", "") for channel in pixels.findall("{*}Channel")]
    across, down = (
        float(pixels.get(name, 0)) * _METRES.get(pixels.get(name + "Unit", "um").lower(), 0)
        for name in ("PhysicalSizeX", "PhysicalSizeY")
    )
    return Acquisition(True, names, (across, down or across) if across else None)


def band_names(page: TiffPage) -> dict[int, str]:
    """GDAL's descriptions, by band."""
    with contextlib.suppress(*_MALFORMED):
        items = ElementTree.fromstring(page.tags.valueof(_GDAL, "<none/>"))
        described = (item for item in items if item.get("role") == "description")
        return {int(item.attrib["sample"]): item.text or "" for item in described}
    return {}


def placed(page: TiffPage) -> Georeference | None:
    with contextlib.suppress(*_MALFORMED):
        tags = {code: page.tags.valueof(code) for code in _GEO_TAGS if code in page.tags}
        return Georeference.from_tags(tags) if tags else None
    return None


def data_bar(page: TiffPage) -> int | None:
    """The rows below the scan, in a file from an FEI or Thermo Fisher microscope."""
    with contextlib.suppress(*_MALFORMED):
        scan = (page.parent.fei_metadata or {})["Image"]
        if scan["ResolutionX"] == page.imagewidth and 0 < scan["ResolutionY"] <= page.imagelength:
            return page.imagelength - int(scan["ResolutionY"])
    return None


def pixel_size(
    page: TiffPage, acquisition: Acquisition, place: Georeference | None
) -> PixelSize | None:
    with contextlib.suppress(*_MALFORMED):
        size = acquisition.pixel_size or _stated_size(page, place)
        if size and all(1e-15 < side < 1e8 for side in size):
            return float(size[0]), float(size[1])
    return None


def _stated_size(page: TiffPage, place: Georeference | None) -> PixelSize | None:
    """An instrument's resolution tags are those of its screen, so they never stand in."""
    file = page.parent
    if place:
        return place.pixel_size((page.imagewidth, page.imagelength))
    if fei := file.fei_metadata:
        if "PixelWidth" in fei.get("Scan", {}):
            return fei["Scan"]["PixelWidth"], fei["Scan"]["PixelHeight"]
        return (fei["IRBeam"]["HFW"] / fei["Image"]["ResolutionX"],) * 2  # the navigation camera
    if _ZEISS in page.tags:
        return (page.tags[_ZEISS].value[""][3] * _ZEISS_WIDTH / page.imagewidth,) * 2
    if file.is_svs and (
        mpp := re.search(r"\|\s*MPP\s*=\s*([\d.,]+)", file.pages.first.description)
    ):
        return (float(mpp[1].replace(",", ".")) * 1e-6,) * 2
    (x, per_x), (y, per_y) = page.tags[_X_RESOLUTION].value, page.tags[_Y_RESOLUTION].value
    name = str((file.imagej_metadata or {}).get("unit", "")).lower()
    unit = _METRES.get(name) or _RESOLUTION_UNITS[page.tags.valueof(_RESOLUTION_UNIT, 2)]
    return from_density(x / per_x, y / per_y, unit)
