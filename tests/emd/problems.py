"""Random searches with every awkward case in them, and their answers by POT and plain NumPy."""

from dataclasses import dataclass, replace

import numpy as np
from hypothesis import strategies as st

import emdex
from emdex.emd.classifier import Classifier
from emdex.emd.reference import flow
from emdex.emd.signature import Signature, SignatureTable, rounded
from emdex.emd.terms import EmdTerm, PartVersions, TaughtPart, VectorTerm

randoms = st.integers(0, 2**32).map(np.random.default_rng)


@dataclass
class Space:
    """Makes the signatures of one made-up method."""

    random: np.random.Generator
    dimensions: int
    grid: float | None
    most: int
    spread: np.ndarray
    textures: np.ndarray
    noise: float

    @classmethod
    def draw(cls, random, most=None):
        dimensions = int(random.choice([1, 2, 7, 24, 41, 64, 65, 200]))
        spread = random.choice([0, 0.02, 1, 1, 1, 8], dimensions)
        textures = random.normal(size=(random.choice([1, 3, 40]), dimensions)) * spread
        grid = [1 / 512, 1 / 512, 0.1, None][random.integers(4)]
        most = most or int(random.choice([1, 3, 8, 8, 20, 33]))
        return cls(random, dimensions, grid, most, spread, textures, random.choice([0, 0.05, 0.5]))

    def _clusters(self):
        count = self.random.integers(1, self.most + 1)
        centers = self.random.choice(self.textures, count)
        centers = centers + self.noise * self.spread * self.random.normal(size=centers.shape)
        weights = self.random.random(count) ** self.random.choice([0, 1, 12])
        return centers, weights / weights.sum()

    def stored(self):
        return rounded(*self._clusters(), self.grid)

    def table(self, count):
        signatures = [self.stored() for _ in range(count)]
        if count and self.random.random() < 0.3:  # copies
            signatures = [signatures[at] for at in self.random.integers(count // 4 + 1, size=count)]
        return SignatureTable.pack(signatures, self.dimensions, self.grid)

    def wanted(self):
        if self.random.random() < 0.4:
            return self.stored()
        centers, weights = self._clusters()
        if self.random.random() < 0.2:
            centers[0, 0] += self.random.choice([-30, 30, 1e9])
        if len(weights) > 1 and self.random.random() < 0.3:
            weights[weights.argmin()] = self.random.choice([0, 1e-18])
        return Signature(centers, weights / weights.sum())

    def emphasis(self):
        return self.random.choice(
            [[1.0], [1, 1, 1, 0], [1, 1, 1, 1, 20], [0.3, 1.7, 1e-4], [0.0]][
                self.random.choice(5, p=[0.4, 0.2, 0.2, 0.15, 0.05])
            ],
            self.dimensions,
        ).astype(float)

    def classifier(self):
        supports = np.vstack([self._clusters()[0] for _ in range(self.random.choice([1, 2, 20]))])
        coefficients = self.random.normal(size=len(supports)) * self.random.choice([0, 3, 300])
        gains = self.emphasis() / (self.spread.sum() + 0.01)
        return Classifier(supports, coefficients, gains, self.random.normal())

    def term(self, method="emd", weight=1.0, taught=0.0):
        """Each part is a material with the probability `taught`."""
        random = self.random
        shares = random.random(random.choice([1, 1, 2, 3])) + 0.05
        fractions = shares / shares.sum() * random.choice([0.02, 0.2, 0.9, 1, 1, 1 + 1e-12])
        parts = []
        for fraction in fractions:
            # A step of 0.1 is not a whole float, so the oracle might round to another code.
            if taught and self.grid != 0.1 and random.random() < taught:
                parts.append(TaughtPart(self.classifier(), float(fraction)))
                continue
            versions = [self.wanted() for _ in range(random.choice([1, 1, 3]))]
            if random.random() < 0.1:
                versions.append(versions[0])
            handicaps = tuple(random.choice([0, 0.05, 2], len(versions) * random.integers(2)))
            parts.append(PartVersions(tuple(versions), float(fraction), handicaps))
        scale = (self.spread.sum() + 0.01) * random.choice([0.02, 0.5, 1, 30])
        return EmdTerm(method, weight, tuple(parts), float(scale), self.emphasis())

    def plain_term(self):
        """One part in one version, without emphasis: what `emdex.emd` takes."""
        fraction = float(self.random.choice([0.02, 0.2, 0.9, 1]))
        parts = (PartVersions((self.wanted(),), fraction),)
        return replace(self.term(), parts=parts, emphasis=np.ones(self.dimensions))

    def vector_term(self, method, weight):
        metric = ["canberra", "cityblock"][self.random.integers(2)]
        return VectorTerm(method, weight, self.wanted().centers[0], metric, self.emphasis())


def plain_distance(term, signature):
    (part,) = term.parts
    return emdex.emd(part.versions[0], signature, term.scale, part.fraction)


def distance(term, signature):
    if isinstance(term, EmdTerm):
        return flow(term, signature)[0]
    gaps = np.abs(term.vector - signature.centers[0])
    if term.metric == "canberra":
        sizes = np.abs(term.vector) + np.abs(signature.centers[0])
        gaps = np.divide(gaps, sizes, out=np.zeros_like(gaps), where=sizes > 0)
    return gaps @ term.emphasis


def ground(term, wanted, signature, handicap=0):
    gaps = np.abs(wanted.centers[:, None] - signature.centers)
    return -np.expm1(-(gaps @ term.emphasis) / term.scale - handicap)
