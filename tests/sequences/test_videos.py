import os
import shutil
import wave
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sequences import read_clips, videos
from tests.sequences.films import film, greys


def pictures(root, **options):
    return [np.asarray(Image.open(path)) for path in read_clips(root, **options)["path"]]


def shades(root, **options):
    return [round(picture.mean() / 10) for picture in pictures(root, **options)]


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((1, 0, 0, 1), lambda stored: stored),
        ((0, 1, -1, 0), lambda stored: np.rot90(stored, -1)),  # a phone held upright
        ((-1, 0, 0, -1), lambda stored: np.rot90(stored, 2)),
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, 1), np.fliplr),
        ((0, 1, 1, 0), lambda stored: stored.swapaxes(0, 1)),
    ],
)
def test_frames_are_turned_as_a_player_turns_them(tmp_path, matrix, shown):
    stored = np.kron([[[250, 0, 0], [0, 250, 0]], [[0, 0, 250], [250, 250, 250]]], np.ones((16, 32, 1)))
    film(tmp_path / "mug/a.mp4", [stored] * 2, matrix=matrix)
    first = pictures(tmp_path)[0]
    assert first.shape == shown(stored).shape
    assert np.abs(first - shown(stored)).mean() < 10


@pytest.mark.parametrize(("name", "codec"), [("a.MOV", "mpeg4"), ("a.mkv", "mpeg4"), ("a.mp4", "libx264")])
def test_a_variable_frame_rate_is_sampled_by_time_and_no_frame_is_repeated(tmp_path, name, codec):
    times = [*range(0, 1000, 50), 1000, 1500, 3000]
    film(tmp_path / "mug" / name, greys(range(10, 240, 10)), times, codec=codec)
    assert shades(tmp_path) == [1, 6, 11, 16, 21, 22, 23]
    assert shades(tmp_path, fps=1) == [1, 21, 23]


def test_tags_in_a_cameras_own_encoding_do_not_stop_the_read(tmp_path):
    path = film(tmp_path / "mug/a.mp4", greys([10, 20]))
    assert b"VideoHandler" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"VideoHandler", "VidéoHandler".encode("latin-1")))
    assert shades(tmp_path) == [1, 2]


def test_oblong_pixels_become_square_and_large_frames_small(tmp_path):
    film(tmp_path / "mug/a.mp4", greys([10, 20]), pixel_aspect=2)
    assert (pictures(tmp_path)[0].shape, pictures(tmp_path, side=16)[0].shape) == ((32, 96, 3), (16, 48, 3))


def test_which_files_are_one_object(tmp_path):
    for name, values in {"a.mp4": [10, 20], "b/10.mp4": [50], "b/2.mp4": [30, 40], "c.mp4": [0], "d.mov": [0]}.items():
        film(tmp_path / "mug" / name, greys(values))
    film(tmp_path / "mug/c/source.mp4", greys([0]))
    for name in ("c/1.png", "d.png"):
        Image.new("L", (8, 8), 90).save(tmp_path / "mug" / name)
    frames = read_clips(tmp_path).assign(shade=shades(tmp_path))
    assert frames.groupby("object")["shade"].agg(list).to_dict() == {
        "mug/a.mp4": [1, 2],
        "mug/b": [3, 4, 5],
        "mug/c": [9],
        "mug/d.png": [9],
    }


def test_a_video_is_decoded_once_and_again_when_it_changes(tmp_path, monkeypatch):
    film(tmp_path / "mug/a.mp4", greys([70, 80]))
    first = read_clips(tmp_path)
    with monkeypatch.context() as patch:
        patch.delattr(videos, "decode")
        assert read_clips(tmp_path).equals(first)
    shutil.rmtree(Path(first["path"][0]).parent)
    assert shades(tmp_path) == [7, 8]
    film(tmp_path / "mug/a.mp4", greys([120, 130]))
    assert shades(tmp_path) == [12, 13]


def test_frames_are_made_in_no_private_folder(tmp_path, monkeypatch):
    """On Windows, files keep a private folder's access rights when they are moved out of it."""
    film(tmp_path / "mug/a.mp4", greys([30, 150]))
    modes, mkdir = [], os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode=0o777: modes.append(mode) or mkdir(path, mode))
    assert shades(tmp_path) == [3, 15]
    assert set(modes) == {0o777}


def sound(path):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(800))


def halved(path, **options):
    noise = np.random.default_rng(0).integers(256, size=(60, 32, 32, 3))
    content = film(path, noise, **options).read_bytes()
    path.write_bytes(content[: len(content) // 2])


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.mp4", Path.touch, "no frames"),
        ("a.mp4", lambda path: path.write_text("no video"), "no frames"),
        ("a.mp4", lambda path: film(path, []), "no frames"),
        ("a.avi", lambda path: film(path, []), "no frames"),
        ("a.mov", sound, "no video track"),
        ("a.mp4", halved, "damaged"),
        ("a.h264", lambda path: film(path, greys([1, 2]), codec="libx264"), "when its frames were filmed"),
    ],
)
def test_an_unusable_video_is_refused_by_name_and_cause(tmp_path, monkeypatch, name, write, cause):
    monkeypatch.setenv("BLICKET_CACHE", str(tmp_path / ".cache"))
    (tmp_path / "mug").mkdir()
    write(tmp_path / "mug" / name)
    with pytest.raises(ValueError, match=f"{name} .*{cause}"):
        read_clips(tmp_path)
    assert not list((tmp_path / ".cache/frames").iterdir())


def test_a_video_that_ends_early_is_pointed_out(tmp_path):
    halved(tmp_path / "mug/a.mkv")
    with pytest.warns(UserWarning, match="15 s long, but its frames end after"):
        read_clips(tmp_path)


@pytest.mark.parametrize("fps", [0, -1, np.nan, np.inf])
def test_an_impossible_rate_is_refused(tmp_path, fps):
    with pytest.raises(ValueError, match="fps is"):
        read_clips(tmp_path, fps=fps)
