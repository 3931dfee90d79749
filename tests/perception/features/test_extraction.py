import hashlib
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from torch import nn
from torchvision.transforms import ToTensor

from perception import Encoder, extract_features, find_images, load_encoder, perceive, pretrained_classifier
from perception.features import extraction
from perception.features.cache import open_cache
from perception.features.encoders import TimmFeatures

FIXTURES = Path(__file__).parents[2] / "fixtures"


class Corner:
    """Takes the four top left pixels, and counts its calls."""

    calls = 0

    def __call__(self, image):
        self.calls += 1
        return torch.tensor(np.array(image)[:2, :2]).permute(2, 0, 1).float()


def flat(folder, name, value):
    (folder / name).write_bytes(b"P6 2 2 255 " + bytes([value] * 12))


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.setenv("BLICKET_CACHE", str(tmp_path / "cache"))
    (tmp_path / "photos").mkdir()
    for value in range(5):
        flat(tmp_path / "photos", f"{value}.ppm", value)
    return tmp_path / "photos"


def pixels():
    encoder = Encoder(nn.Flatten(), Corner())
    encoder.transform.calls = 0
    return encoder


@pytest.mark.parametrize("batch_size", [1, 2, 9])
def test_there_is_one_row_per_file_whatever_the_batch(photos, batch_size):
    shutil.copy(photos / "3.ppm", photos / "copy.ppm")
    features = extract_features(photos, pixels(), batch_size=batch_size)
    assert features["item"].values.tolist() == ["0.ppm", "1.ppm", "2.ppm", "3.ppm", "4.ppm", "copy.ppm"]
    assert np.array_equal(features, np.repeat([[0], [1], [2], [3], [4], [3]], 12, axis=1))


def test_a_changed_file_is_not_served_stale(photos):
    extract_features(photos, pixels())
    before = (photos / "1.ppm").stat()
    flat(photos, "1.ppm", 77)
    os.utime(photos / "1.ppm", ns=(before.st_atime_ns, before.st_mtime_ns))
    encoder = pixels()
    assert extract_features(photos, encoder)[:, 0].values.tolist() == [0, 77, 2, 3, 4]
    assert encoder.transform.calls == 1


def test_features_cached_from_unconverted_colours_are_not_served(tmp_path):
    photo, encoder = Path(__file__).parents[1] / "photos" / "display-p3.png", pixels()
    with open_cache(tmp_path / "cache", encoder) as cache:
        cache.put([hashlib.sha256(photo.read_bytes()).digest()], np.full((1, 12), 184.0))
    assert extract_features(photo, encoder, cache=tmp_path / "cache")[0, 0] == pytest.approx(200, abs=2)


def test_a_stopped_run_goes_on(photos):
    (photos / "4.ppm").write_bytes(b"P6 2 2 255 cut")
    with pytest.raises(ValueError, match=r"4\.ppm"):
        extract_features(photos, pixels(), batch_size=2)
    flat(photos, "4.ppm", 4)
    encoder = pixels()
    assert extract_features(photos, encoder)[:, 0].values.tolist() == [0, 1, 2, 3, 4]
    assert encoder.transform.calls == 1


def test_other_weights_code_or_preprocessing_get_their_own_features(photos):
    class Scaled(nn.Module):
        def __init__(self, weight, factor):
            super().__init__()
            self.weight, self.factor = nn.Parameter(torch.tensor(weight)), factor

        def forward(self, images):
            return images * self.weight * self.factor

    def last(module, transform):
        return extract_features(photos, Encoder(module, transform))[4, 0].item()

    assert last(Scaled(1.0, 1), Corner()) == 4
    assert last(Scaled(2.0, 1), Corner()) == 8
    assert last(Scaled(1.0, 3), Corner()) == 12
    assert last(Scaled(1.0, 1), lambda image: Corner()(image) + 1) == 5


def test_no_cache_leaves_no_file(photos, tmp_path):
    extract_features(photos, pixels(), cache=False)
    assert not (tmp_path / "cache").exists()


def test_a_cache_of_the_first_format_is_read(photos, tmp_path):
    cache = shutil.copy(FIXTURES / "features-v1.sqlite", tmp_path)
    encoder = pixels()
    assert extract_features(photos, encoder, cache=cache)[:, 5].values.tolist() == [0, 1, 2, 3, 4]
    assert encoder.transform.calls == 0


@pytest.mark.parametrize(
    ("change", "message"), [("user_version = 2", "format version 2"), ("application_id = 7", "not a feature cache")]
)
def test_a_later_or_foreign_database_is_refused(photos, tmp_path, change, message):
    cache = shutil.copy(FIXTURES / "features-v1.sqlite", tmp_path)
    with closing(sqlite3.connect(cache)) as connection:
        connection.execute(f"PRAGMA {change}")
    with pytest.raises(ValueError, match=message):
        extract_features(photos, pixels(), cache=cache)


def test_a_damaged_cache_is_named(photos, tmp_path):
    (tmp_path / "bad.sqlite").write_text("not a database, " * 20)
    with pytest.raises(OSError, match=r"bad\.sqlite.*Delete it"):
        extract_features(photos, pixels(), cache=tmp_path / "bad.sqlite")


