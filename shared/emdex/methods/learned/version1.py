"""`learned` as release 0.1.0 made it, so that its collections answer until they are rebuilt.

DINOv2 gives the patterns as well as the scene, and sees the picture in grey. The fitted file holds
`pattern` and `scene`, which project tokens, and `turns`, which turn patterns around `origin`.
"""

import math
from itertools import pairwise, product

import numpy as np
from PIL import Image

from emdex.emd.signature import Floats, Mask, Signature, Singles
from emdex.features.colour import lab
from emdex.images.picture import Picture
from emdex.methods.clustered import FeatureMap
from emdex.methods.learned import scene
from emdex.methods.learned.base import RegionsAndScene
from emdex.methods.learned.networks import dinov2, fitted
from emdex.methods.learned.weights import DINOV2, PATCH

_FILE = "version1.npz"
_PATTERN, _PIECES = 44, 8
_COLOUR = slice(_PATTERN + 1, None)
_UNSTEADY = 3  # the first dimensions of a pattern, which blur and exposure move most
_TILE = 512  # patches in one pass, at most: attention grows with their square
_LAB = np.array([0.001, 0.003, 0.003], np.float32)


class Learned1(RegionsAndScene):
    version = 1
    recipe = {"model": DINOV2.name, "revision": DINOV2.revision}
    dimensions = _PATTERN + 4
    mark = _PATTERN
    length = 0.4
    grid = 1 / 4096
    most_clusters = 16
    split_gain = 0.001

    def __init__(self, model: str = DINOV2.name, revision: str = DINOV2.revision) -> None:
        self._require(model=model, revision=revision)

    def load(self) -> None:
        dinov2()

    def feature_map(self, picture: Picture) -> FeatureMap:
        return _feature_map(picture, _patterns(_grey(picture), picture.opaque)[0])

    def regions_and_scene(self, picture: Picture, mask: Mask | None) -> tuple[Signature, Floats]:
        grey = _grey(picture)
        patterns, middle = _patterns(grey, mask)
        regions = self.summarise(_feature_map(picture, patterns), picture, mask)
        window = grey[scene.surroundings(mask)]
        if middle and window.shape == grey.shape and patterns[..., 0].size >= scene.FEWEST:
            gist = scene.joined(dinov2().last(middle))
        else:
            gist = scene.gist(window)
        # Unlike a matrix product, einsum never uses threads.
        pieces = np.einsum("i,ij->j", gist, fitted(_FILE)["scene"]).reshape(_PIECES, _PATTERN)
        pieces *= 0.75 * self.length * _PIECES / abs(pieces).sum()
        colour = 0.1 * (regions.centers[:, _COLOUR] * regions.weights[:, None]).sum(axis=0)
        return regions, np.hstack([pieces, np.tile(colour, (_PIECES, 1))])

    def emphasis(self, colour: float = 1.0, any_camera: bool = False) -> Floats:
        weights = np.ones(self.dimensions)
        if any_camera:
            weights[:_UNSTEADY], weights[_COLOUR] = 0, (0.0, 0.3, 0.3)
        weights[_COLOUR] *= colour
        return weights

    def turned(self, signature: Signature) -> tuple[Signature, ...]:
        """Turning a picture moves its patterns almost linearly, so the model need not run."""
        origin, maps = fitted(_FILE)["origin"], fitted(_FILE)["turns"]
        turning = self.region_clusters(signature.centers)
        patterns = signature.centers[turning, :_PATTERN] - origin
        turns = np.repeat(signature.centers[None], len(maps), axis=0)
        turns[:, turning, :_PATTERN] = origin + np.einsum("ni,aij->anj", patterns, maps)
        return (signature, *(self.moved(signature, centers) for centers in turns))


def _grey(picture: Picture) -> Singles:
    grey = np.asarray(Image.fromarray(picture.pixels).convert("L"))
    if picture.opaque is not None:
        grey = np.where(picture.opaque, grey, np.uint8(grey[picture.opaque].mean()))
    return grey.astype(np.float32)


def _patterns(grey: Singles, mask: Mask | None) -> tuple[Singles, list[Singles]]:
    """The patterns of the tiles that `mask` touches, and the tokens if there is only one tile."""
    rows, columns = scene.grid(grey, PATCH)
    high, wide = grey.shape[0] / rows, grey.shape[1] / columns
    whole = scene.resized(grey, rows * PATCH, columns * PATCH)
    alone = rows * columns <= _TILE
    side = _TILE if alone and rows * columns >= scene.FEWEST else math.isqrt(_TILE)
    patterns, middle = np.zeros((rows, columns, _PATTERN), np.float32), []
    for (top, bottom), (left, right) in product(_spans(rows, side), _spans(columns, side)):
        pixels = np.s_[
            int(top * high) : int(bottom * high) + 1, int(left * wide) : int(right * wide) + 1
        ]
        if mask is None or mask[pixels].any():
            middle = dinov2().middle(
                whole[top * PATCH : bottom * PATCH, left * PATCH : right * PATCH]
            )
            tokens = np.stack(middle, axis=1)[1:]
            tokens -= tokens.mean(axis=2, keepdims=True)
            tokens /= np.sqrt((tokens.var(axis=2, keepdims=True) + 1e-5) * tokens.shape[2])
            tile = tokens.reshape(bottom - top, right - left, -1)
            patterns[top:bottom, left:right] = np.einsum(
                "rci,ij->rcj", tile, fitted(_FILE)["pattern"]
            )
    return patterns, middle if alone else []


def _spans(patches: int, most: int) -> list[tuple[int, int]]:
    count = -(-patches // most)
    return list(pairwise(patches * n // count for n in range(count + 1)))


def _feature_map(picture: Picture, patterns: Singles) -> FeatureMap:
    image, (rows, columns) = Image.fromarray(picture.pixels).convert("RGB"), patterns.shape[:2]
    if picture.opaque is not None:
        image.putalpha(Image.fromarray(picture.opaque))  # resizing then leaves hidden pixels out
    means = np.asarray(image.resize((columns, rows), Image.Resampling.BOX), "f")
    colours = np.moveaxis(lab(np.moveaxis(means[..., :3], 2, 0)), 0, 2) * _LAB
    values = np.dstack([patterns, np.zeros((rows, columns), np.float32), colours])
    return FeatureMap(values, (image.height / rows, image.width / columns))
