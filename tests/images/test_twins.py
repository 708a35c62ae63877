"""A picture decodes to the same pixels however it was saved."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms
from skimage import color

from emdex.images.decoding import decode
from emdex.images.picture import Reading
from tests.data import DATA
from tests.images.saving import GREY, PHOTO, STORED, exif, gap, pillow, png_chunk, tiff, widened

IMAGE = Image.fromarray(PHOTO)
DEEP = widened(PHOTO, 65535)
TWELVE = widened(PHOTO, 4095)
CMYK = np.asarray(IMAGE.convert("CMYK"))
YCBCR = np.asarray(IMAGE.convert("YCbCr"))
BITS = GREY > 127
PALETTE = IMAGE.quantize(200)
MAPPED = np.asarray(PALETTE.convert("RGB"))
COLOURS = np.resize(PALETTE.getpalette(), (256, 3)).T.astype(np.uint16)
SRGB = imagecodecs.cms_profile("srgb")
ADOBE = imagecodecs.cms_profile("adobergb")
IN_ADOBE = imagecodecs.cms_transform(PHOTO, SRGB, ADOBE, colorspace="rgb", outcolorspace="rgb")


def planes(array):
    return np.moveaxis(array, 2, 0)


def lab(dtype, signed):
    to_lab = ImageCms.buildTransform(*map(ImageCms.createProfile, ["sRGB", "LAB"]), "RGB", "LAB")
    bands = np.dstack([np.asarray(band) for band in to_lab.apply(IMAGE).split()]).astype(int)
    unit = (np.iinfo(dtype).max + 1) // 256
    return ((bands - np.array([0, 128, 128]) * signed) * unit).astype(dtype)


def subsampled_ycbcr():
    """tifffile writes no such file, so a grey one of the packed bytes is relabelled."""
    y, cb, cr = planes(YCBCR)
    packed = np.dstack([y[:, ::2], y[:, 1::2], cb[:, ::2], cr[:, ::2]]).reshape(96, -1)
    out = io.BytesIO(tiff(np.zeros_like(PHOTO), "ycbcr", subsampling=(1, 1)))
    with tifffile.TiffFile(out) as file:
        file.pages.first.tags["YCbCrSubSampling"].overwrite((2, 1))
        file.pages.first.tags["StripByteCounts"].overwrite(packed.size)
        out.seek(file.pages.first.dataoffsets[0])
        out.write(packed.tobytes())
    return out.getvalue()


def after_a_preview():
    out = io.BytesIO()
    with tifffile.TiffWriter(out) as file:
        file.write(PHOTO[::8, ::8], subfiletype=1, subifds=1)
        file.write(PHOTO)
    return out.getvalue()


def deep_heic(**options):
    out = io.BytesIO()
    file = pillow_heif.from_bytes("RGB;16", (128, 96), options.pop("pixels", DEEP).tobytes())
    file.save(out, quality=95, chroma=444, enc_params={"preset": "ultrafast"}, **options)
    return out.getvalue()


def frames(format, **options):
    second = Image.fromarray(255 - PHOTO)
    return pillow(PALETTE.convert("RGB"), format, save_all=True, append_images=[second], **options)


def jxl(array, **options):
    return imagecodecs.jpegxl_encode(array, lossless=True, effort=1, **options)


def plain(magic, array, white):
    numbers = " ".join(map(str, array.ravel()))
    return f"{magic}\n# a comment\n128 96\n{white}\n{numbers}\n".encode()


# name: (how it is saved, what it shows, the mean error that the format itself causes)
WAYS = {
    "jpeg": (lambda: pillow(PHOTO, "JPEG", quality=98, subsampling=0), PHOTO, 2),
    "jpeg progressive": (lambda: pillow(GREY, "JPEG", quality=98, progressive=True), GREY, 1),
    "jpeg rgb": (lambda: pillow(PHOTO, "JPEG", quality=98, keep_rgb=True), PHOTO, 1),
    "jpeg cmyk": (lambda: pillow(IMAGE.convert("CMYK"), "JPEG", quality=98), PHOTO, 1),
    "jpeg 12-bit": (
        lambda: imagecodecs.jpeg8_encode(widened(GREY, 4095), 98, bitspersample=12),
        GREY,
        1,
    ),
    "jpeg lossless": (lambda: imagecodecs.jpeg8_encode(GREY, lossless=True), GREY, 0),
    "mpo": (lambda: frames("MPO", quality=98, subsampling=0), MAPPED, 2),
    "png palette": (lambda: pillow(PALETTE, "PNG"), MAPPED, 0),
    "png 1-bit": (lambda: pillow(BITS, "PNG"), BITS * 255, 0),
    "png 16-bit": (lambda: imagecodecs.png_encode(DEEP), PHOTO, 0),
    "png 12 in 16": (lambda: imagecodecs.png_encode(TWELVE), PHOTO, 0),
    "png 10 in 16": (lambda: imagecodecs.png_encode(widened(PHOTO, 1023)), PHOTO, 0),
    "apng": (lambda: frames("PNG"), MAPPED, 0),
    "webp frames": (lambda: frames("WEBP", lossless=True), MAPPED, 0),
    "webp lossy": (lambda: pillow(PHOTO, "WEBP", quality=95), PHOTO, 4),
    "gif": (lambda: frames("GIF"), MAPPED, 1),
    "bmp": (lambda: pillow(PHOTO, "BMP"), PHOTO, 0),
    "bmp palette": (lambda: pillow(PALETTE, "BMP"), MAPPED, 0),
    "avif": (lambda: pillow(PHOTO, "AVIF"), PHOTO, 3),
    "avif 12-bit": (
        lambda: imagecodecs.avif_encode(TWELVE, 95, speed=10, bitspersample=12),
        PHOTO,
        3,
    ),
    "heic": (lambda: pillow(PHOTO, "HEIC"), PHOTO, 3),
    "heic grey": (lambda: pillow(GREY[:95, :125], "HEIC"), GREY[:95, :125], 3),
    "heic 10-bit": (deep_heic, PHOTO, 3),
    "jp2": (lambda: pillow(PHOTO, "JPEG2000"), PHOTO, 0),
    "j2k": (lambda: pillow(GREY, "JPEG2000", no_jp2=True), GREY, 0),
    "jp2 cmyk": (lambda: pillow(IMAGE.convert("CMYK"), "JPEG2000"), PHOTO, 0),
    "jp2 12 in 16": (lambda: imagecodecs.jpeg2k_encode(TWELVE), PHOTO, 0),
    "jp2 12-bit": (lambda: imagecodecs.jpeg2k_encode(TWELVE, bitspersample=12), PHOTO, 0),
    "jxl": (lambda: jxl(PHOTO), PHOTO, 0),
    "jxl grey": (lambda: jxl(GREY[:95, :71].copy()), GREY[:95, :71], 0),
    "jxl lossy": (lambda: imagecodecs.jpegxl_encode(PHOTO, 95, effort=3), PHOTO, 3),
    "jxl 16-bit in a container": (lambda: jxl(DEEP, usecontainer=True), PHOTO, 0),
    "jxl 12-bit": (lambda: jxl(TWELVE, bitspersample=12), PHOTO, 0),
    "jxl frames": (lambda: jxl(np.stack([PHOTO, 255 - PHOTO])), PHOTO, 0),
    "ppm": (lambda: pillow(PHOTO, "PPM"), PHOTO, 0),
    "pbm": (lambda: pillow(BITS, "PPM"), BITS * 255, 0),
    "pfm": (lambda: pillow((GREY / 255).astype(np.float32), "PPM"), GREY, 0),
    "ppm 12 in 16": (lambda: b"P6 128 96 65535\n" + TWELVE.astype(">u2").tobytes(), PHOTO, 0),
    "ppm as text": (lambda: plain("P3", TWELVE, 4095), PHOTO, 0),
    "pgm of 16 levels": (lambda: plain("P2", GREY // 17, 15), GREY // 17 * 17, 0),
    "tiff pages": (lambda: frames("TIFF"), MAPPED, 0),
    "tiff after a preview": (after_a_preview, PHOTO, 0),
    "tiff lzw": (lambda: tiff(DEEP, compression="lzw", predictor=True), PHOTO, 0),
    "tiff big-endian": (lambda: tiff(TWELVE, byteorder=">"), PHOTO, 0),
    "tiff packed 12-bit": (lambda: tiff(widened(GREY, 4095), bitspersample=12), GREY, 0),
    "tiff packed 4-bit": (lambda: tiff(GREY // 17, bitspersample=4), GREY // 17 * 17, 0),
    "bigtiff tiles": (
        lambda: tiff(PHOTO, bigtiff=True, tile=(48, 48), compression="zstd"),
        PHOTO,
        0,
    ),
    "tiff planes": (lambda: tiff(planes(TWELVE), planarconfig="separate"), PHOTO, 0),
    "tiff tiled planes": (
        lambda: tiff(planes(PHOTO), planarconfig="separate", tile=(32, 32)),
        PHOTO,
        0,
    ),
    "tiff bands": (lambda: tiff(TWELVE, "minisblack", planarconfig="contig"), PHOTO, 0),
    "tiff infrared": (lambda: tiff(np.dstack([PHOTO, GREY]), extrasamples=[0]), PHOTO, 0),
    "tiff min-is-white": (lambda: tiff(255 - GREY, "miniswhite"), GREY, 0),
    "tiff deep min-is-white": (lambda: tiff(4095 - widened(GREY, 4095), "miniswhite"), GREY, 0),
    "tiff 1-bit": (lambda: tiff(~BITS, "miniswhite"), BITS * 255, 0),
    "tiff group 3": (lambda: pillow(BITS, "TIFF", compression="group3"), BITS * 255, 0),
    "tiff group 4": (lambda: pillow(BITS, "TIFF", compression="group4"), BITS * 255, 0),
    "tiff ccitt rle": (lambda: pillow(BITS, "TIFF", compression="tiff_ccitt"), BITS * 255, 0),
    "tiff fax bit order": (
        lambda: pillow(BITS, "TIFF", compression="group4", tiffinfo={266: 2}),
        BITS * 255,
        0,
    ),
    "tiff packbits": (lambda: pillow(PHOTO, "TIFF", compression="packbits"), PHOTO, 0),
    "tiff palette": (lambda: pillow(PALETTE, "TIFF"), MAPPED, 0),
    "tiff 8-bit palette": (
        lambda: tiff(np.asarray(PALETTE), "palette", colormap=COLOURS),
        MAPPED,
        0,
    ),
    "tiff cmyk": (lambda: tiff(widened(CMYK, 65535), "separated"), PHOTO, 0),
    "tiff cmyk planes": (
        lambda: tiff(planes(CMYK), "separated", planarconfig="separate"),
        PHOTO,
        0,
    ),
    "tiff lab": (lambda: tiff(lab(np.uint8, True), "cielab"), PHOTO, 1),
    "tiff deep lab": (lambda: tiff(lab(np.uint16, True), "cielab", byteorder=">"), PHOTO, 1.5),
    "tiff icc lab": (lambda: tiff(lab(np.uint8, False), "icclab"), PHOTO, 1),
    "tiff ycbcr": (lambda: pillow(IMAGE.convert("YCbCr"), "TIFF"), PHOTO, 1.5),
    "tiff deep ycbcr": (lambda: tiff(widened(YCBCR, 65535), "ycbcr"), PHOTO, 1.5),
    "tiff ycbcr planes": (
        lambda: tiff(planes(YCBCR), "ycbcr", planarconfig="separate"),
        PHOTO,
        1.5,
    ),
    "tiff jpeg planes": (
        lambda: tiff(
            planes(PHOTO),
            planarconfig="separate",
            compression="jpeg",
            compressionargs={"level": 98},
        ),
        PHOTO,
        2,
    ),
    "tiff bright signed": (
        lambda: tiff((widened(GREY | 128, 65535, int) - 32768).astype(np.int16)),
        GREY | 128,
        0,
    ),
    "tiff subsampled ycbcr": (subsampled_ycbcr, PHOTO, 3),
    "tiff jpeg": (lambda: tiff(PHOTO, compression="jpeg", compressionargs={"level": 98}), PHOTO, 3),
    "tiff rgb jpeg": (lambda: pillow(PHOTO, "TIFF", compression="jpeg", quality=98), PHOTO, 2),
    "tiff ycbcr jpeg": (
        lambda: pillow(IMAGE.convert("YCbCr"), "TIFF", compression="jpeg", quality=98),
        PHOTO,
        3,
    ),
    "tiff cmyk jpeg": (
        lambda: pillow(IMAGE.convert("CMYK"), "TIFF", compression="jpeg", quality=98),
        PHOTO,
        2,
    ),
    "tiff float": (
        lambda: tiff((PHOTO / 255).astype(np.float32), compression="zlib", predictor=True),
        PHOTO,
        0,
    ),
    "tiff half float": (lambda: tiff((PHOTO / 255).astype(np.float16)), PHOTO, 0),
    "tiff signed": (lambda: tiff((DEEP.astype(int) - 32768).astype(np.int16)), PHOTO, 0),
    "tiff signed bytes": (lambda: tiff((GREY.astype(int) - 128).astype(np.int8)), GREY, 0),
    "tiff 32-bit": (lambda: tiff(widened(GREY, 2**32 - 1, np.uint32)), GREY, 0),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_of_saving_gives_the_picture(way):
    save, expected, error = WAYS[way]
    picture = decode(save())
    assert gap(picture, expected) <= error
    assert picture.opaque is None


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIC", "YCbCr TIFF"])
def test_orientation_is_applied_once(format, orientation):
    stored = Image.fromarray(STORED[orientation](PHOTO))
    if format == "YCbCr TIFF":
        stored, format = stored.convert("YCbCr"), "TIFF"
    data = pillow(stored, format, exif=exif(orientation))
    assert gap(decode(data), PHOTO) < 6
    assert decode(data, Reading(32)).original_size == (128, 96)


def test_png_orientation_counts_after_the_pixels_and_as_text():
    data = pillow(STORED[6](PHOTO), "PNG")
    text = b"Raw profile type exif\0\nexif\n  32\n" + exif(6).hex().encode()
    for chunk in png_chunk(b"eXIf", exif(6)[6:]), png_chunk(b"tEXt", text):
        assert gap(decode(data[:-12] + chunk + data[-12:]), PHOTO) == 0


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIC"])
def test_profiles_are_applied_and_broken_ones_ignored(format):
    options = {"quality": 98, "subsampling": 0} if format == "JPEG" else {}
    options = {"lossless": True} if format == "WEBP" else options
    tagged = decode(pillow(IN_ADOBE, format, icc_profile=ADOBE, **options))
    broken = decode(pillow(IN_ADOBE, format, icc_profile=ADOBE[:150], **options))
    assert gap(tagged, PHOTO) < min(3, gap(broken, PHOTO))
    assert gap(broken, IN_ADOBE) < 3


@pytest.mark.parametrize("pixels", [IN_ADOBE, widened(IN_ADOBE, 65535)], ids=["8", "16"])
def test_jpeg_2000_profile_is_applied_once(pixels):
    data = imagecodecs.jpeg2k_encode(pixels, codecformat="jp2")
    header, colour = data.index(b"jp2h") - 4, data.index(b"colr") - 4
    box = (11 + len(ADOBE)).to_bytes(4) + b"colr\2\0\0" + ADOBE
    length = int.from_bytes(data[header : header + 4]) + len(box) - 15
    data = (
        data[:header] + length.to_bytes(4) + data[header + 4 : colour] + box + data[colour + 15 :]
    )
    assert gap(decode(data), PHOTO) < 1


def test_bmp_profile_is_applied():
    pixels = IN_ADOBE[::-1, :, ::-1].tobytes()
    header = struct.pack(
        "<3I2H40x4s52x2I4x", 124, 128, 96, 1, 24, b"DEBM", 124 + len(pixels), len(ADOBE)
    )
    assert gap(decode(b"BM" + struct.pack("<8xI", 138) + header + pixels + ADOBE), PHOTO) < 1


def test_cmyk_profile_is_applied():
    def ink(*cmyk):
        return decode(
            tiff(np.full((2, 2, 4), cmyk, np.uint8), "separated", iccprofile=press)
        ).pixels[0, 0]

    press = grey_press()
    assert np.ptp(ink(255, 0, 0, 0)) <= 2  # cyan, were the profile ignored
    assert ink(0, 0, 0, 0).min() > 250
    assert ink(0, 0, 0, 255).max() < 5


def grey_press():
    """The ICC profile of a press that prints only its black ink."""
    ramp = bytes(range(256))
    corners = bytes([255, 128, 128, 0, 128, 128]) * 8
    table = b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + (np.eye(3) * 65536).astype(">i4").tobytes()
    table += ramp * 4 + corners + ramp * 3
    header = struct.pack(">I4xB3x12s12x4s88x", 144 + len(table), 2, b"prtrCMYKLab ", b"acsp")
    return header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


def test_grey_profile_is_applied():
    linear = imagecodecs.cms_profile("gray", gamma=1.0)
    light = color.rgb2xyz(np.dstack([GREY] * 3))[..., 1]
    assert gap(decode(tiff(widened(light * 255, 65535), iccprofile=linear)), GREY) < 1.5
    assert gap(decode(pillow(GREY, "PNG", icc_profile=ADOBE)), GREY) == 0


@pytest.mark.parametrize("format", ["TIFF", "PNG"])
def test_linear_light_keeps_its_shadows(format):
    linear = imagecodecs.cms_profile(
        "rgb", whitepoint=(0.3127, 0.3290), primaries=(0.64, 0.33, 0.21, 0.71, 0.15, 0.06), gamma=1
    )
    dark = PHOTO // 5
    light = color.rgb2xyz(dark) @ np.transpose(  # XYZ to Adobe RGB
        [[2.0416, -0.5650, -0.3447], [-0.9692, 1.8760, 0.0416], [0.0134, -0.1184, 1.0152]]
    )
    deep = widened(light.clip(0) * 255, 65535)
    png = imagecodecs.png_encode(deep)
    png = png[:33] + png_chunk(b"iCCP", b"x\0\0" + zlib.compress(linear)) + png[33:]
    assert gap(decode(png if format == "PNG" else tiff(deep, iccprofile=linear)), dark) < 0.1


def test_jpeg_xl_is_upright():
    data = imagecodecs.jpegxl_encode_jpeg(
        pillow(STORED[6](PHOTO), "JPEG", quality=95, exif=exif(6))
    )
    assert gap(decode(data), PHOTO) < 4


def test_srgb_profile_changes_nothing():
    assert gap(decode(pillow(PHOTO, "PNG", icc_profile=SRGB)), PHOTO) == 0


def test_colour_spaces_named_by_code_are_converted():
    light = (
        color.rgb2xyz(PHOTO)
        @ np.array(  # XYZ to BT.2020
            [[1.7167, -0.3557, -0.2534], [-0.6667, 1.6165, 0.0158], [0.0176, -0.0428, 0.9421]]
        ).T
    )
    root = (light.clip(0) * 203 / 10_000) ** 0.1593017578125
    signal = ((0.8359375 + 18.8515625 * root) / (1 + 18.6875 * root)) ** 78.84375
    pixels = widened(signal * 255, 65535)
    png = imagecodecs.png_encode(pixels)
    heic = deep_heic(pixels=pixels, color_primaries=9, transfer_characteristics=16)
    avif = imagecodecs.avif_encode(
        pixels >> 6, 98, speed=10, bitspersample=10, primaries=9, transfer=16
    )
    for data in png[:33] + png_chunk(b"cICP", bytes([9, 16, 0, 1])) + png[33:], heic, avif:
        assert gap(decode(data), PHOTO) < 4


@pytest.mark.parametrize("side", [500, 768, 300, 100, 40])
def test_formats_that_decode_smaller_agree_with_those_that_do_not(side):
    jpeg = pillow(IMAGE.resize((1501, 1003)).convert("L"), "JPEG", quality=95)
    full = Image.open(io.BytesIO(jpeg))
    expected = decode(pillow(full, "BMP"), Reading(side)).pixels
    assert max(expected.shape) == side
    assert gap(decode(jpeg, Reading(side)), expected) < 0.5
    assert gap(decode(tiff(widened(np.asarray(full), 4095)), Reading(side)), expected) == 0


def test_jpeg_2000_decodes_smaller():
    for size in (1024, 768), (1021, 763), (1025, 769):
        image = Image.fromarray(GREY).resize(size)
        expected = decode(pillow(image, "BMP"), Reading(90)).pixels
        assert gap(decode(pillow(image, "JPEG2000"), Reading(90)), expected) < 2.5


@pytest.mark.public_images
@pytest.mark.parametrize("scene", ["Landscape", "Portrait"])
def test_the_orientation_set_is_one_scene(scene):
    files = sorted((DATA / "formats/exif-orientation").glob(f"{scene}_*"))
    first, *others = (decode(file.read_bytes(), Reading(200)) for file in files)
    assert len(others) == 8
    assert all(gap(other, first.pixels) < 1.5 for other in others)


@pytest.mark.public_images
def test_every_sample_file_shows_something():
    files = [file for file in (DATA / "formats").rglob("*") if file.is_file()]
    assert len(files) > 200
    for file in files:
        picture = decode(file.read_bytes(), Reading(128))
        assert picture.opaque is None or picture.opaque.any(), file


@pytest.mark.public_images
def test_pngsuite_agrees_with_libpng():
    for file in (DATA / "formats/pngsuite").glob("*.png"):
        expected = np.atleast_3d(imagecodecs.png_decode(file.read_bytes()))
        expected = expected / np.iinfo(expected.dtype).max * 255
        picture = decode(file.read_bytes())
        shown = np.ones(expected.shape[:2], bool)
        if expected.shape[2] in (2, 4):
            shown = expected[..., -1] >= expected[..., -1].max() / 2
            expected = expected[..., :-1]
        assert (shown == (True if picture.opaque is None else picture.opaque)).all(), file
        assert np.abs(np.atleast_3d(picture.pixels) - expected)[shown].max() < 1, file
