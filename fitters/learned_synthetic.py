"""Random grey textures, which the reduction is fitted on. Searching never uses them."""

from importlib.resources import files

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import fft, ndimage
from scipy.spatial import KDTree

from emdex.emd.signature import Floats

SIDE = 336

# These ship inside scikit-image, so nothing is downloaded.
_SURFACES = ("brick", "grass", "gravel", "ihc")
_SCENES = ("astronaut", "camera", "chelsea", "coffee", "coins", "moon", "page", "text")
_FY, _FX = np.meshgrid(fft.fftfreq(SIDE), fft.fftfreq(SIDE), indexing="ij")
_RADIUS = np.hypot(_FX, _FY)


def _standard(values: Floats) -> Floats:
    return np.asarray((values - values.mean()) / (values.std() + 1e-9))


class Textures:
    """Draws patterns of six families, and varies their relief, tones and sharpness."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random

    def draw(self) -> NDArray[np.uint8]:
        random = self._random
        families = (self._waves, self._grain, self._photo, self._weave, self._cells, self._litter)
        pattern = _standard(families[random.integers(6)]())
        if random.random() < 0.3:
            slope = np.gradient(ndimage.gaussian_filter(pattern, 1), axis=int(random.integers(2)))
            pattern = _standard(pattern + random.uniform(2, 6) * slope)
        detail = _standard(families[random.choice([0, 1, 1, 2])]())
        pattern = _standard(pattern + random.uniform(0, 0.7) * detail)
        stepped = np.tanh(2 * (pattern - random.uniform(-1, 1)))
        tones = (pattern, pattern, abs(pattern), stepped, np.exp(0.6 * pattern.clip(-3, 3)))
        pattern = tones[random.integers(5)] * random.choice([-1, 1])
        pattern = _standard(ndimage.gaussian_filter(pattern, random.uniform(0.2, 0.9)))
        contrast = random.uniform(20, 85) * (1 + 0.1 * self._clouds(200))
        light = random.uniform(60, 190) + 8 * self._clouds(200)
        levels = random.normal(light + contrast * pattern, random.uniform(0, 5))
        return np.asarray(levels.clip(0, 255), np.uint8)

    def _between(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self._random.random())

    def _angle(self) -> float:
        return float(self._random.choice([0, np.pi / 2, self._random.uniform(0, np.pi)]))

    def _noise(self, spectrum: Floats) -> Floats:
        white = fft.fft2(self._random.normal(size=(SIDE, SIDE)))
        return _standard(fft.ifft2(spectrum * white).real)

    def _clouds(self, size: float) -> Floats:
        return self._noise(np.exp(-((_RADIUS * size) ** 2)))

    def _waves(self) -> Floats:
        """Noise in a ring of frequencies, or around one to three points on that ring."""
        frequency, count = self._between(0.02, 0.3), self._random.integers(4)
        width = frequency * self._between(0.05, 0.8) + 0.004
        if not count:
            return self._noise(np.exp(-(((_RADIUS - frequency) / width) ** 2)))
        peaks = frequency * np.exp(1j * (self._angle() + np.arange(count) * np.pi / count))
        gaps = abs((_FX + 1j * _FY)[..., None] - peaks)
        return self._noise(np.exp(-((gaps / width) ** 2)).sum(axis=-1))

    def _grain(self) -> Floats:
        turned = (_FX + 1j * _FY) * np.exp(1j * self._angle())
        radius = np.hypot(turned.real * self._between(1, 12), turned.imag)
        return self._noise((radius + self._between(0.005, 0.1)) ** -self._random.uniform(0.7, 2))

    def _photo(self) -> Floats:
        random = self._random
        name = random.choice(_SURFACES if random.random() < 0.7 else _SCENES)
        with (files("skimage.data") / f"{name}.png").open("rb") as file:
            photo = Image.open(file).convert("L")
        side = min(photo.size) * random.uniform(0.3, 1)
        x, y = (random.uniform(0, extent - side) for extent in photo.size)
        crop = photo.resize((SIDE, SIDE), Image.Resampling.LANCZOS, (x, y, x + side, y + side))
        return np.rot90(np.asarray(crop, float), int(random.integers(4)))

    def _weave(self) -> Floats:
        random = self._random
        sag = random.uniform(0, 2) * np.array([self._clouds(60), self._clouds(60)])
        pitches = self._between(4, 40) * np.array([1, self._between(0.5, 2)])
        places = (np.indices((SIDE, SIDE)) + sag) / pitches[:, None, None]
        threads = np.floor(places).astype(int)
        shades = random.normal(1, random.uniform(0, 0.4), 256)[threads % 256]
        warp, weft = shades * abs(np.sin(np.pi * places)) ** self._between(0.3, 4)
        weft *= random.uniform(0.3, 1)
        on_top = threads.sum(axis=0) % random.integers(2, 5) == 0
        return np.asarray(np.where(on_top if random.random() < 0.6 else warp > weft, warp, weft))

    def _cells(self) -> Floats:
        """Walls between the points of a shaken lattice, or spots on them."""
        random, pitch = self._random, self._between(7, 50)
        sites = np.argwhere(np.ones((int(SIDE / pitch) + 2,) * 2)).astype(float)
        sites[:, 1] += sites[:, 0] % 2 * random.choice([0, 0.5])
        pixels = np.indices((SIDE, SIDE)).T * np.array([1, random.uniform(0.5, 1)]) / pitch
        gaps, nearest = KDTree(random.normal(sites, self._between(0.03, 0.6))).query(pixels, 2)
        walls = (gaps[..., 1] - gaps[..., 0]) / self._between(0.05, 0.6)
        spots = (random.uniform(0.2, 0.5) - gaps[..., 0]) * self._between(3, 20)
        shades = random.normal(1, random.uniform(0, 0.6), len(sites))[nearest[..., 0]]
        return np.asarray(np.tanh(walls if random.random() < 0.5 else spots) * shades)

    def _litter(self) -> Floats:
        """Fibres or pebbles, dropped on one another."""
        random, size = self._random, self._between(5, 45)
        canvas = Image.new("L", (2 * SIDE, 2 * SIDE))
        pen = ImageDraw.Draw(canvas)
        fibres, width = random.random() < 0.5, int(self._between(1, 10))
        heading, disorder = self._angle(), self._between(0.05, 3)
        outline = (None, 0, 255)[random.integers(3)]
        for _ in range(min(6000, int(self._between(0.4, 6) * (SIDE / size) ** 2))):
            x, y = random.uniform(0, 2 * SIDE, 2)
            reach, shade = size * self._between(0.5, 1.5), int(random.integers(40, 256))
            if fibres:
                step = 5 * reach * np.exp(1j * random.normal(heading, disorder))
                pen.line((x, y, x + step.real, y + step.imag), shade, width)
            else:
                top = y - reach * self._between(0.5, 1)
                pen.ellipse((x - reach, top, x + reach, y + reach), shade, outline, 2)
        return np.asarray(canvas.reduce(2), float)
