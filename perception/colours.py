"""Convert an image of any mode and colour space to 8-bit sRGB, which networks were trained on and browsers assume."""

import io
import warnings
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageCms

# A HEIC file may give its colour space by the codes of ITU-T H.273, in place of an ICC profile.
_SRGB_OR_UNSPECIFIED = (1, 2)
_HIGH_DYNAMIC_RANGE = (16, 18)
_SRGB_PRIMARIES = {"red": (0.64, 0.33), "green": (0.30, 0.60), "blue": (0.15, 0.06), "white": (0.3127, 0.3290)}
_PROFILE_MODES = {"RGB": "RGB", "GRAY": "L", "CMYK": "CMYK"}


def states_colour_space(image: Image.Image) -> bool:
    """Whether the file says what its colour values mean. A file that does not is taken to be in sRGB."""
    return bool(image.info.get("icc_profile")) or _coded_space(image) is not None


def to_srgb(image: Image.Image, name: str) -> Image.Image:
    """Return the image in mode RGB and in sRGB, with any transparency laid over white. Warnings call it ``name``."""
    profile, coded = image.info.get("icc_profile"), _coded_space(image)
    if image.mode.startswith(("I", "F")):
        image = _eight_bit_grey(image)
    alpha = None
    if image.has_transparency_data:
        image = image.convert("LA" if image.mode in ("1", "L", "LA") else "RGBA")
        alpha = image.getchannel("A")
    if profile:
        image = _from_profile(image, profile, name)
    elif coded:
        image = _from_codes(image, coded)
    image = image.convert("RGB")
    return image if alpha is None else Image.composite(image, Image.new("RGB", image.size, "white"), alpha)


def _eight_bit_grey(image: Image.Image) -> Image.Image:
    """Scale 16-bit or floating-point grey. Pillow's own conversion clips at 255, which turns the image white."""
    values, white = np.asarray(image), 1 if image.mode == "F" else 65535
    if not 0 <= values.min() <= values.max() <= white:
        raise ValueError(f"its values lie outside 0 to {white}")
    grey = np.rint(values * (255 / white)).astype(np.uint8)
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


def _from_profile(image: Image.Image, profile: bytes, name: str) -> Image.Image:
    """Apply an ICC profile. One that is damaged, or is for another kind of image, is ignored, as viewers do."""
    mode, transform = _transform(profile)
    modes = ("CMYK",) if image.mode == "CMYK" else ("L", "RGB") if image.mode in ("1", "L", "LA") else ("RGB",)
    if transform is None or mode not in modes:
        warnings.warn(f"The colour profile of {name} cannot be used, so its colours are taken as sRGB.", stacklevel=4)
        return image
    return transform.apply(image.convert(mode))


@lru_cache(maxsize=16)
def _transform(profile: bytes) -> tuple[str, ImageCms.ImageCmsTransform | None]:
    """The image mode that a profile describes, and the transform to sRGB. Photos from one camera share them."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        mode = _PROFILE_MODES[source.profile.xcolor_space.strip()]
        # Without this flag, LittleCMS interpolates grey profiles in a coarse table, which shifts dark tones.
        flags = ImageCms.Flags.NOOPTIMIZE if mode == "L" else ImageCms.Flags.NONE
        return mode, ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=flags)
    except (OSError, KeyError, TypeError, ImageCms.PyCMSError):
        return "", None


def _coded_space(image: Image.Image) -> Mapping[str, Any] | None:
    """The codes of a HEIC file's colour space, unless they mean sRGB."""
    codes = image.info.get("nclx_profile")
    if codes is None:
        return None
    ordinary = codes["transfer_characteristics"] not in _HIGH_DYNAMIC_RANGE
    return None if ordinary and codes["color_primaries"] in _SRGB_OR_UNSPECIFIED else codes


def _from_codes(image: Image.Image, codes: Mapping[str, Any]) -> Image.Image:
    """Change the primaries in linear light, with sRGB's tone curve (IEC 61966-2-1), which Display P3 shares."""
    if codes["transfer_characteristics"] in _HIGH_DYNAMIC_RANGE:
        raise ValueError("it has a high dynamic range, HDR, which sRGB cannot show")
    own = {name: (codes[f"color_primary_{name}_x"], codes[f"color_primary_{name}_y"]) for name in _SRGB_PRIMARIES}
    matrix = np.linalg.solve(_to_xyz(_SRGB_PRIMARIES), _to_xyz(own)).astype(np.float32)
    levels = np.linspace(0, 1, 256, dtype=np.float32)
    light = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    linear = light[np.asarray(image.convert("RGB"))] @ matrix.T
    return Image.fromarray(np.searchsorted((light[1:] + light[:-1]) / 2, linear).astype(np.uint8))


def _to_xyz(primaries: Mapping[str, tuple[float, float]]) -> np.ndarray:
    """The matrix from linear RGB to CIE XYZ, given the chromaticities of red, green, blue and white."""
    columns = np.array([[x / y, 1, (1 - x - y) / y] for x, y in primaries.values()]).T
    return columns[:, :3] * np.linalg.solve(columns[:, :3], columns[:, 3])
