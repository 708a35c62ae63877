"""Where in a picture a material lies: its classifier on every cell."""

import io
import json
import math
import zlib
from itertools import product

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from emdex.emd.classifier import Classifier
from emdex.emd.signature import Floats, Mask, Singles
from emdex.errors import InvalidRequest
from emdex.features.clustering import nearest_centers
from emdex.images.file import PictureFile
from emdex.images.georeference import Georeference, mask_tiff
from emdex.images.limits import MAX_PIXELS
from emdex.images.page import check_box, on_grid
from emdex.images.picture import Box, Picture
from emdex.limits import MAX_MASK_PIXELS, MAX_MASKED_PIXELS
from emdex.methods.clustered import ClusteredMethod, FeatureMap
from emdex.schema.materials import MaskFile, MaskReply
from emdex.search.pictures import around

Levels = NDArray[np.uint8]  # the probability of the material in 255ths

_SMOOTHING = 1.1  # cells
_BLOCK = 3072  # working pixels a side


def _levels(
    classifier: Classifier, feature_map: FeatureMap, picture: Picture, centers: Floats | None = None
) -> Levels:
    """With the picture's `centers`, a cell's score is averaged with its cluster's, which is less
    noisy and is what the share counts."""
    from scipy.ndimage import gaussian_filter

    values, (height, width) = feature_map.values, picture.pixels.shape[:2]
    cells = np.ascontiguousarray(values, np.float32).reshape(-1, values.shape[2])
    scores = classifier.scores(cells)
    if centers is not None:
        owners = nearest_centers(cells, centers.astype(np.float32))
        scores = (scores + classifier.scores(centers)[owners]) / 2
    scores = scores.reshape(values.shape[:2])
    smooth: Singles = gaussian_filter(scores, _SMOOTHING, mode="nearest")
    rows, columns = np.minimum(np.divide((height, width), feature_map.cell), scores.shape)
    spread = Image.fromarray(smooth).resize(
        (width, height), Image.Resampling.BILINEAR, (0, 0, columns, rows)
    )
    levels: Levels = (128 + 127.5 * np.tanh(np.asarray(spread) / 2)).astype(np.uint8)
    return levels if picture.opaque is None else levels * picture.opaque


def _visible(picture: Picture, crop: tuple[slice, slice]) -> int:
    opaque: Mask = np.broadcast_to(
        True if picture.opaque is None else picture.opaque, picture.pixels.shape[:2]
    )
    return int(np.count_nonzero(opaque[crop]))


def whole_mask(
    classifier: Classifier, feature_map: FeatureMap, centers: Floats, picture: Picture, box: Box
) -> tuple[Levels, float]:
    """The box of a page that is read whole, and the share of its visible pixels."""
    check_box(box, picture.original_size)
    height, width = picture.pixels.shape[:2]
    x, y, w, h = on_grid(box, picture.original_size, (width, height))
    crop = np.s_[y : y + h, x : x + w]
    levels = _levels(classifier, feature_map, picture, centers)[crop]
    return levels, float(levels.sum() / 255 / max(_visible(picture, crop), 1))


def tiled_mask(
    classifier: Classifier, method: ClusteredMethod, file: PictureFile, number: int, box: Box
) -> tuple[Levels, float]:
    """The same for a large page, block by block. A very large mask shrinks by a power of two."""
    page = file.page(number)
    check_box(box, page.size)
    left, top, width, height = page.to_working(box)
    if width * height > MAX_MASKED_PIXELS:
        raise InvalidRequest(
            f"the mask would be made from {width:,} x {height:,} pixels, past the limit of "
            f"{MAX_MASKED_PIXELS // 10**6} megapixels: give a box"
        )
    shrink = 1 << max(math.ceil(math.log2(width * height / MAX_MASK_PIXELS) / 2), 0)
    levels, held, visible = np.zeros((-(-height // shrink), -(-width // shrink)), np.uint8), 0, 0
    for y, x in product(range(0, height, _BLOCK), range(0, width, _BLOCK)):
        block = left + x, top + y, min(_BLOCK, width - x), min(_BLOCK, height - y)
        picture = file.read(number, around(page, page.to_original(block)))
        across, down = np.subtract(block[:2], page.to_working(picture.extent)[:2]).tolist()
        crop = np.s_[down : down + block[3], across : across + block[2]]
        if seen := _visible(picture, crop):
            own = _levels(classifier, method.large_feature_map(picture), picture)[crop]
            held, visible = held + int(own.sum()), visible + seen
            own = np.asarray(Image.fromarray(own).reduce(shrink))
            levels[y // shrink :, x // shrink :][: len(own), : own.shape[1]] = own
    return levels, held / 255 / max(visible, 1)


def _png(image: Image.Image) -> bytes:
    image.save(file := io.BytesIO(), "PNG", compress_type=zlib.Z_RLE)
    return file.getvalue()


def _as_file(levels: Levels, box: Box, wanted: MaskFile, place: Georeference | None) -> bytes:
    """A picture has the size of the original, so that it lies on that in any viewer."""
    place = None if wanted.in_pixels else place
    if wanted.file == "geojson":
        from emdex.images.geojson import feature_collection, mask_geometry

        step = math.ceil(math.sqrt(levels.size / 16e6))
        outline = mask_geometry(np.asarray(Image.fromarray(levels).reduce(step)), box, place, 127.5)
        return json.dumps(feature_collection([(outline, {})])).encode()
    mask, size = Image.fromarray(levels), (max(round(box[2]), 1), max(round(box[3]), 1))
    if math.prod(size) <= MAX_PIXELS:
        mask = mask.resize(size, Image.Resampling.BILINEAR)
    if not wanted.soft:
        mask = mask.point(lambda level: 255 * (level > 127))
    return _png(mask) if wanted.file == "png" else mask_tiff(np.asarray(mask), box, place)


def mask_reply(
    levels: Levels, share: float, box: Box, wanted: MaskFile, place: Georeference | None
) -> MaskReply:
    file = _as_file(levels, box, wanted, place) if wanted.file else None
    return MaskReply(png=_png(Image.fromarray(levels)), share=share, box=box, file=file)
