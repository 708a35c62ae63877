"""Where on Earth a GeoTIFF lies, and masks that lie in the same place."""

import io
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emdex.errors import InvalidRequest
from emdex.images.picture import Box, Size

Transform = tuple[float, float, float, float, float, float]

SCALE, TIEPOINT, MATRIX, KEYS, DOUBLES, TEXT = 33550, 33922, 34264, 34735, 34736, 34737

_MODEL, _RASTER, _PROJECTION, _LINEAR_UNIT = 1024, 1025, 3072, 3076
_PROJECTED, _GEOGRAPHIC = 1, 2
_AREA, _POINT = 1, 2
_METRES = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937, 9036: 1000.0}
_MERCATORS = (3857, 3785, 3395)
_RADIUS, _ECCENTRICITY_SQUARED = 6378137.0, 0.00669438  # WGS 84


@dataclass(frozen=True)
class Georeference:
    """With `transform` (a, b, c, d, e, f), the pixel corner x, y is at ax + by + c, dx + ey + f.

    The rest is the coordinate system, in GeoTIFF's own three tags.
    """

    transform: Transform
    keys: tuple[int, ...] = ()
    doubles: tuple[float, ...] = ()
    text: str = ""

    @classmethod
    def from_tags(cls, tags: dict[int, Any]) -> "Georeference | None":
        """None unless the tags, by their codes, place the picture on a regular grid."""

        def numbers(code: int) -> list[float]:
            return [float(value) for value in np.ravel(tags.get(code, ()))]

        matrix, scale, tie = numbers(MATRIX), numbers(SCALE), numbers(TIEPOINT)
        if len(matrix) == 16:
            a, b, _, c, d, e, _, f = matrix[:8]
        elif len(scale) >= 2 and len(tie) >= 6:
            a, b, d, e = scale[0], 0.0, 0.0, -scale[1]
            c, f = tie[3] - tie[0] * a, tie[4] - tie[1] * e
        else:
            return None
        keys = list(map(int, numbers(KEYS)))
        for at in range(4, len(keys) - 3, 4):
            if (keys[at], keys[at + 3]) == (_RASTER, _POINT):  # its numbers are of pixel centres
                keys[at + 3], c, f = _AREA, c - (a + b) / 2, f - (d + e) / 2
        if not (math.isfinite(a + b + c + d + e + f) and a * e - b * d):
            return None
        text = str(tags.get(TEXT, "")).encode("ascii", "replace").decode()
        return cls((a, b, c, d, e, f), tuple(keys), tuple(numbers(DOUBLES)), text)

    def coordinates(self, points: ArrayLike) -> NDArray[np.float64]:
        """For each x and y in pixels, those of the file's coordinate system."""
        matrix = np.reshape(self.transform, (2, 3))
        placed: NDArray[np.float64] = np.asarray(points, float) @ matrix[:, :2].T + matrix[:, 2]
        return placed

    def pixel_size(self, size: Size) -> tuple[float, float] | None:
        """In metres on the ground, at the middle of a picture of that size."""
        north = float(self.coordinates([size[0] / 2, size[1] / 2])[1])
        if self._key(_MODEL) == _GEOGRAPHIC and abs(north) < 90:
            latitude = math.radians(north)
            flattened = 1 - _ECCENTRICITY_SQUARED * math.sin(latitude) ** 2
            degree = math.radians(_RADIUS) / math.sqrt(flattened)
            across = degree * math.cos(latitude)
            down = degree * (1 - _ECCENTRICITY_SQUARED) / flattened
        elif self._key(_PROJECTION) in _MERCATORS and abs(north) < 5 * _RADIUS:
            across = down = 1 / math.cosh(north / _RADIUS)  # the map's metre shrinks polewards
        elif self._key(_MODEL) == _PROJECTED or self._key(_LINEAR_UNIT):
            across = down = _METRES.get(self._key(_LINEAR_UNIT) or 9001, 0)
        else:
            return None
        a, b, _, d, e, _ = self.transform
        sides = math.hypot(a * across, d * down), math.hypot(b * across, e * down)
        return sides if across else None

    def longitude_and_latitude(self, points: ArrayLike) -> NDArray[np.float64]:
        """In WGS 84, for each x and y in pixels."""
        try:
            from rasterio import MemoryFile, warp
        except ImportError:
            raise InvalidRequest(
                "longitude and latitude need the geo extra: pip install 'emdex[geo]'"
            ) from None
        with (
            MemoryFile(mask_tiff(np.zeros((1, 1)), (0, 0, 1, 1), self)) as file,
            file.open() as tif,
        ):
            system = tif.crs
        if not (system and (system.is_geographic or system.is_projected)):
            raise InvalidRequest("the GeoTIFF names no coordinate system on Earth; ask for pixels")
        try:
            return np.transpose(warp.transform(system, "EPSG:4326", *self.coordinates(points).T))
        except Exception as error:  # the classes of GDAL's errors are private
            raise InvalidRequest(f"the place has no longitude and latitude: {error}") from None

    def _key(self, code: int) -> int | None:
        entries = (self.keys[at : at + 4] for at in range(4, len(self.keys) - 3, 4))
        return next((value for key, tag, _, value in entries if (key, tag) == (code, 0)), None)


def mask_tiff(mask: ArrayLike, extent: Box, georeference: Georeference | None = None) -> bytes:
    """A mask of a picture's box `extent`, as a TIFF that lies where the box does."""
    import tifffile

    values = np.asarray(mask)
    values = values if values.dtype == np.uint8 else values.astype(np.float32)
    tags: list[tuple[int, str, int, Any, bool]] = []
    if georeference:
        across, down = extent[2] / values.shape[1], extent[3] / values.shape[0]
        a, b, _, d, e, _ = georeference.transform
        c, f = georeference.coordinates(extent[:2])
        placing: dict[int, tuple[float, ...]]
        if b or d or e > 0 or a < 0:
            rows = a * across, b * down, 0, c, d * across, e * down, 0, f
            placing = {MATRIX: (*rows, 0, 0, 0, 0, 0, 0, 0, 1)}
        else:
            placing = {SCALE: (a * across, -e * down, 0), TIEPOINT: (0, 0, 0, c, f, 0)}
        given = {**placing, KEYS: georeference.keys, DOUBLES: georeference.doubles}
        tags = [
            (code, "H" if code == KEYS else "d", len(v), v, True) for code, v in given.items() if v
        ]
        if georeference.text:
            tags.append((TEXT, "s", 0, georeference.text, True))
    out = io.BytesIO()
    tifffile.imwrite(out, values, compression="zlib", metadata=None, extratags=tags, maxworkers=1)
    return out.getvalue()
