"""Where in a picture a material lies: its classifier on every cell."""

import io
import zlib

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from emdex.emd.classifier import Classifier
from emdex.emd.signature import Singles
from emdex.images.picture import Picture
from emdex.images.region import region
from emdex.methods.clustered import FeatureMap
from emdex.schema.materials import MaskReply
from emdex.schema.search import Box

_SMOOTHING = 1.5  # cells


def cell_scores(classifier: Classifier, feature_map: FeatureMap) -> Singles:
    """The smoothed log odds of each cell."""
    from scipy.ndimage import gaussian_filter

    values = feature_map.values
    scores = classifier.scores(values.reshape(-1, values.shape[2])).reshape(values.shape[:2])
    smooth: Singles = gaussian_filter(scores, _SMOOTHING, mode="nearest")
    return smooth


def mask_levels(
    classifier: Classifier, feature_map: FeatureMap, picture: Picture
) -> NDArray[np.uint8]:
    """For each pixel, the probability of the material in 255ths; 0 where nothing shows."""
    height, width = picture.pixels.shape[:2]
    scores = cell_scores(classifier, feature_map)
    rows, columns = np.minimum(np.divide((height, width), feature_map.cell), scores.shape)
    spread = Image.fromarray(scores).resize(
        (width, height), Image.Resampling.BILINEAR, (0, 0, columns, rows)
    )
    levels: NDArray[np.uint8] = (128 + 127.5 * np.tanh(np.asarray(spread) / 2)).astype(np.uint8)
    return levels if picture.opaque is None else levels * picture.opaque


def mask_reply(
    classifier: Classifier, feature_map: FeatureMap, picture: Picture, box: Box | None
) -> MaskReply:
    levels, opaque = mask_levels(classifier, feature_map, picture), picture.opaque
    if (wanted := region(picture, box, None)) is not None:
        window = np.ix_(wanted.any(axis=1), wanted.any(axis=0))
        levels, opaque = levels[window], None if opaque is None else opaque[window]
    visible = levels.size if opaque is None else max(np.count_nonzero(opaque), 1)
    Image.fromarray(levels).save(file := io.BytesIO(), "PNG", compress_type=zlib.Z_RLE)
    return MaskReply(
        png=file.getvalue(),
        share=float(levels.sum() / 255 / visible),
        box=box or (0, 0, *picture.original_size),
    )
