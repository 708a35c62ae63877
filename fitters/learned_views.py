"""The textures that `learned` is fitted on, and simulated photographs of them.

Of each public set, only every other class is used, so that the rest can be scored. No picture of
`materials`, `dubai` or `uhcs` is read.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from emdex.emd.signature import Singles
from fitters.learned_synthetic import Textures

Pixels = NDArray[np.uint8]

_ANIMALS = ("buffalo", "hyena", "rhino")  # which no query asks for
_BLENDS, _DRAWN = 500, 400


@dataclass(frozen=True)
class Texture:
    kind: str
    pictures: list[Pixels]  # of the one texture, grey or in colour

    def grey(self) -> "Texture":
        return Texture(
            self.kind, [np.asarray(Image.fromarray(p).convert("L")) for p in self.pictures]
        )


def photographed(data: Path, random: np.random.Generator) -> Iterator[Texture]:
    """Real surfaces, and the most even square of each of some photos."""
    for folder in sorted((data / "usptex").iterdir())[::2]:
        yield Texture("surface", [np.asarray(Image.open(p)) for p in sorted(folder.iterdir())])
    for n in range(1, 113, 2):
        page = Image.open(data / "brodatz" / f"D{n}.gif").convert("L")
        for factor in (1, 2):
            yield Texture("surface", [np.asarray(page.reduce(factor))])
    folders = sorted((data / "corel1k").iterdir())[::2]
    for folder in folders + [data / "animals" / "photos" / name for name in _ANIMALS]:
        for path in sorted(folder.iterdir()):
            photo = Image.open(path)
            photo.thumbnail((640, 640))
            yield Texture("crop", [_even_square(np.asarray(photo.convert("RGB")), random)])


def _even_square(photo: Pixels, random: np.random.Generator) -> Pixels:
    def square() -> Pixels:
        side = min(int(random.integers(96, 160)), *photo.shape[:2])
        y, x = (random.integers(extent - side + 1) for extent in photo.shape[:2])
        return photo[y : y + side, x : x + side].copy()

    def unevenness(pixels: Pixels) -> float:
        slopes = Image.fromarray(np.hypot(*np.gradient(pixels[..., 1].astype(np.float32))))
        levels = np.log(np.asarray(slopes.resize((3, 3), Image.Resampling.BOX)) + 0.5)
        return float(levels.std() - 0.1 * levels.mean())

    return min((square() for _ in range(12)), key=unevenness)


def invented(surfaces: list[Texture], random: np.random.Generator) -> Iterator[Texture]:
    """More grey textures than there are real ones: negatives, blends of two, and drawings."""
    for surface in surfaces:
        yield Texture("variant", [255 - pixels for pixels in surface.pictures])
    for _ in range(_BLENDS):
        pair = (surfaces[n].pictures[0] for n in random.choice(len(surfaces), 2, replace=False))
        one, other = (warped(pixels, (224, 224), 1.0, random) for pixels in pair)
        share = random.uniform(0.2, 0.8)
        blend = (share * one + (1 - share) * other, np.minimum(one, other), np.maximum(one, other))
        yield Texture("variant", [blend[random.integers(3)].astype(np.uint8)])
    for _ in range(_DRAWN):
        yield Texture("drawn", [Textures(random).draw()])


def warped(
    pixels: Pixels, shape: tuple[int, int], strength: float, random: np.random.Generator
) -> Singles:
    """A window at any angle, from nearer or further and aslant. Mirroring fills what is missing."""
    zoom, stretch = 2 ** (strength * random.uniform(-1, 1, 2) * (0.9, 0.4))
    size = np.rint(np.array(pixels.shape[1::-1]) * zoom).astype(int)
    zoomed = np.asarray(Image.fromarray(pixels).resize(tuple(size), Image.Resampling.LANCZOS))
    first, second = (
        np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        for angle in random.uniform(0, 2 * np.pi, 2)
    )
    matrix = first @ np.diag([stretch * random.choice([-1, 1]), 1 / stretch]) @ second
    middle = np.array(shape[::-1]) / 2
    reach = abs(matrix) @ middle + 2
    across, down = np.ceil(reach - size / 2).clip(0).astype(int)
    borders = [(down, down), (across, across), (0, 0)][: pixels.ndim]
    image = Image.fromarray(np.pad(zoomed, borders, "reflect"))
    origin = reach + random.random(2) * (image.size - 2 * reach) - matrix @ middle
    affine = np.column_stack([matrix, origin]).ravel().tolist()
    window = image.transform(shape[::-1], Image.Transform.AFFINE, affine, Image.Resampling.BICUBIC)
    return np.asarray(window, np.float32)


def view(texture: Texture, shape: tuple[int, int], random: np.random.Generator) -> Singles:
    """Another photograph: warped, softened or sharpened, lit from a side, exposed and tinted."""
    strength = random.uniform(0.2, 1)

    def factor(octaves: float, count: int = 1) -> Singles:
        return np.exp2(strength * random.uniform(-octaves, octaves, count), dtype=np.float32)

    pixels = texture.pictures[random.integers(len(texture.pictures))]
    levels = np.atleast_3d(warped(pixels, shape, strength, random)) / 255
    blur = strength * random.uniform(-1.2, 1.2)
    soft = ndimage.gaussian_filter(levels, blur if blur > 0 else 1, axes=(0, 1))
    levels = soft if blur > 0 else levels - blur * (levels - soft)
    for axis in (0, 1):
        levels = levels + 0.7 * strength * random.normal() * np.gradient(soft, axis=axis)
    mean = levels.mean(axis=(0, 1))
    levels = (mean + (levels - mean) * factor(0.6)).clip(0.004, 1) ** factor(0.4)
    for ramp in np.ix_(*(np.linspace(-1, 1, side, dtype=np.float32) for side in shape)):
        levels *= factor(0.35) ** ramp[..., None]
    levels *= 240 * factor(0.5) * factor(0.15, levels.shape[2])
    noise = random.standard_normal((*shape, 1), np.float32) * strength * random.uniform(0, 3)
    return np.asarray((levels + noise).clip(0, 255).round())
