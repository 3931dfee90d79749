from pathlib import Path

import numpy as np
import pytest

from sequences import read_clips, simulate_camera


def lay_out(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def test_mvimgnets_layout_is_read_in_the_order_of_the_frames(tmp_path):
    frames = ["10.jpg", "2.JPG", "1.jpg", "1_bg_removed.png", "._1.jpg", "Thumbs.db"]
    lay_out(tmp_path, *(f"17/00a/images/{name}" for name in frames), "17/00a/sparse/0/images.bin", "17/00a/mask.png")
    lay_out(tmp_path, "8/00a/1.png", "8/00a/2.png", "notes.txt")
    clips = read_clips(tmp_path)
    assert [Path(path).name for path in clips["path"]] == ["1.png", "2.png", "1.jpg", "2.JPG", "10.jpg"]
    assert clips["object"].tolist() == ["8/00a"] * 2 + ["17/00a"] * 3
    assert clips["frame"].tolist() == [0, 1, 0, 1, 2]
    assert set(read_clips(tmp_path, [17])["category"]) == {"17"}


def test_photos_in_class_folders_are_objects_of_one_frame(tmp_path):
    clips = read_clips(lay_out(tmp_path, "cat/a.jpg", "cat/b.jpg", "dog/images/a.jpg", "dog/images/b.jpg"))
    assert clips["object"].tolist() == ["cat/a.jpg", "cat/b.jpg", "dog/images/a.jpg", "dog/images/b.jpg"]
    assert all(Path(path).is_file() for path in clips["path"])


def test_what_cannot_be_read_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="no folder"):
        read_clips(tmp_path / "absent")
    with pytest.raises(ValueError, match=r"no frames.*CATEGORY/clip\.mp4"):
        read_clips(lay_out(tmp_path, "mug/one/notes.txt", "video.mp4"))
    with pytest.warns(UserWarning, match="mug/one"):
        read_clips(lay_out(tmp_path, "mug/two/1.jpg"))
    with pytest.raises(ValueError, match="named like 'mug'"):
        read_clips(tmp_path, ["17"])


def test_the_camera_glides_over_photos_and_leaves_clips_alone(tmp_path):
    photos = read_clips(lay_out(tmp_path, *(f"cat/{n}.jpg" for n in range(50)), "dog/rex/1.jpg", "dog/rex/2.jpg"))
    clips = simulate_camera(photos, 5, min_area=0.6, seed=1)
    windows = clips[["left", "top", "right", "bottom"]].to_numpy()
    assert clips["frame"].tolist() == [0, 1, 2, 3, 4] * 50 + [0, 1]
    assert windows[-2:].tolist() == [[0, 0, 1, 1]] * 2
    filmed = windows[:-2].reshape(50, 5, 4)
    area = (filmed[..., 2:] - filmed[..., :2]).prod(axis=-1)
    assert 0.6 <= area.min() < 0.65
    assert 0 <= filmed.min() <= filmed.max() <= 1
    assert np.abs(np.diff(filmed, axis=1)).sum(axis=-1).min() > 0
    np.testing.assert_allclose(np.diff(filmed, 2, axis=1), 0, atol=1e-12)
    assert clips.equals(simulate_camera(photos, 5, min_area=0.6, seed=1))
    assert clips.equals(simulate_camera(clips))


def test_eth80(data):
    frames = read_clips(data / "eth80")
    assert (frames["category"].nunique(), frames["object"].nunique(), len(frames)) == (8, 80, 80 * 41)