def test_features_past_memory_are_mapped_from_a_file(photos, monkeypatch):
    monkeypatch.setattr(extraction.psutil, "virtual_memory", lambda: SimpleNamespace(available=100))
    features = extract_features(photos, pixels())
    assert isinstance(features.values.base, np.memmap)
    assert features[:, 0].values.tolist() == [0, 1, 2, 3, 4]


def test_a_users_module_is_left_alone_and_may_use_view(photos):
    class Viewing(nn.Sequential):
        def forward(self, images):
            return super().forward(images).view(len(images), -1)

    module = Viewing(nn.Conv2d(3, 4, 1), nn.Dropout(0.5))
    features = extract_features(photos, Encoder(module, Corner()))
    assert module.training
    assert module[0].weight.requires_grad
    assert np.allclose(features[2], module.eval()(torch.full((1, 3, 2, 2), 2.0)).detach()[0], atol=1e-6)


def test_unusable_encoders_are_refused(photos):
    class Log(nn.Module):
        def forward(self, images):
            return images.log()

    class Noisy(nn.Module):
        def forward(self, images):
            return nn.functional.dropout(images, training=True)

    with pytest.raises(ValueError, match="other features each time"):
        Encoder(Noisy(), ToTensor())
    with pytest.raises(ValueError, match="random"):
        Encoder(nn.Flatten(), lambda image: torch.rand(3, 2, 2))
    with pytest.raises(ValueError, match=r"Encoder\(module, transform\)"):
        extract_features(photos, nn.Flatten())
    with pytest.raises(ValueError, match=r"infinity for .*0\.ppm"):
        extract_features(photos, Encoder(Log(), lambda image: Corner()(image)[1:, 1:, 1:]), cache=False)
    with pytest.raises(ValueError, match=r"resnet18\.a1_in1k"):
        load_encoder("resnet18.a1_in1")
    with pytest.raises(ValueError, match="different shapes"):
        extract_features(photos, Encoder(nn.AdaptiveAvgPool2d(1), ToTensor()))
    with pytest.raises(ValueError, match="16 to 2048"):
        load_encoder("gist", image_size=0)
    with pytest.raises(ValueError, match="no ImageNet head"):
        perceive(photos, "gist")


@pytest.mark.parametrize(("cycles", "scale_start", "orientations"), [(0.3, 0, 8), (0.3 / 1.85, 8, 8), (0.088, 16, 4)])
@pytest.mark.parametrize("turn", [0, 0.25, 0.5])
def test_gist_answers_to_a_grating_of_its_scale_orientation_and_place(
    tmp_path, cycles, scale_start, orientations, turn
):
    y, x = np.indices((64, 64))
    wave = np.cos(2 * np.pi * cycles * (x * np.cos(np.pi * turn) - y * np.sin(np.pi * turn)))
    Image.fromarray((128 + 20 * wave * (y < 32)).astype(np.uint8)).save(tmp_path / "a.png")
    energy = extract_features(tmp_path, "gist", cache=False).values.reshape(3, 20, 4, 4)[0]
    strongest = energy[:, :2].sum(axis=(1, 2)).argmax()
    assert strongest == scale_start + turn * orientations
    assert energy[strongest, 0].min() > 5 * energy[strongest, 3].max()


@pytest.mark.slow
def test_a_timm_model_gives_timms_own_features_and_probabilities(tmp_path):
    image = Image.fromarray(np.random.default_rng(0).integers(256, size=(9, 12, 3), dtype=np.uint8)).resize((320, 240))
    image.save(tmp_path / "a.png")
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    batch = timm.data.create_transform(**timm.data.resolve_model_data_config(model))(image)[None]
    encoder = load_encoder("resnet18.a1_in1k")
    percepts = perceive(tmp_path, encoder, cache=False)
    with torch.no_grad():
        assert np.allclose(percepts, model(batch).softmax(1), rtol=1e-3)
        model.reset_classifier(0)
        assert np.allclose(extract_features(tmp_path, encoder, cache=False), model(batch), atol=1e-4)
    assert (percepts["leaf"][251], percepts["leaf_name"][251]) == ("n02110341", "dalmatian")
    assert percepts.attrs["blicket_format"] == "percepts"


@pytest.mark.parametrize("name", ["test_vit", "test_convnext", "dla46_c", "mobilenetv3_small_050"])
def test_other_kinds_of_head_are_read_off_exactly(name):
    torch.manual_seed(0)
    model = timm.create_model(name).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    encoder = Encoder(TimmFeatures(model), transform)
    head = pretrained_classifier(encoder)
    batch = torch.rand_like(encoder.test_card)
    with torch.no_grad():
        expected = model(batch).numpy()
    assert np.allclose(encoder(batch) @ head.weights.T + head.bias, expected, atol=1e-3 * np.ptp(expected))


@pytest.mark.slow
def test_the_pretrained_head_names_real_photos(data):
    photos = dict(list(find_images(data / "imagenet-val").items())[::15])
    top = perceive(photos, "resnet18.a1_in1k", cache=False).idxmax("leaf")
    assert np.mean([item.startswith(leaf) for item, leaf in zip(photos, top.values, strict=True)]) > 0.55
