"""Clusters of DINOv2's patch tokens, beside a few that say what the whole picture shows.

A centre is a pattern, a mark and a colour. `region_share` of the weight lies on clusters of
regions. The rest lies on the scene: one long vector, cut into pieces of a pattern's length. The
mark keeps each piece apart from the others and from the regions. Queries and images divide their
weight alike, so a fraction of a query still needs that fraction of an image.
"""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from emdex.emd.signature import Floats, Mask, Signature, rounded
from emdex.errors import InvalidRequest, MethodUnavailable
from emdex.features.colour import lab
from emdex.images.picture import Picture
from emdex.methods.base import Parameters, shown
from emdex.methods.clustered import ClusteredMethod, FeatureMap
from emdex.methods.learned.reduction import PATTERN, PIECES, UNSTEADY, Singles, reduction
from emdex.methods.learned.tokens import Tokens
from emdex.methods.learned.weights import MODEL, REVISION, verified_weights

if TYPE_CHECKING:
    from emdex.methods.learned.network import Network

_MARK, _COLOUR = PATTERN, slice(PATTERN + 1, None)
_D = 0.4
_MARKS = (8 + np.arange(PIECES)) * _D  # of the pieces; a region's is 0
_SCENE_LENGTH = 0.75 * _D  # of a piece, in L1: the ground distance then tells most scenes apart
_SCENE_COLOUR = 0.1
_LAB = np.array([0.001, 0.003, 0.003], np.float32)
_ANY_CAMERA_LAB = (0.0, 0.3, 0.3)

_loading = threading.Lock()


@cache
def _load() -> Network:
    try:
        from emdex.methods.learned.network import Network
    except ImportError as error:
        raise MethodUnavailable(
            f'the learned method needs its extra ({error}): run pip install ".[learned]"'
        ) from error
    return Network(verified_weights())


def network() -> Network:
    """The one copy of the model in this process."""
    with _loading:
        return _load()


class Learned(ClusteredMethod):
    name = "learned"
    version = 1
    dimensions = PATTERN + 4
    grid = 1 / 4096
    tolerance = 0.68
    most_clusters = 16
    split_gain = 0.001
    region_share = 0.5

    def __init__(self, model: str = MODEL, revision: str = REVISION) -> None:
        if (model, revision) != (MODEL, REVISION):
            raise InvalidRequest(
                f"learned works only with revision {REVISION} of {MODEL}, "
                f"not with revision {revision} of {model}"
            )

    @property
    def parameters(self) -> Parameters:
        return {"model": MODEL, "revision": REVISION}

    def load(self) -> None:
        network()

    def feature_map(self, picture: Picture) -> FeatureMap:
        return _feature_map(Tokens(network(), picture), picture, picture.opaque)

    def describe(self, picture: Picture, region: Mask | None = None) -> Signature:
        mask = shown(picture, region)
        tokens = Tokens(network(), picture)
        regions = self.summarise(_feature_map(tokens, picture, mask), picture, mask)
        scene = np.zeros((PIECES, self.dimensions))
        scene[:, :PATTERN] = _pieces(tokens.gist(mask))
        scene[:, _MARK] = _MARKS
        colours = regions.centers[:, _COLOUR] * regions.weights[:, None]
        scene[:, _COLOUR] = _SCENE_COLOUR * colours.sum(axis=0)
        shares = np.full(PIECES, (1 - self.region_share) / PIECES)
        weights = np.append(self.region_share * regions.weights, shares)
        return rounded(np.vstack([regions.centers, scene]), weights, self.grid)

    def regions(self, signature: Signature) -> Signature:
        kept = self.region_clusters(signature.centers)
        return Signature(signature.centers[kept], signature.weights[kept] / self.region_share)

    def region_clusters(self, centers: NDArray[Any], step: float = 1) -> Mask:
        return np.asarray(centers[:, _MARK] * step < _MARKS[0] / 2)

    def scale(self, sums: Sequence[int], images: int) -> float:
        return _D

    def emphasis(self, colour: float = 1.0, any_camera: bool = False) -> Floats:
        weights = np.ones(self.dimensions)
        if any_camera:
            weights[:UNSTEADY], weights[_COLOUR] = 0, _ANY_CAMERA_LAB
        weights[_COLOUR] *= colour
        return weights

    def turned(self, signature: Signature) -> tuple[Signature, ...]:
        """Turning a picture moves its patterns almost linearly, so the model need not run."""
        fitted, turning = reduction(), self.region_clusters(signature.centers)
        patterns = signature.centers[turning, :PATTERN] - fitted.origin
        turns = np.repeat(signature.centers[None], len(fitted.turns), axis=0)
        turns[:, turning, :PATTERN] = fitted.origin + np.einsum(
            "ni,aij->anj", patterns, fitted.turns
        )
        return (signature, *(self.moved(signature, centers) for centers in turns))


def _feature_map(tokens: Tokens, picture: Picture, mask: Mask | None) -> FeatureMap:
    image = Image.fromarray(picture.pixels).convert("RGB")
    if picture.opaque is not None:
        image.putalpha(Image.fromarray(picture.opaque))  # resizing then leaves hidden pixels out
    means = np.asarray(image.resize((tokens.columns, tokens.rows), Image.Resampling.BOX), "f")
    values = np.zeros((tokens.rows, tokens.columns, Learned.dimensions), np.float32)
    values[..., :PATTERN] = tokens.patterns(mask)
    values[..., _COLOUR] = np.moveaxis(lab(np.moveaxis(means[..., :3], 2, 0)), 0, 2) * _LAB
    return FeatureMap(values, (image.height / tokens.rows, image.width / tokens.columns))


def _pieces(gist: Singles) -> Singles:
    # Unlike a matrix product, einsum never uses threads.
    vector: Singles = np.einsum("i,ij->j", gist, reduction().scene)
    return vector.reshape(PIECES, PATTERN) * np.float32(PIECES * _SCENE_LENGTH / abs(vector).sum())
