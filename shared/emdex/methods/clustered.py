"""EMD methods that give each cell of a picture a vector, and cluster the vectors.

Kernels are imported where they are used, so that a gateway can hold a method without numba.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from emdex.emd.signature import Floats, Mask, Signature, rounded
from emdex.images.picture import Crop, Picture
from emdex.methods.base import Description, EmdMethod, shown

_ZOOMS = tuple(2 ** (-step / 2) for step in (1, 2, 3, 4, 5, 6, -1))
_SMALLEST_SIDE = 24  # a region shrunk below this many pixels no longer shows a texture
CONTEXT = 48  # pixels around a region that still reach its cells
_PATCH = 1024  # pixels a side
_MANY_CELLS = 60  # a side
_HANDICAP = 0.05  # of every version but the first: the best of many tries is near by chance
_ORDINARY_SHARE = 0.5  # of a version's gain on an ordinary photograph, which it pays back


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """A vector for each cell of a grid that starts at the picture's top left and covers it."""

    values: NDArray[np.float32]  # rows x columns x dimensions
    cell: tuple[float, float]  # the height and width of a cell, in pixels

    def cells_of(self, shape: tuple[int, ...]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """For a picture of that shape: the row of cells at each y, and the column at each x."""
        rows, columns = (
            np.minimum((np.arange(pixels) + 0.5) / size, count - 1).astype(np.intp)
            for pixels, size, count in zip(shape, self.cell, self.values.shape, strict=False)
        )
        return rows, columns

    def areas(self, shape: tuple[int, ...], mask: Mask | None) -> NDArray[np.float32]:
        """How many pixels of `mask`, or of a whole picture of that shape, each cell holds."""
        rows, columns = self.cells_of(shape)
        height, width = self.values.shape[:2]
        if mask is None:
            counts = np.outer(np.bincount(rows, None, height), np.bincount(columns, None, width))
        else:
            counts = np.bincount((rows[:, None] * width + columns)[mask], minlength=height * width)
        return counts.reshape(height, width).astype(np.float32)


class ClusteredMethod(EmdMethod):
    """A subclass gives `feature_map`, `scale` and the constants; `turned` if it knows angles."""

    most_clusters: ClassVar[int] = 32
    split_gain: ClassVar[float]
    local_cell: ClassVar[int] = 0  # a cell's side, if only pixels within CONTEXT reach its vector
    # The mean vector of photographs, and what a blur of one pixel takes from a texture's vectors.
    ordinary: ClassVar[Floats | None] = None  # without them, versions have no handicaps
    sharpening: ClassVar[Floats]

    @abstractmethod
    def feature_map(self, picture: Picture) -> FeatureMap:
        """The vectors of the whole picture. Some of it is opaque."""

    def describe(self, picture: Picture, region: Mask | None = None) -> Signature:
        mask = shown(picture, region)
        return self.summarise(self.feature_map(picture), picture, mask)

    def large_feature_map(self, picture: Picture) -> FeatureMap:
        """Patch by patch, which bounds the memory. A plain patch needs just one vector."""
        height, width = picture.pixels.shape[:2]
        if max(height, width) <= _PATCH + 2 * CONTEXT or not (cell := self.local_cell):
            return self.feature_map(picture)
        values = np.zeros((-(-height // cell), -(-width // cell), self.dimensions), np.float32)
        down, across = (-(-side // -(-side // _PATCH) // cell) * cell for side in (height, width))
        for y, x in product(range(0, height, down), range(0, width, across)):
            top, left = max(y - CONTEXT, 0), max(x - CONTEXT, 0)
            patch = picture.cropped(np.s_[top : y + down + CONTEXT, left : x + across + CONTEXT])
            own = values[y // cell : (y + down) // cell, x // cell : (x + across) // cell]
            if patch.opaque is None and patch.blank:
                own[:] = self.feature_map(patch.cropped(np.s_[:64, :64])).values.mean(axis=(0, 1))
            elif patch.opaque is None or patch.opaque.any():
                found = self.feature_map(patch).values[(y - top) // cell :, (x - left) // cell :]
                own[:] = found[: len(own), : own.shape[1]]
        return FeatureMap(values, (cell, cell))

    def descriptions(self, picture: Picture, crops: Sequence[Crop]) -> list[Description]:
        """Places overlap, so those that start on a cell's border share one feature map."""
        if not (cell := self.local_cell):
            return super().descriptions(picture, crops)
        values = self.large_feature_map(picture).values

        def described(rows: slice, columns: slice) -> Description:
            place = picture.cropped((rows, columns))
            if rows.start % cell or columns.start % cell:
                return self.description(place)
            # Neighbouring cells are alike, so every second one serves a large place as well.
            step = 2 if min(place.pixels.shape[:2]) >= _MANY_CELLS * cell else 1
            cells = tuple(slice(s.start // cell, -(-s.stop // cell), step) for s in (rows, columns))
            own = FeatureMap(values[cells], (cell * step, cell * step))
            return Description(self.summarise(own, place, place.opaque))

        return [described(*crop) for crop in crops]

    def summarise(self, feature_map: FeatureMap, picture: Picture, mask: Mask | None) -> Signature:
        """Cluster the cells, each weighted by its pixels in `mask`, which `shown` gives."""
        from emdex.features.clustering import cluster

        points, areas = self.cells(feature_map, picture, mask)
        return rounded(*cluster(points, areas, self.most_clusters, self.gain(points)), self.grid)

    def gain(self, points: NDArray[np.float32]) -> float:
        """The part of the mean squared error past which a cluster of `points` is split."""
        return self.split_gain

    def cells(
        self, feature_map: FeatureMap, picture: Picture, mask: Mask | None
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The vectors and areas of the cells that `mask` touches."""
        areas = feature_map.areas(picture.pixels.shape[:2], mask).ravel()
        points = feature_map.values.reshape(len(areas), -1)
        return (points, areas) if areas.all() else (points[areas > 0], areas[areas > 0])

    def versions(
        self, picture: Picture, region: Mask | None, *, any_rotation: bool, any_scale: bool
    ) -> tuple[Signature, ...]:
        sizes = [self.describe(picture, region)]
        if any_scale:
            views = (_zoomed(picture, region, zoom) for zoom in _ZOOMS)
            sizes += [self.describe_resized(*view) for view in views if view]
        if any_rotation:
            return tuple(version for size in sizes for version in self.turned(size))
        return tuple(sizes)

    def describe_resized(self, picture: Picture, region: Mask) -> Signature:
        """A version under `any_scale`."""
        return self.describe(picture, region)

    def turned(self, signature: Signature) -> tuple[Signature, ...]:
        return (signature,)

    def handicaps(self, versions: Sequence[Signature], gains: Floats) -> tuple[float, ...]:
        """A version that has lost its pattern lies near everything, and would always be chosen.

        So it pays for being more like an ordinary photograph than the part itself. A blurred part
        is unlike one for no good reason: the first of its versions that is sharp sets the bar too.
        """
        if self.ordinary is None or len(versions) == 1:
            return ()
        likeness, sharpness = [], []
        for each in versions:
            offsets = each.centers - self.ordinary
            spans = np.minimum((abs(offsets) * gains).sum(axis=1), 100)
            likeness.append(float(np.log((each.weights * np.exp(-spans)).sum())))
            sharpness.append(min((each.weights[:, None] * offsets * self.sharpening).sum(), 0))
        bar = max(likeness[0], likeness[int(np.argmax(sharpness))])
        return (0.0, *(_HANDICAP + _ORDINARY_SHARE * max(own - bar, 0) for own in likeness[1:]))

    def owners(self, picture: Picture, signature: Signature) -> NDArray[np.intp]:
        from emdex.features.clustering import nearest_centers

        mask = shown(picture, None)
        feature_map = self.feature_map(picture)
        points = np.ascontiguousarray(feature_map.values, np.float32).reshape(-1, self.dimensions)
        labels = nearest_centers(points, signature.centers.astype(np.float32))
        cells = np.ix_(*feature_map.cells_of(picture.pixels.shape[:2]))
        owners = labels.reshape(feature_map.values.shape[:2])[cells]
        return owners if mask is None else np.where(mask, owners, -1)

    def moved(self, signature: Signature, centers: Floats) -> Signature:
        """The same clusters at other `centers`."""
        return rounded(centers, signature.weights, self.grid)


def _zoomed(picture: Picture, region: Mask | None, zoom: float) -> tuple[Picture, Mask] | None:
    """The region and its surroundings at `zoom` times the size, unless too little is left."""
    mask = shown(picture, region)
    if mask is None:
        mask = np.ones(picture.pixels.shape[:2], bool)
    if np.count_nonzero(mask) * zoom**2 < _SMALLEST_SIDE**2:
        return None
    reach = round(CONTEXT / zoom)
    spans = (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0))
    window = tuple(slice(max(span[0] - reach, 0), span[-1] + 1 + reach) for span in spans)
    height, width = (max(round(side * zoom), 1) for side in mask[window].shape)

    def resized(plane: NDArray[np.generic], how: Image.Resampling) -> NDArray[np.generic]:
        return np.asarray(Image.fromarray(plane[window]).resize((width, height), how))

    kept = resized(mask, Image.Resampling.NEAREST).astype(bool)
    opaque = picture.opaque
    if opaque is not None:
        opaque = resized(opaque, Image.Resampling.NEAREST).astype(bool)
    pixels = resized(picture.pixels, Image.Resampling.LANCZOS).astype(np.uint8)
    return (Picture(pixels, opaque, picture.original_size), kept) if kept.any() else None
