"""Gabor responses on a coarse grid, by folding one spectrum.

Keeping every s-th sample of a response is the same as adding up the s x s tiles of its
spectrum. So each filter is applied only where it is not zero, and inverted at 1 / s^2 of the size.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from emdex.emd.jit import kernel
from emdex.features.cells import Singles, add_pairs

ORIENTATIONS = 6
STRIDE = 4  # responses are taken at the pixels STRIDE / 2 + STRIDE * i
_MARGIN = 32  # reflected pixels on each side: two standard deviations of the widest filter
FIRST_SAMPLE = _MARGIN // STRIDE

# Manjunath and Ma's widths along and across the wave, as shares of its frequency: neighbours
# an octave or 30 degrees apart touch at half their peak.
RADIAL_WIDTH, ANGULAR_WIDTH = 0.283, 0.2145


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The real transform of a picture with reflected borders, and how many samples cover it."""

    values: NDArray[np.complex64]
    rows: int
    columns: int

    @classmethod
    def of(cls, plane: NDArray[np.float32]) -> "Spectrum":
        before = _MARGIN - STRIDE // 2
        samples = [-(-side // STRIDE) for side in plane.shape]
        sizes = [STRIDE * scipy.fft.next_fast_len(n + 2 * _MARGIN // STRIDE, True) for n in samples]
        borders = [(before, size - before - n) for size, n in zip(sizes, plane.shape, strict=True)]
        padded = np.pad(plane, borders, mode="symmetric")
        padded -= plane[::STRIDE, ::STRIDE].mean()  # keeps rounding noise out of flat pictures
        return cls(scipy.fft.rfft2(padded), *samples)

    def responses(self, frequency: float) -> NDArray[np.complex64]:
        """ORIENTATIONS planes, for waves of `frequency` cycles a pixel.

        The picture's own rows x columns start at FIRST_SAMPLE each way.
        The first wave runs along x, and the next ones turn towards y. The peak gain is 1.
        """
        height, width = self.values.shape[0], 2 * (self.values.shape[1] - 1)
        folded = np.zeros((ORIENTATIONS, height // STRIDE, width // STRIDE), np.complex64)
        for n, tile in enumerate(folded):
            angle = math.pi * n / ORIENTATIONS
            _fold(self.values.view(np.float32), frequency, angle, tile.view(np.float32))
        inverse: NDArray[np.complex64] = scipy.fft.ifft2(folded, overwrite_x=True)
        return inverse


@kernel
def _fold(
    spectrum: NDArray[np.float32], frequency: float, angle: float, tile: NDArray[np.float32]
) -> None:
    """Add the filtered spectrum into `tile`. Both hold real and imaginary parts in turn.

    `spectrum` is the h x (w + 2) real transform of an h x w picture, and `tile` is h/4 x w/2. At a
    frequency that lies a along the wave and b across it, with f for `frequency`::

        q = ((a - f) / (RADIAL_WIDTH f))^2 / 2 + (b / (ANGULAR_WIDTH f))^2 / 2
        tile[y mod h/4, x mod w/4] += gain * spectrum[y, x] / 16, in complex numbers

    The gain is exp(-q) less its value at frequency zero, so brightness gives no response and the
    filter ends at the ellipse through the origin. Nothing is kept between picture sizes.
    """
    height, width = spectrum.shape[0], spectrum.shape[1] - 2
    tile_height, tile_width = tile.shape[0], tile.shape[1] // 2
    cos, sin = math.cos(angle), math.sin(angle)
    along = 0.5 / (RADIAL_WIDTH * frequency) ** 2
    across = 0.5 / (ANGULAR_WIDTH * frequency) ** 2
    edge = 0.5 / RADIAL_WIDTH**2
    floor = np.float32(math.exp(-edge))
    # q = uu (u - skew v)^2 + vv v^2, with u and v counted from the centre of the filter.
    uu = along * cos**2 + across * sin**2
    skew = (across - along) * cos * sin / uu
    vv = along * across / uu
    reach = math.sqrt(edge / vv)
    mirror = np.empty(2 * tile_width, np.float32)
    top = math.ceil((frequency * sin - reach) * height)
    for y in range(top, math.floor((frequency * sin + reach) * height) + 1):
        v = y / height - frequency * sin
        middle = (frequency * cos + skew * v) * width
        half = math.sqrt(max(edge - vv * v * v, 0.0) / uu) * width
        x, end = math.ceil(middle - half), math.floor(middle + half) + 1
        curve, base = np.float32(uu / width**2), np.float32(vv * v * v)
        while x < end:
            run = min(end - x, tile_width - x % tile_width)
            if x % width < width // 2:
                source = spectrum[y % height, 2 * (x % width) :]
            else:  # the half that a real transform leaves out mirrors the half that it keeps
                source = mirror
                kept = spectrum[-y % height, 2 * (width - x % width - run + 1) :]
                for i in range(run):
                    back = np.uintp(2 * (run - 1 - i))
                    mirror[2 * i], mirror[2 * i + 1] = kept[back], -kept[back + np.uintp(1)]
            target = tile[y % tile_height, 2 * (x % tile_width) :]
            start = np.float32(x - middle)
            for i in range(run):
                u = start + np.float32(i)
                gain = (_decay(curve * u * u + base) - floor) * np.float32(1 / STRIDE**2)
                target[2 * i] += gain * source[2 * i]
                target[2 * i + 1] += gain * source[2 * i + 1]
            x += run


@kernel
def _decay(q: np.float32) -> np.float32:
    """exp(-q) to 1e-5 for q in 0..7: the 16th power of five terms of the series of exp(-q / 16).

    A polynomial vectorises where exp does not.
    """
    t = q * np.float32(-1 / 16)
    e = np.float32(1 / 6) + t * np.float32(1 / 24)
    e = np.float32(1) + t * (np.float32(1) + t * (np.float32(0.5) + t * e))
    for _ in range(4):
        e *= e
    return e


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
    """Add one scale's statistics to `means`, which is (PHASE + 1) x rows x columns of cells.

    `fine` holds the responses z and `coarse` the responses c, each ORIENTATIONS x samples x twice
    the samples, as real and imaginary parts in turn. A cell is the mean of 2 x 2 samples: of |z| at
    each orientation, then of POWER, AMPLITUDE and PHASE as they are defined above.
    """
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
