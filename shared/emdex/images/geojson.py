"""Boxes and masks as GeoJSON: in pixels for QuPath, or in longitude and latitude for a map."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emdex.images.georeference import Georeference
from emdex.images.picture import Box

Json = dict[str, Any]
Ring = NDArray[np.float64]  # closed: n x 2, with the first point again at the end


def box_geometry(box: Box, georeference: Georeference | None = None) -> Json:
    """A Polygon: in pixels of the upright original, unless it has a `georeference`."""
    x, y, w, h = box
    ring = np.array([(x, y), (x + w, y), (x + w, y + h), (x, y + h), (x, y)], float)
    return {"type": "Polygon", "coordinates": _placed([[ring]], georeference)[0]}


def mask_geometry(
    mask: ArrayLike, extent: Box, georeference: Georeference | None = None, level: float = 0.5
) -> Json:
    """A MultiPolygon, with holes, of where a mask of the box `extent` is above `level`."""
    import contourpy

    values = np.asarray(mask, np.float64)
    # Values belong to the centres of pixels. Repeated at the box's edge, outlines reach it.
    xs, ys = (
        start + length / count * np.r_[0, np.arange(count) + 0.5, count]
        for start, length, count in zip(extent[:2], extent[2:], values.shape[::-1], strict=True)
    )
    contours = contourpy.contour_generator(
        xs, ys, np.pad(values, 1, "edge"), fill_type="OuterOffset"
    )
    points, offsets = contours.filled(level, np.inf)[:2]
    polygons = [
        [_corners(ring) for ring in np.split(np.asarray(outline), np.asarray(starts)[1:-1])]
        for outline, starts in zip(points, offsets, strict=True)
    ]
    return {"type": "MultiPolygon", "coordinates": _placed(polygons, georeference)}


def feature_collection(features: Iterable[tuple[Json, Mapping[str, Any]]]) -> Json:
    """Of geometries, each with its properties. QuPath opens them as annotations."""
    return {
        "type": "FeatureCollection",
        "features": [
            {
                "type": "Feature",
                "geometry": geometry,
                "properties": {**properties, "objectType": "annotation"},
            }
            for geometry, properties in features
        ],
    }


def _corners(ring: Ring) -> Ring:
    """Without the points that lie on a straight line."""
    steps = np.diff(ring, axis=0)
    turns = steps[:-1, 0] * steps[1:, 1] != steps[:-1, 1] * steps[1:, 0]
    return ring[np.r_[True, turns, True]] if np.count_nonzero(turns) >= 2 else ring


def _placed(polygons: list[list[Ring]], georeference: Georeference | None) -> list[list[Any]]:
    rings = [ring for polygon in polygons for ring in polygon]
    if georeference and rings:
        points = georeference.longitude_and_latitude(np.concatenate(rings))
        rings = np.split(points, np.cumsum(list(map(len, rings)))[:-1])
    placed = (ring.round(9 if georeference else 3) for ring in rings)
    return [[_wound(next(placed), outer=n == 0) for n in range(len(p))] for p in polygons]


def _wound(ring: Ring, outer: bool) -> Any:
    """As RFC 7946 asks: outlines anticlockwise, holes clockwise."""
    x, y = (ring - ring[0]).T
    anticlockwise = x[:-1] @ y[1:] > x[1:] @ y[:-1]
    return (ring if anticlockwise == outer else ring[::-1]).tolist()
