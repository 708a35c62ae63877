"""The one copy of each network in a process. Nothing here needs the extra until it is called."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from emdex.emd.signature import Singles
from emdex.errors import MethodUnavailable
from emdex.methods.learned.weights import CONVNEXT, DINOV2, Model, verified_weights

if TYPE_CHECKING:
    from emdex.methods.learned.convnext import ConvNext, Head
    from emdex.methods.learned.dinov2 import Dinov2


_loading = threading.Lock()


@cache
def fitted(name: str) -> dict[str, Singles]:
    """The arrays of a fitted file in this package. A released one never changes."""
    with np.load(Path(__file__).with_name(name)) as arrays:
        return {key: arrays[key].astype(np.float32) for key in arrays.files}


def dinov2() -> Dinov2:
    return cast("Dinov2", _network("dinov2:Dinov2", DINOV2))


def convnext() -> ConvNext:
    return cast("ConvNext", _network("convnext:ConvNext", CONVNEXT))


def head(file: str) -> Head:
    return cast("Head", _network("convnext:Head", file))


def _network(name: str, weights: Model | str) -> object:
    with _loading:
        return _built(name, weights)


@cache
def _built(name: str, weights: Model | str) -> object:
    try:
        build: Callable[[Any], object] = resolve_name(f"{__package__}.{name}")
        read = import_module("safetensors.numpy").load_file
        import_module("huggingface_hub")
    except ImportError as error:
        raise MethodUnavailable(
            f'the learned method needs its extra ({error}): run pip install ".[learned]"'
        ) from error
    return build(fitted(weights) if isinstance(weights, str) else read(verified_weights(weights)))
