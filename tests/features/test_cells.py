import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.color import rgb2lab
from skimage.measure import block_reduce

from emdex.features.cells import Canvas, pooled
from emdex.features.colour import lab
from emdex.features.derivatives import Derivatives, Levels, derivatives, levels

PIXELS = np.random.default_rng(0).integers(256, size=(40, 56, 3), dtype=np.uint8)
PLANE = PIXELS[..., 0].astype(np.float32)


def test_canvas_holds_luma_and_half_size_colours():
    canvas = Canvas.of(PIXELS, None)
    np.testing.assert_allclose(canvas.luma, Image.fromarray(PIXELS).convert("F"), atol=0.5)
    halves = block_reduce(PIXELS, (2, 2, 1), np.mean)
    np.testing.assert_array_equal(canvas.colours, halves.transpose(2, 0, 1))


def test_canvas_mirrors_the_picture_into_what_is_transparent():
    opaque = np.ones(PLANE.shape, bool)
    opaque[:, 32:] = False
    canvas = Canvas.of(PIXELS[..., 0], opaque)
    np.testing.assert_array_equal(canvas.luma[:, 32:], PLANE[:, 30:6:-1])
    assert canvas.trust[:, 4:].max() < 1e-5 < canvas.trust[:, :4].min()


def test_smoothing_is_a_gaussian_mean_over_the_cells_inside():
    canvas, cells = Canvas.of(PIXELS, None), pooled(PLANE, 8)
    blurred, inside = (
        ndimage.gaussian_filter(plane, 0.8, mode="constant", radius=2)
        for plane in (cells, np.ones_like(cells))
    )
    np.testing.assert_allclose(canvas.smoothed(cells[None], 0.8)[0], blurred / inside, rtol=1e-5)


def test_lab_agrees_with_scikit_image():
    planes = lab(PIXELS.transpose(2, 0, 1).astype(np.float32))
    np.testing.assert_allclose(planes.transpose(1, 2, 0), rgb2lab(PIXELS), atol=0.05)


def test_levels_are_those_of_each_cell():
    plain = Levels(
        block_reduce(PLANE, 8, np.mean),
        block_reduce(PLANE**2, 8, np.mean),
        block_reduce(PLANE, 8, np.min),
        block_reduce(PLANE, 8, np.max),
    )
    np.testing.assert_allclose(levels(PLANE, 8), plain, rtol=1e-5)


def test_relief_agrees_with_plain_filters():
    def apply(kernel):
        return ndimage.correlate(PLANE.astype(float), np.array(kernel), mode="mirror")

    scharr = np.outer([3, 10, 3], [-1, 0, 1]) / 16
    gradient = np.hypot(apply(scharr), apply(scharr.T))
    laplacian = apply([[1, 4, 1], [4, -20, 4], [1, 4, 1]]) / 6
    twist = apply(np.outer([-1, 0, 1], [-1, 0, 1])) / 2
    saddle = np.hypot(apply([[0, -1, 0], [1, 0, 1], [0, -1, 0]]), twist)
    blob = np.sign(laplacian) * np.sqrt(np.maximum(laplacian**2 - saddle**2, 0)) / 2
    votes = ndimage.generic_filter(PLANE, lambda p: np.sign(p - p[4]).sum() / 8, 3, mode="mirror")
    plain = Derivatives(gradient, np.sqrt(gradient + 0.5), abs(laplacian), saddle, blob, votes**2)
    for side in (2, 8):
        means = block_reduce(np.stack(plain), (1, side, side), np.mean)
        np.testing.assert_allclose(derivatives(PLANE, side, 6), means, rtol=1e-3, atol=0.03)
