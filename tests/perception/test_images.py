import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from perception import find_images, load_image
from perception.images import folder_labels

COLOURS = np.random.default_rng(0).integers(256, size=(6, 9, 3), dtype=np.uint8)
GREYS = COLOURS[..., 0]
PHOTOS = Path(__file__).with_name("photos")
RED_AND_GREEN = [(200, 40, 40), (40, 160, 60)]


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_a_folder_gives_sorted_ids_without_hidden_or_other_files(tmp_path):
    touch(tmp_path, "b/2.JPEG", "a/deep/1.png", "top.Tif", "a/.x.jpg", ".thumbs/1.jpg", "__MACOSX/1.jpg", "notes.txt")
    assert find_images(tmp_path) == {name: tmp_path / name for name in ("a/deep/1.png", "b/2.JPEG", "top.Tif")}
    assert list(find_images(str(tmp_path))) == ["a/deep/1.png", "b/2.JPEG", "top.Tif"]


def test_a_list_keeps_its_order_and_gives_each_file_once(tmp_path, monkeypatch):
    touch(tmp_path, "b/2.jpg", "a/1.jpg", "a/3.jpg")
    monkeypatch.chdir(tmp_path)
    assert list(find_images(["b/2.jpg", Path("a"), "./a/1.jpg"])) == ["b/2.jpg", "a/1.jpg", "a/3.jpg"]


def test_a_text_file_lists_photos_relative_to_itself(tmp_path):
    touch(tmp_path, "b/é.jpg", "a/1.jpg")
    (tmp_path / "list.txt").write_bytes("\ufeffb/é.jpg \r\n\r\na\r\n".encode())
    assert find_images(tmp_path / "list.txt") == {"b/é.jpg": tmp_path / "b/é.jpg", "a/1.jpg": tmp_path / "a/1.jpg"}


def test_links_are_followed_but_not_round_a_loop(tmp_path):
    touch(tmp_path, "store/1.jpg", "set/2.jpg")
    (tmp_path / "set/dog").symlink_to(tmp_path / "store")
    (tmp_path / "set/loop").symlink_to(tmp_path / "set")
    assert list(find_images(tmp_path / "set")) == ["2.jpg", "dog/1.jpg"]


def test_nothing_to_read_is_refused(tmp_path):
    with pytest.raises(ValueError, match="holds no photos"):
        find_images(tmp_path)
    with pytest.raises(ValueError, match="empty"):
        find_images([])
    with pytest.raises(FileNotFoundError, match=r"gone\.jpg"):
        find_images([tmp_path / "gone.jpg"])


def test_folders_that_share_a_name_are_different_classes():
    assert folder_labels(["dog/pug/1.jpg", "dog/other/1.jpg", "cat/other/1.jpg"]) == ["pug", "dog/other", "cat/other"]
    with pytest.raises(ValueError, match=r"loose\.jpg"):
        folder_labels(["dog/1.jpg", "loose.jpg"])


@pytest.mark.parametrize(
    ("orientation", "upright"),
    [
        (1, COLOURS),
        (2, COLOURS[:, ::-1]),
        (3, np.rot90(COLOURS, 2)),
        (4, COLOURS[::-1]),
        (5, COLOURS.swapaxes(0, 1)),
        (6, np.rot90(COLOURS, -1)),
        (7, np.rot90(COLOURS, 2).swapaxes(0, 1)),
        (8, np.rot90(COLOURS)),
    ],
)
@pytest.mark.parametrize("ending", ["png", "tif"])
def test_exif_rotation_is_applied(tmp_path, orientation, upright, ending):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(COLOURS).save(tmp_path / f"a.{ending}", exif=exif)
    assert np.array_equal(load_image(tmp_path / f"a.{ending}"), upright)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("8.png", GREYS),
        ("16.png", GREYS.astype(np.uint16) * 257),
        ("16.pgm", GREYS.astype(np.uint16) * 257),
        ("big-endian.tif", (GREYS.astype(np.uint16) * 257).astype(">u2")),
        ("float.tif", GREYS.astype(np.float32) / 255),
    ],
)
def test_grey_of_any_depth_is_the_same_grey(tmp_path, name, values):
    Image.fromarray(values).save(tmp_path / name)
    assert np.array_equal(load_image(tmp_path / name), np.dstack([GREYS] * 3))


def halves(path):
    image = load_image(path)
    assert not image.info
    return [image.getpixel((x, 16)) for x in (16, 48)]


def test_a_phones_colour_profile_is_converted():
    assert np.allclose(halves(PHOTOS / "display-p3.png"), RED_AND_GREEN, atol=2)


@pytest.mark.parametrize("name", ["RGB.jpg", "RGB.heic", "RGB.tif", "RGB.webp", "RGB.avif", "RGBA.png", "P.png"])
def test_the_profile_is_converted_in_every_format_and_mode(tmp_path, name):
    with Image.open(PHOTOS / "display-p3.png") as photo:
        image = photo.convert(Path(name).stem, palette=Image.Palette.ADAPTIVE)
        image.save(tmp_path / name, icc_profile=photo.info["icc_profile"], quality=95)
    assert np.allclose(halves(tmp_path / name), RED_AND_GREEN, atol=4)


def test_a_heic_file_may_give_its_colour_space_by_codes(tmp_path):
    with Image.open(PHOTOS / "display-p3.png") as photo:
        image = Image.fromarray(np.asarray(photo))
    codes = {"save_nclx_profile": True, "matrix_coefficients": 6, "full_range_flag": 1, "quality": 95}
    image.save(tmp_path / "p3.heic", color_primaries=12, transfer_characteristics=13, **codes)
    assert np.allclose(halves(tmp_path / "p3.heic"), RED_AND_GREEN, atol=4)
    image.save(tmp_path / "hdr.heic", color_primaries=9, transfer_characteristics=16, **codes)
    with pytest.raises(ValueError, match=r"hdr\.heic.*high dynamic range"):
        load_image(tmp_path / "hdr.heic")


