import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.ops import roi_align

from perception.ssltt import load_footage, train
from perception.ssltt.footage import crop, draw_crops, to_pixels


def test_crops_cover_half_to_all_of_the_image_and_stay_inside():
    left, top, width, height = draw_crops(5000, 0.5, np.random.default_rng(0)).T
    np.testing.assert_allclose(np.quantile(width * height, [0, 0.5, 1]), [0.5, 0.75, 1], atol=0.01)
    np.testing.assert_allclose(np.quantile(width / height, [0, 1]), [3 / 4, 4 / 3], atol=0.01)
    assert min(left.min(), top.min()) >= 0
    assert max((left + width).max(), (top + height).max()) <= 1


def test_batched_crops_equal_torchvisions():
    images, windows = torch.rand(20, 3, 16, 16), draw_crops(20, 0.5, np.random.default_rng(0))
    boxes = torch.tensor(16 * np.hstack([windows[:, :2], windows[:, :2] + windows[:, 2:]]), dtype=torch.float32)
    expected = roi_align(images, list(boxes[:, None]), 16, sampling_ratio=1, aligned=True)
    torch.testing.assert_close(crop(images, windows), expected, atol=1e-5, rtol=0)


def test_a_frame_is_the_central_square_of_its_window():
    pixels = np.random.default_rng(0).integers(256, size=(32, 64, 3), dtype=np.uint8)
    image = Image.fromarray(pixels)
    assert np.array_equal(to_pixels(image, 32).permute(1, 2, 0), pixels[:, 16:48])
    assert np.array_equal(to_pixels(image, 16, (0.5, 0, 1, 0.5)).permute(1, 2, 0), pixels[:16, 40:56])


def test_a_broken_frame_is_named(frames, settings, tmp_path):
    (tmp_path / "broken.png").write_text("no image")
    broken = frames.assign(path=[str(tmp_path / "broken.png"), *frames["path"][1:]])
    with pytest.raises(ValueError, match=r"broken\.png"):
        load_footage(broken, settings)


def test_footage_for_other_settings_is_refused(frames, settings, tmp_path):
    with pytest.raises(ValueError, match="other settings"):
        train(load_footage(frames, settings), replace(settings, image_size=32), tmp_path / "run.safetensors")


def test_features_are_kept_until_the_frames_change(frames, frozen, tmp_path):
    own = frames[:3].assign(path=[shutil.copy(path, tmp_path) for path in frames["path"][:3]])
    cache = tmp_path / "features.safetensors"
    first = load_footage(own, frozen, cache=cache).values
    written = cache.stat().st_mtime_ns
    assert torch.equal(load_footage(own, frozen, cache=cache).values, first)
    assert cache.stat().st_mtime_ns == written
    Image.new("RGB", (24, 20), "white").save(own["path"][0])
    assert (load_footage(own, frozen, cache=cache).values != first).any(dim=1).tolist() == [True, False, False]
