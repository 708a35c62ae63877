"""Local statistics of a picture's Gabor responses, one vector a cell."""

import numpy as np
from numpy.typing import NDArray

from emdex.core.cells import Singles, block_means, filled, luma, smoothed
from emdex.core.colour import as_rgb, lab
from emdex.core.filterbank import STRIDE, Spectrum
from emdex.core.signature import Mask

CELL = 2 * STRIDE
FREQUENCIES = (0.4, 0.2, 0.1, 0.05)


def _prepared(pixels: NDArray[np.uint8], opaque: Mask | None) -> tuple[Singles, Singles]:
    plane = luma(pixels)
    if opaque is None:
        return plane, np.ones([-(-side // CELL) for side in plane.shape], np.float32)
    trust = block_means(opaque[..., None].astype(np.float32), CELL)[..., 0] ** 4 + 1e-6
    return filled(plane[..., None], opaque)[..., 0], trust


def gabor_magnitudes(pixels: NDArray[np.uint8], opaque: Mask | None) -> Singles:
    plane, trust = _prepared(pixels, opaque)
    spectrum = Spectrum.of(plane)
    planes = np.concatenate([np.abs(spectrum.responses(f)) for f in FREQUENCIES])
    return smoothed(block_means(np.ascontiguousarray(planes.transpose(1, 2, 0)), 2), trust, 0.7)


def texture_vectors(pixels: NDArray[np.uint8], opaque: Mask | None) -> Singles:
    plane, trust = _prepared(pixels, opaque)
    spectrum = Spectrum.of(plane)
    z = np.stack([spectrum.responses(f) for f in FREQUENCIES])
    m, d = np.abs(z), z[:3].real.sum(axis=1)
    planes = np.concatenate([*m, (m * m).mean(axis=1), d * abs(d), d * d, abs(d), d > 0])
    s = smoothed(block_means(np.ascontiguousarray(planes.transpose(1, 2, 0)), 2), trust, 0.7)
    logs = np.log(s[..., :24] + 0.1)
    mean = logs.mean(axis=-1, keepdims=True)
    scales = s[..., :24].reshape(*s.shape[:2], 4, 6).mean(axis=-1)
    colour = smoothed(lab(block_means(np.ascontiguousarray(as_rgb(pixels)), CELL)), trust, 0.7)
    parts = [
        logs - mean,
        4 * mean,
        15 * np.log((np.sqrt(s[..., 24:28]) + 0.1) / (scales + 0.1)),
        3.5 * s[..., 28:31] / (s[..., 31:34] + 0.1),
        14 * (s[..., 34:37] + 0.3) / (np.sqrt(s[..., 31:34]) + 0.3),
        14 * s[..., 37:40],
        colour * np.array([0.06, 0.1, 0.1], np.float32),
    ]
    return np.concatenate(parts, axis=-1)