def test_a_heic_photo_is_turned_upright_once(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    load_image(PHOTOS / "display-p3.png").save(tmp_path / "a.heic", exif=exif.tobytes(), quality=95)
    upright = load_image(tmp_path / "a.heic")
    assert np.allclose([upright.getpixel((16, y)) for y in (16, 48)], RED_AND_GREEN, atol=4)


def test_a_grey_profile_is_converted(tmp_path):
    """The profile has a gamma of 1, so the file's values are linear light."""
    header = struct.pack(
        ">I4xI4s4s4s12x4s28x3i", 160, 0x02100000, b"mntr", b"GRAY", b"XYZ ", b"acsp", 63190, 65536, 54061
    )
    profile = header.ljust(128, b"\0") + struct.pack(">I4sII4s4xIH2x", 1, b"kTRC", 144, 14, b"curv", 1, 256)
    Image.fromarray(GREYS).save(tmp_path / "a.png", icc_profile=profile)
    expected = 255 * (1.055 * (GREYS / 255) ** (1 / 2.4) - 0.055).clip(0)
    assert np.allclose(load_image(tmp_path / "a.png"), expected[..., None], atol=1.5)


def test_a_damaged_profile_is_named_and_ignored(tmp_path):
    Image.fromarray(COLOURS).save(tmp_path / "a.png", icc_profile=b"no profile" * 20)
    with pytest.warns(UserWarning, match=r"profile of .*a\.png cannot be used"):
        assert np.array_equal(load_image(tmp_path / "a.png"), COLOURS)


def test_an_oddly_typed_exif_tag_does_not_stop_the_rotation():
    assert load_image(PHOTOS / "exif-odd-tag.jpg").size == (32, 64)


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("ending", ["jpg", "png", "webp"])
@given(
    tag=st.sampled_from([282, 296, 306, 34665, 34853]), kind=st.integers(0, 13), value=st.binary(min_size=4, max_size=4)
)
def test_no_other_exif_tag_stops_the_rotation(tmp_path, ending, tag, kind, value):
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIIHHI4sI", 8, 2, 274, 3, 1, 6, tag, kind, 1, value, 0)
    Image.fromarray(COLOURS).save(tmp_path / f"a.{ending}", exif=exif)
    assert load_image(tmp_path / f"a.{ending}").size == (6, 9)


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("exif", [b"nonsense", b"II*\0", b"II*\0\xff\xff\xff\xff"])
def test_exif_data_that_cannot_be_parsed_are_ignored(tmp_path, exif):
    Image.fromarray(COLOURS).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(load_image(tmp_path / "a.png"), COLOURS)


def test_cmyk_keeps_its_colour(tmp_path):
    Image.new("CMYK", (16, 16), (0, 255, 255, 0)).save(tmp_path / "red.jpg")
    assert np.allclose(load_image(tmp_path / "red.jpg"), [255, 0, 0], atol=2)


@given(colour=st.tuples(*[st.integers(0, 255)] * 3), alpha=st.integers(0, 255))
def test_alpha_is_laid_over_white(tmp_path, colour, alpha):
    Image.new("RGBA", (2, 2), (*colour, alpha)).save(tmp_path / "a.JPEG", format="PNG")
    expected = np.array(colour) * alpha / 255 + 255 - alpha
    assert np.allclose(load_image(tmp_path / "a.JPEG"), expected, atol=1)


def test_a_transparent_palette_entry_is_white(tmp_path):
    image = Image.new("P", (2, 2), 0)
    image.putpalette([0, 0, 0, 9, 9, 9])
    image.save(tmp_path / "a.gif", transparency=0)
    assert np.all(np.asarray(load_image(tmp_path / "a.gif")) == 255)


def test_broken_files_are_named(tmp_path):
    Image.fromarray(np.tile(COLOURS, (20, 20, 1))).save(tmp_path / "whole.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "whole.jpg").read_bytes()[:2000])
    (tmp_path / "page.jpg").write_text("<html>404</html>")
    Image.fromarray(GREYS.astype(np.float32)).save(tmp_path / "range.tif")
    touch(tmp_path, "phone.HEIC")
    for name in find_images(tmp_path).keys() - {"whole.jpg"}:
        with pytest.raises(ValueError, match=name):
            load_image(tmp_path / name)
    assert len(find_images(tmp_path)) == 5


@pytest.mark.parametrize("side", [9_000, 10_000, 50_000])
def test_an_image_past_the_limit_is_refused_from_its_header(tmp_path, side):
    (tmp_path / "huge.ppm").write_bytes(f"P6 {side} {side} 255 ".encode())
    with pytest.raises(ValueError, match=r"huge\.ppm has more than the limit of 80,000,000"):
        load_image(tmp_path / "huge.ppm")


def test_photos_are_read_without_the_vision_extra_and_all_else_gives_the_install_command():
    code = f"""
import sys
from importlib import import_module

sys.modules.update(dict.fromkeys(["torch", "torchvision", "timm", "safetensors", "sklearn", "lightning"]))
import perception

print(perception.load_image({str(PHOTOS / "display-p3.png")!r}).size)
for name in ["features.lookup", "classifier.training", "percepts", "alignment", "ssltt"]:
    try:
        import_module("perception." + name)
    except ModuleNotFoundError as error:
        print(error)
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert run.stdout.startswith("(64, 32)"), run.stderr
    assert run.stdout.count('pip install ".[vision]"') == 5
