"""Rubner and Tomasi's descriptor: the magnitudes of 4 scales x 6 orientations."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from emdex.emd.signature import Signature
from emdex.images.picture import Picture
from emdex.methods.base import Description, shown
from emdex.methods.clustered import ClusteredMethod, FeatureMap

_SIGMA = 0.45  # cells
_SUM_UNITS = 1 << 12  # steps of a grey level, and of its square, in an image's sums
_LEAST_SCALE = 0.1  # D for a collection of flat pictures


class Gabor(ClusteredMethod):
    name = "gabor"
    version = 1
    dimensions = 24
    grid = 1 / 128
    sum_count = 48
    split_gain = 0.025
    ordinary = np.repeat([1.1, 1.4, 1.8, 2.3], 6)
    sharpening = np.repeat([1.0, 0.8, 0.3, 0.1], 6)

    def feature_map(self, picture: Picture) -> FeatureMap:
        from emdex.features.cells import CELL, Canvas
        from emdex.features.filterbank import energies

        canvas = Canvas.of(picture.pixels, picture.opaque)
        magnitudes = energies(canvas.luma)[:, :6].reshape(self.dimensions, *canvas.trust.shape)
        planes = canvas.smoothed(magnitudes, _SIGMA)
        return FeatureMap(np.ascontiguousarray(planes.transpose(1, 2, 0)), (CELL, CELL))

    def gain(self, points: NDArray[np.float32]) -> float:
        """Relative to the fainter cells, so that a bold texture does not swamp a faint one."""
        return self.split_gain * float(np.quantile(np.square(points).sum(axis=1), 0.1) + 1)

    def description(self, picture: Picture) -> Description:
        """The sums are the mean of each dimension over the picture, then its mean square."""
        mask = shown(picture, None)
        feature_map = self.feature_map(picture)
        points, areas = self.cells(feature_map, picture, mask)
        means = [np.average(points.astype(float) ** n, axis=0, weights=areas) for n in (1, 2)]
        sums = np.rint(np.concatenate(means) * _SUM_UNITS).astype(np.int64)
        return Description(self.summarise(feature_map, picture, mask), sums)

    def scale(self, sums: Sequence[int], images: int) -> float:
        if not images:
            return _LEAST_SCALE
        mean, square = np.reshape(np.array(sums, float), (2, -1)) / (images * _SUM_UNITS)
        deviations = np.sqrt(np.maximum(square - mean**2, 0))
        return max(float(deviations.sum()) / 2, _LEAST_SCALE)

    def turned(self, signature: Signature) -> tuple[Signature, ...]:
        scales = signature.centers.reshape(-1, 4, 6)
        turns = (np.roll(scales, n, axis=2).reshape(-1, self.dimensions) for n in range(6))
        return tuple(self.moved(signature, centers) for centers in turns)
