"""Means over each cell of a picture's Gabor responses."""

import numpy as np

from emdex.core.cells import Singles, add_pairs
from emdex.core.filterbank import FIRST_SAMPLE, ORIENTATIONS, Spectrum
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
        responses = spectrum.responses(FREQUENCIES[scale]).view(np.float32)
        _gather(responses, responses if coarser is None else coarser, means[scale])
        coarser = responses
    return means


@kernel(error_model="numpy")
def _gather(fine: Singles, coarse: Singles, means: Singles) -> None:
    """`fine` and `coarse` hold real and imaginary parts in turn."""
    width = 2 * means.shape[2]
    lines = np.empty((3, width), np.float32)
    size, power, phase = lines[0], lines[1], lines[2]
    quarter, share = np.float32(0.25), np.float32(1 / ORIENTATIONS)
    for y in range(2 * means.shape[1]):
        power[:] = 0
        phase[:] = 0
        for n in range(ORIENTATIONS):
            z = fine[n, FIRST_SAMPLE + y, 2 * FIRST_SAMPLE :]
            c = coarse[n, FIRST_SAMPLE + y, 2 * FIRST_SAMPLE :]
            for x in range(width):
                square = z[2 * x] * z[2 * x] + z[2 * x + 1] * z[2 * x + 1]
                size[x] = np.sqrt(square)
                power[x] += square
            for x in range(width):
                a, b = c[2 * x], c[2 * x + 1]
                doubled = z[2 * x] * (a * a - b * b) + z[2 * x + 1] * (a + a) * b
                phase[x] += doubled / np.sqrt(a * a + b * b + np.float32(1e-6))
            add_pairs(size, means[n, y // 2], quarter)
        for x in range(width):
            size[x] = np.sqrt(power[x] * share)
        add_pairs(power, means[POWER, y // 2], quarter * share)
        add_pairs(size, means[AMPLITUDE, y // 2], quarter)
        add_pairs(phase, means[PHASE, y // 2], quarter * share)
