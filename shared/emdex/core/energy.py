"""Means over each cell of a picture's Gabor responses."""

import numpy as np
from numpy.typing import NDArray

from emdex.core.cells import Singles, add_pairs
from emdex.core.filterbank import ORIENTATIONS, Spectrum
from emdex.core.jit import kernel

FREQUENCIES = (0.4, 0.2, 0.1, 0.05)

# After the magnitudes of each orientation come these planes, over the responses z of all of them.
POWER = ORIENTATIONS  # mean |z|^2
AMPLITUDE = POWER + 1  # its root, taken at each sample
PHASE = AMPLITUDE + 1  # mean Re(z conj(c)^2) / |c|, with c the response an octave lower


def energies(luma: Singles) -> Singles:
    """Scales, finest first, x statistics x rows x columns. `luma` fills whole cells."""
    spectrum = Spectrum.of(luma)
    shape = (len(FREQUENCIES), PHASE + 1, spectrum.rows // 2, spectrum.columns // 2)
    means = np.zeros(shape, np.float32)
    coarser = None
    for scale in reversed(range(len(FREQUENCIES))):
        responses = spectrum.responses(FREQUENCIES[scale])
        _gather(responses, responses if coarser is None else coarser, means[scale])
        coarser = responses
    return means


@kernel(error_model="numpy")
def _gather(fine: NDArray[np.complex64], coarse: NDArray[np.complex64], means: Singles) -> None:
    width = fine.shape[2]
    lines = np.empty((3, width), np.float32)
    size, power, phase = lines[0], lines[1], lines[2]
    quarter, share = np.float32(0.25), np.float32(1 / ORIENTATIONS)
    for y in range(fine.shape[1]):
        power[:] = 0
        phase[:] = 0
        for n in range(ORIENTATIONS):
            for x in range(width):
                z, c = fine[n, y, x], coarse[n, y, x]
                square = z.real * z.real + z.imag * z.imag
                size[x] = np.sqrt(square)
                power[x] += square
                real, imaginary = c.real * c.real, c.imag * c.imag
                doubled = z.real * (real - imaginary) + np.float32(2) * z.imag * c.real * c.imag
                phase[x] += doubled / np.sqrt(real + imaginary + np.float32(1e-6))
            add_pairs(size, means[n, y // 2], quarter)
        for x in range(width):
            size[x] = np.sqrt(power[x] * share)
        add_pairs(power, means[POWER, y // 2], quarter * share)
        add_pairs(size, means[AMPLITUDE, y // 2], quarter)
        add_pairs(phase, means[PHASE, y // 2], quarter * share)
