"""The matrices that turn tokens into centres. `fitting` makes them; a change is a new version."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Singles = NDArray[np.float32]

FILE = Path(__file__).with_name("reduction.npz")
PATCH = 14
PATTERN = 44  # dimensions of a token's pattern, and of each piece of a scene
UNSTEADY = 3  # the first dimensions of a pattern, which blur and exposure move most
PIECES = 8


@dataclass(frozen=True, eq=False)
class Reduction:
    pattern: Singles  # middle tokens x PATTERN; unrelated textures end up 1 apart, in L1
    origin: Singles  # the mean pattern, which turns go around
    turns: Singles  # angles x PATTERN x PATTERN: what turning a picture does to its patterns
    scene: Singles  # last tokens x (PIECES * PATTERN)


@cache
def reduction() -> Reduction:
    with np.load(FILE) as arrays:
        return Reduction(**{name: arrays[name].astype(np.float32) for name in arrays.files})
