"""The copies of photos that participants get."""

import io
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image

from experiments.stimuli.photos import copy_for_browsers

CASES = Path(__file__).parents[2] / "perception/photos"


def as_participants_get(photo):
    copy = Image.open(io.BytesIO(copy_for_browsers(photo)))
    assert copy.format == "JPEG"
    assert not copy.getexif()
    assert not {"icc_profile", "comment", "xmp"} & copy.info.keys()
    return copy


def test_a_phones_colour_profile_is_converted_to_srgb():
    copy = as_participants_get(CASES / "display-p3.png")
    halves = [copy.getpixel((x, copy.height // 2)) for x in (2, copy.width - 3)]
    np.testing.assert_allclose(halves, [(200, 40, 40), (40, 160, 60)], atol=4)


def test_a_rotated_photo_with_an_odd_tag_is_upright():
    assert as_participants_get(CASES / "exif-odd-tag.jpg").size == (32, 64)


def test_a_large_heic_photo_is_shrunk_and_loses_its_metadata(tmp_path):
    exif = Image.Exif()
    exif[0x013B] = "The photographer's name"
    pillow_heif.from_pillow(Image.new("RGB", (640, 80), (200, 40, 40))).save(tmp_path / "a.heic", exif=exif.tobytes())
    copy = as_participants_get(tmp_path / "a.heic")
    assert copy.size == (512, 64)
    np.testing.assert_allclose(copy.getpixel((9, 9)), (200, 40, 40), atol=4)
