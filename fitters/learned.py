"""Fit the file of `learned`: `python -m fitters.learned DATA FILE`. docs/learned.md has the method.

DATA holds the public sets `usptex`, `brodatz`, `corel1k` and `animals`. It takes about ten minutes
on one core. Another processor rounds differently and gives another file of the same kind, so the
file is shipped, and a new one is a new version of the method.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import linalg
from torch import nn

from emdex.emd.signature import Singles
from emdex.methods.learned import networks
from emdex.methods.learned.method import COLOUR, PATTERN, PIECES
from emdex.methods.learned.scene import joined
from fitters import learned_samples as samples
from fitters.learned_views import invented, photographed

Arrays = dict[str, Singles]

_WEIGHTS = {"surface": 6.0, "variant": 1.0, "crop": 1.0, "drawn": 0.5}  # of a texture, by its kind
_ROUNDS = 9
_DISCRIMINANTS, _HIDDEN = 256, 512
_SHRINKAGE = 0.3
_STEPS, _BATCH, _TEMPERATURE = 1000, 256, 0.1
_DAMPING = 1.0


def discriminants(views: samples.Patterns, weights: Singles, count: int = _DISCRIMINANTS) -> Arrays:
    """Fisher's directions: textures differ along them, and views of one texture do not."""
    centers = np.array([views.means[views.textures == t].mean(axis=0) for t in range(len(weights))])
    strays, spots = views.means - centers[views.textures], (views.spots - views.means)[::3]
    within = strays.T @ strays / len(strays) + 0.1 * spots.T @ spots / len(spots)
    within += np.diag(_SHRINKAGE * (within.diagonal() + within.diagonal().mean()) / 2)
    shares = weights / weights.sum()
    mean, root = shares @ centers, linalg.cholesky(within, lower=True)
    between = linalg.solve_triangular(root, (centers - mean).T * np.sqrt(shares), lower=True)
    axes = linalg.svd(between, full_matrices=False)[0][:, :count]
    matrix = linalg.solve_triangular(root, axes, lower=True, trans="T").T
    return {"discriminants.weight": matrix, "discriminants.bias": -matrix @ mean}


class _Head(nn.Module):
    """The twin, for training, of `Head.patterns`. It starts as the first discriminants."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.direct = nn.Linear(width, PATTERN)
        self.hidden, self.output = nn.Linear(width, _HIDDEN), nn.Linear(_HIDDEN, PATTERN)
        nn.init.eye_(self.direct.weight).data *= 0.2

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        hidden = nn.functional.dropout(self.hidden(x).relu(), 0.2, self.training)
        return nn.functional.normalize(self.direct(x) + self.output(hidden), dim=-1)


def head(views: samples.Patterns, weights: Singles, first: Arrays, steps: int = _STEPS) -> Arrays:
    """Contrastive training (InfoNCE): of a batch of views, each must pick its texture's other."""
    random = np.random.default_rng(0)
    torch.manual_seed(0)
    means, spots = (
        torch.from_numpy(rows @ first["discriminants.weight"].T + first["discriminants.bias"])
        for rows in (views.means, views.spots)
    )
    layers, batch = _Head(means.shape[1]), min(_BATCH, len(weights))
    optimiser = torch.optim.AdamW(layers.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, total_steps=steps)
    order, counts = views.textures.argsort(kind="stable"), np.bincount(views.textures)
    starts, right = counts.cumsum() - counts, torch.arange(batch)
    for _ in range(steps):
        chosen = np.tile(random.choice(len(weights), batch, False, weights / weights.sum()), (2, 1))
        rows = order[starts[chosen] + random.integers(counts[chosen])]
        one, other = layers(torch.where(torch.rand(2, batch, 1) < 0.3, spots[rows], means[rows]))
        scores = one @ other.T / _TEMPERATURE
        loss = sum(nn.functional.cross_entropy(each, right) for each in (scores, scores.T))
        optimiser.zero_grad()
        torch.autograd.backward(torch.as_tensor(loss))
        optimiser.step()
        schedule.step()
    return {name: values.numpy() for name, values in layers.state_dict().items()}


def scene(tokens: Singles, damping: float = _DAMPING) -> Singles:
    """Damps what another photograph changes, and gathers what colour changes in the last axes.

    Each group of axes is then mixed at random, so that L1 distances follow Euclidean ones.
    """
    gists = np.array([[joined(pair) for pair in texture] for texture in tokens], float)
    width, random = gists.shape[2], np.random.default_rng(0)
    strays = (gists[:, :3] - gists[:, :3].mean(axis=1, keepdims=True)).reshape(-1, width)
    energies, axes = linalg.eigh(strays.T @ strays)
    damped = axes / np.sqrt(1 + damping * energies / energies.mean())
    tints = linalg.svd((gists[:, 0] - gists[:, 3]) @ damped)[2].T

    def mixed(group: NDArray[np.float64], count: int) -> NDArray[np.float64]:
        turn = linalg.qr(random.normal(size=(group.shape[1],) * 2))[0]
        return np.asarray(damped @ group @ turn[:, : PIECES * count]).reshape(width, PIECES, count)

    colour, pattern = np.split(tints, [PIECES * COLOUR], axis=1)
    return (
        np.dstack([mixed(pattern, PATTERN), mixed(colour, COLOUR)]).reshape(width, -1).astype("f")
    )


def fit(views: samples.Patterns, kinds: list[str], tokens: Singles) -> Arrays:
    weights = np.array([_WEIGHTS[kind] for kind in kinds], np.float32)
    first = discriminants(views, weights)
    return first | head(views, weights, first) | {"scene": scene(tokens)}


def save(arrays: Arrays, file: Path) -> None:
    halves = {name: array.astype(np.float16) for name, array in arrays.items()}
    np.savez(file, allow_pickle=False, **halves)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("file", type=Path)
    arguments, random = parser.parse_args(), np.random.default_rng(0)
    real = list(photographed(arguments.data, random))
    textures = [texture.grey() for texture in real]
    textures += invented([texture for texture in textures if texture.kind == "surface"], random)
    kinds = [texture.kind for texture in textures]
    shown = np.repeat(np.arange(len(kinds)), [3 if kind == "surface" else 1 for kind in kinds])
    views = samples.patterns(networks.convnext(), textures, shown, _ROUNDS)
    some = [texture for n, texture in enumerate(real) if texture.kind == "surface" or n % 8 == 0]
    save(fit(views, kinds, samples.scenes(networks.dinov2(), some)), arguments.file)


if __name__ == "__main__":
    main()
