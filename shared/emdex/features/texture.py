"""The features of `texture`, before their weights: a plane of cells each.

Most are ratios, which contrast does not change. The small constant in each keeps noise in flat
parts of a picture from counting as pattern. Index 0 is the finest scale.
"""

import numpy as np
from numpy.typing import NDArray

from emdex.emd.signature import Mask
from emdex.features.cells import CELL, Canvas, Singles, halved, pooled
from emdex.features.colour import lab
from emdex.features.derivatives import Derivatives, Levels, derivatives, levels
from emdex.features.filterbank import AMPLITUDE, ORIENTATIONS, PHASE, POWER, energies

_SIGMA = 0.9  # cells
_FAINT = 0.2  # a Gabor magnitude, in grey levels, that hardly shows

_ANGLES = np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS
_HARMONICS = np.array(
    [wave(n * _ANGLES) / 3 for n in (2, 4) for wave in (np.cos, np.sin)], np.float32
)


def features(pixels: NDArray[np.uint8], opaque: Mask | None) -> dict[str, Singles]:
    canvas = Canvas.of(pixels, opaque)
    half = halved(canvas.luma)
    pyramid = (canvas.luma, half, halved(half))
    by_level = [
        Derivatives(
            *canvas.smoothed(derivatives(plane, CELL >> n, len(Derivatives._fields)), _SIGMA)
        )
        for n, plane in enumerate(pyramid)
    ]
    tones = Levels(*canvas.smoothed(levels(canvas.luma, CELL), _SIGMA))
    return (
        _gabor_features(canvas)
        | _local_features(by_level, tones)
        | _colour_features(canvas, tones, by_level[1].gradient)
    )


def _gabor_features(canvas: Canvas) -> dict[str, Singles]:
    means = np.stack([canvas.smoothed(scale, _SIGMA) for scale in energies(canvas.luma)])
    magnitudes, power = means[:, :ORIENTATIONS], means[:, POWER]
    logs = np.log(magnitudes + _FAINT)
    level = logs.mean(axis=1)
    # einsum calls no BLAS, whose threads would make the result depend on the machine's load.
    x, y, cross_x, cross_y = np.einsum("ho,sorc->hsrc", _HARMONICS, logs)
    found = {}
    for n in range(3):
        found[f"tilt {n}"] = level[n] - level[n + 1]
        found[f"streaks {n}"] = np.log(
            (means[n, AMPLITUDE] + _FAINT) / (magnitudes[n].mean(axis=0) + _FAINT)
        )
        found[f"polarity {n}"] = means[n, PHASE] / (np.sqrt(power[n] * power[n + 1]) + _FAINT**2)
    found["alignment 0"], found["alignment 1"] = np.sqrt(x[:2] ** 2 + y[:2] ** 2)
    found["crossing 1"] = np.sqrt(cross_x[1] ** 2 + cross_y[1] ** 2)
    for axis, direction, grid in (("x", x, cross_x), ("y", y, cross_y)):
        found[f"direction 0 {axis}"] = direction[0]
        found[f"direction 1 {axis}"] = direction[1]
        found[f"direction 2 {axis}"] = (direction[2] + direction[3]) / 2
        found[f"grid 0 {axis}"] = (grid[0] + grid[1]) / 2
        found[f"grid 2 {axis}"] = grid[2]
    return found


def _local_features(by_level: list[Derivatives], tones: Levels) -> dict[str, Singles]:
    fine, middle, coarse = by_level
    deviation = np.sqrt(np.maximum(tones.square - tones.mean**2, 0) + 4)
    found = {
        "contrast 1": np.log(middle.gradient + 1),
        "contrast 2": np.log((coarse.gradient + 1) / (tones.mean + 10)),
        "deviation": deviation,
        "skew": ((tones.darkest + tones.lightest) / 2 - tones.mean) / deviation,
        "roundness": np.log((fine.laplacian_size + 1) / (fine.saddle + 1)),
        "bend 2": np.log((coarse.laplacian_size + 1) / (coarse.gradient + 1)),
        "spots 0": fine.blob / (fine.laplacian_size + 1),
        "spots 1": middle.blob / (middle.laplacian_size + 1),
        "extremity": coarse.extremity,
    }
    for n, each in enumerate(by_level):
        found[f"sparseness {n}"] = np.log((each.gradient + 0.5) / each.gradient_root**2)
    return found


def _colour_features(canvas: Canvas, tones: Levels, gradient: Singles) -> dict[str, Singles]:
    if canvas.colours is None:
        rgb, changes = np.stack([tones.mean] * 3), np.zeros((2, *gradient.shape), np.float32)
    else:
        red, green, blue = canvas.colours
        rgb = canvas.smoothed(pooled(canvas.colours, CELL // 2), _SIGMA)
        opponents = (red - green, (red + green) / 2 - blue)
        gradients = [derivatives(plane, CELL // 2, 1) for plane in opponents]
        changes = canvas.smoothed(np.concatenate(gradients), _SIGMA)
    lightness, a, b = lab(rgb)
    softening = (a * a + b * b + 25) ** -0.25
    return {
        "lightness": lightness,
        "shadows": tones.darkest,
        "a": a * softening,
        "b": b * softening,
        "motley": np.log1p(changes.sum(axis=0) / (gradient + 5)),
        "motley hue": np.log((changes[0] + 1.2) / (changes[1] + 1.2)),
    }
