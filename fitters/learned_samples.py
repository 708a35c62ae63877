"""What the two networks make of simulated photographs of known textures."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from emdex.emd.signature import Singles
from emdex.methods.learned.convnext import ConvNext
from emdex.methods.learned.dinov2 import Dinov2
from emdex.methods.learned.weights import CELL, PATCH
from fitters.learned_views import Texture, view

_ALONE, _TOGETHER = 7, 12  # cells along a picture of one texture, and of four
_SCENE = 9 * PATCH


@dataclass(frozen=True)
class Patterns:
    """A row for each view."""

    textures: NDArray[np.intp]
    means: Singles  # of the detectors, over the view's cells
    spots: Singles  # the same, around one of its cells


def patterns(
    network: ConvNext, textures: list[Texture], shown: NDArray[np.intp], rounds: int, seed: int = 0
) -> Patterns:
    """Each round views the `shown` textures: alone, or in fours to discount neighbours."""
    random, rows = np.random.default_rng(seed), []
    for n in range(rounds):
        order = random.permutation(shown)
        groups = order[:, None] if n % 3 == 0 else order[: len(order) // 4 * 4].reshape(-1, 4)
        for group in groups:
            found = _side_by_side(network, [textures[t] for t in group], random)
            rows += [(t, *pair) for t, pair in zip(group, found, strict=True)]
    return Patterns(*map(np.array, zip(*rows, strict=True)))


def _side_by_side(
    network: ConvNext, textures: list[Texture], random: np.random.Generator
) -> Iterator[Singles]:
    cells = _ALONE if len(textures) == 1 else _TOGETHER
    side = cells * CELL
    windows: list[tuple[slice, ...]] = [(slice(None), slice(None))]
    if len(textures) > 1:
        cuts = side // 2 + random.integers(-CELL, CELL + 1, 2)
        windows = list(product(*((slice(cut), slice(cut, None)) for cut in cuts)))
    canvas, owners = np.zeros((2, side, side), np.float32)
    for n, (texture, window) in enumerate(zip(textures, windows, strict=True)):
        canvas[window], owners[window] = view(texture, canvas[window].shape, random)[..., 0], n
    answers = network(canvas).reshape(cells * cells, -1)
    places = np.indices((cells, cells)).reshape(2, -1).T
    for n in range(len(textures)):
        own = (owners == n).reshape(cells, CELL, cells, CELL).mean(axis=(1, 3)).ravel() > 0.8
        near = own * np.exp(-np.square(places - random.choice(places[own])).sum(axis=1) / 4)
        yield np.array([own / own.sum(), near / near.sum()], np.float32) @ answers


def scenes(network: Dinov2, textures: list[Texture], seed: int = 0) -> Singles:
    """Textures x 4 x 2 x width: class and mean token of three views, and of the first in grey."""
    random, rows = np.random.default_rng(seed), []
    for texture in textures:
        views = [view(texture, (_SCENE, _SCENE), random) for _ in range(3)]
        views.append(views[0].mean(axis=2))
        lasts = (network.last(network.middle(pixels)) for pixels in views)
        rows.append([(last[0], last[1:].mean(axis=0)) for last in lasts])
    return np.array(rows)
