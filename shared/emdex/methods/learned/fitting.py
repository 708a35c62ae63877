"""Makes reduction.npz from synthetic textures: `python -m emdex.methods.learned.fitting`.

It takes a few minutes. Rounding can flip the sign of an eigenvector, which gives another matrix of
the same kind. So the file is shipped, not made on first use, and a new one is a new version.
"""

from dataclasses import asdict, dataclass, field

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import linalg, ndimage
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from emdex.emd.signature import Floats
from emdex.methods.learned.method import network
from emdex.methods.learned.reduction import (
    FILE,
    PATCH,
    PATTERN,
    PIECES,
    UNSTEADY,
    Reduction,
    Singles,
)
from emdex.methods.learned.synthetic import SIDE, Textures
from emdex.methods.learned.tokens import gist

_TEXTURES, _TURNED = 720, 480
_ANGLES = 8  # over half a turn; crops are upside down at random, so the other half is the same


@dataclass
class Samples:
    """What the network made of the textures: alone, in mosaics, badly photographed and turned."""

    means: list[Singles] = field(default_factory=list)  # of the tokens of one texture in one view
    textures: list[int] = field(default_factory=list)  # which texture each mean belongs to
    strays: list[Singles] = field(default_factory=list)  # some tokens, less their mean
    drifts: list[Singles] = field(default_factory=list)  # how far a poor photo moved a mean
    turned: list[list[Singles]] = field(default_factory=list)  # a texture's mean at each angle
    gists: list[Singles] = field(default_factory=list)

    def add(self, tokens: Singles, texture: int) -> None:
        self.means.append(tokens.mean(axis=0))
        self.textures.append(texture)
        self.strays.append(tokens[::3] - self.means[-1])


def sample(count: int = _TEXTURES) -> Samples:
    random, samples = np.random.default_rng(0), Samples()
    textures = [Textures(random).draw() for _ in range(count)]

    def crop(texture: int, side: int) -> Singles:
        y, x = random.integers(SIDE - side + 1, size=2)
        pixels = textures[texture][y : y + side, x : x + side]
        return np.rot90(pixels, 2 * int(random.integers(2))).astype(np.float32)

    def tokens(grey: Singles) -> Singles:
        patterns, last = network().run(grey, to_the_end=True)
        samples.gists.append(gist(last))
        return patterns

    for texture, pixels in enumerate(textures):
        swatch = crop(texture, 9 * PATCH)
        samples.add(np.concatenate(list(tokens(swatch))), texture)
        samples.drifts.append(_mean(_photographed(swatch, random)) - samples.means[-1])
        if texture < _TURNED:
            angles = (180 * (step / _ANGLES + random.integers(2)) for step in range(_ANGLES))
            samples.turned.append([_mean(_turned(pixels, float(angle))) for angle in angles])

    for trio in np.concatenate([random.permutation(count) for _ in range(3)]).reshape(-1, 3):
        patches = int(random.choice([12, 16, 20]))
        side = patches * PATCH
        sites = KDTree(random.uniform(0, side, (6, 2)))
        layout = sites.query(np.indices((side, side)).T)[1] % 3
        mosaic = tokens(np.choose(layout, [crop(texture, side) for texture in trio]))
        for slot, texture in enumerate(trio):
            own = (layout == slot).reshape(patches, PATCH, patches, PATCH).mean(axis=(1, 3)) > 0.7
            if own.sum() >= 8:
                samples.add(mosaic[own], texture)
    return samples


def _mean(grey: Singles) -> Singles:
    return np.asarray(network().run(grey)[0].mean(axis=(0, 1)))


def _photographed(grey: Singles, random: np.random.Generator) -> Singles:
    soft = ndimage.gaussian_filter(grey, random.uniform(0.3, 1.4)) * random.uniform(0.6, 1.15)
    noisy = soft + random.normal(size=grey.shape) * random.uniform(0, 2)
    return np.asarray(noisy.clip(0, 255), np.float32)


def _turned(pixels: NDArray[np.uint8], degrees: float) -> Singles:
    image = Image.fromarray(pixels.astype(np.float32)).rotate(degrees, Image.Resampling.BICUBIC)
    return np.asarray(image.crop((SIDE // 3, SIDE // 3, 2 * SIDE // 3, 2 * SIDE // 3)))


def fit(samples: Samples) -> Reduction:
    pattern = _discriminants(samples)
    # A change of axes gathers most of what a poor photo does into the first few.
    drifting = linalg.svd(np.array(samples.drifts) @ pattern)[2][:UNSTEADY]
    pattern = pattern @ linalg.qr(np.hstack([drifting.T, np.eye(PATTERN)]))[0]
    pattern /= np.median(pdist(np.array(samples.means) @ pattern, "cityblock"))

    turned = np.array(samples.turned) @ pattern
    origin = turned.mean(axis=(0, 1))
    before, *afters = (
        np.roll(turned - origin, -steps, axis=1).reshape(-1, PATTERN) for steps in range(_ANGLES)
    )
    turns = np.array([linalg.lstsq(before, after)[0] for after in afters])
    arrays = (pattern, origin, turns, _scene(np.array(samples.gists, float)))
    return Reduction(*(array.astype(np.float32) for array in arrays))


def _discriminants(samples: Samples) -> Floats:
    """Fisher's directions: textures differ along them, and views of one texture do not."""
    means, textures = np.array(samples.means, float), np.array(samples.textures)
    centers = np.array([means[textures == t].mean(axis=0) for t in range(textures.max() + 1)])
    # Turned textures count too, so that a turn stays within the directions that are kept.
    between = np.cov(centers.T) + np.cov(np.concatenate(samples.turned).T)
    views, strays = means - centers[textures], np.concatenate(samples.strays)
    within = views.T @ views / (len(views) - len(centers)) + 0.1 * strays.T @ strays / len(strays)
    within += 0.3 * within.diagonal().mean() * np.eye(len(within))
    return np.asarray(linalg.eigh(between, within)[1][:, ::-1][:, :PATTERN])


def _scene(gists: Floats) -> Floats:
    """Damps what plain textures have in common, then spreads the rest evenly over the axes."""
    gists /= np.linalg.norm(gists, axis=1, keepdims=True)
    energies, axes = linalg.eigh(gists.T @ gists)
    mixing = linalg.qr(np.random.default_rng(0).normal(size=axes.shape))[0][:, : PIECES * PATTERN]
    return np.asarray(axes / np.sqrt(1 + energies / (0.15 * energies.mean())) @ mixing)


if __name__ == "__main__":
    np.savez(FILE, **{name: a.astype(np.float16) for name, a in asdict(fit(sample())).items()})
