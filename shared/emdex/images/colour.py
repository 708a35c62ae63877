"""Any colour space to sRGB."""

import functools
import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

_MAX_PROFILE_BYTES = 16 * 1024**2

# The code points of ITU-T H.273, by which HEIC, AVIF and PNG can name a colour space.
_PRIMARIES = {
    9: (0.708, 0.292, 0.170, 0.797, 0.131, 0.046),  # BT.2020
    12: (0.680, 0.320, 0.265, 0.690, 0.150, 0.060),  # Display P3
}
_BT709 = (0.640, 0.330, 0.300, 0.600, 0.150, 0.060)
_D65 = (0.3127, 0.3290)
_LINEAR, _PQ, _HLG = 8, 16, 18


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """L or RGB. A profile that is broken, or made for another kind of picture, is ignored."""
    if image.mode == "LAB":
        profile = b""
    elif not profile or len(profile) > _MAX_PROFILE_BYTES:
        profile = None
    transform = None if profile is None else _transform(profile, image.mode)
    if transform is None:
        return image.convert("RGB") if image.mode == "CMYK" else image
    converted = Image.new("RGB", image.size, None)
    transform.transform.apply(image.getim(), converted.getim())
    return converted.getchannel("G") if image.mode == "L" else converted


@functools.lru_cache(maxsize=8)
def coded_profile(primaries: int, transfer: int) -> bytes | None:
    """An ICC profile for H.273 code points; None for sRGB. HDR is cut off at paper white."""
    if primaries not in _PRIMARIES and transfer not in (_LINEAR, _PQ, _HLG):
        return None
    import imagecodecs

    signal = np.linspace(0, 1, 1024)
    if transfer == _PQ:
        root = signal ** (32 / 2523)
        nits = 10_000 * ((root - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * root)) ** 6.277395
        light = nits / 203
    elif transfer == _HLG:
        high = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = (np.where(signal <= 0.5, signal**2 / 3, high) / 0.26496) ** 1.2
    elif transfer == _LINEAR:
        light = signal
    else:
        light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    return imagecodecs.cms_profile(
        "rgb",
        whitepoint=_D65,
        primaries=_PRIMARIES.get(primaries, _BT709),
        transferfunction=light.clip(0, 1).astype(np.float32),
    )


@functools.lru_cache(maxsize=16)
def linear_matrix(profile: bytes, channels: int) -> NDArray[np.float32] | None:
    """What takes samples to linear sRGB, if by this profile they are proportional to light."""
    import imagecodecs

    target = imagecodecs.cms_profile("rgb", whitepoint=_D65, primaries=_BT709, gamma=1.0)
    probe = np.vstack([np.eye(channels), np.full(channels, 0.25)]).astype(np.float32)
    try:
        light = imagecodecs.cms_transform(
            probe[None] if channels == 3 else probe.T,
            profile,
            target,
            colorspace="rgb" if channels == 3 else "gray",
            outcolorspace="rgb",
        )[0]
    except imagecodecs.CmsError:
        return None
    matrix: NDArray[np.float32] = light[:-1, :channels]
    return matrix if np.abs(light[-1] - 0.25).max() < 0.005 else None


def encoded(light: NDArray[np.floating]) -> NDArray[np.uint8]:
    """sRGB levels for linear light from 0 to 1."""
    steps: NDArray[np.uint16] = (light.clip(0, 1) * 65535 + 0.5).astype(np.uint16)
    return _srgb_curve()[steps]


@functools.cache
def _srgb_curve() -> NDArray[np.uint8]:
    light = np.linspace(0, 1, 65536)
    signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.asarray(255 * signal + 0.5, np.uint8)


@functools.lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if there is nothing to do. Building one costs more than decoding a photo."""
    try:
        source = io.BytesIO(profile) if profile else ImageCms.createProfile("LAB")
        transform = ImageCms.buildTransform(
            ImageCms.ImageCmsProfile(source), ImageCms.createProfile("sRGB"), mode, "RGB"
        )
    except (ImageCms.PyCMSError, OSError):
        return None
    return None if mode == "RGB" and _changes_nothing(transform) else transform


def _changes_nothing(transform: ImageCms.ImageCmsTransform) -> bool:
    """True of the many sRGB profiles, which differ only by rounding."""
    probe = (np.indices((16, 16, 16), np.uint8) * 17).reshape(3, 64, 64).transpose(1, 2, 0)
    result = np.asarray(transform.apply(Image.fromarray(probe)))
    return bool(np.abs(result.astype(int) - probe).max() <= 2)
