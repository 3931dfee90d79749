import json

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.spatial.distance import pdist

from perception import (
    extract_features,
    load_classifier,
    load_encoder,
    perceive,
    train_classifier,
)
from tests.perception.tiny import draw_noise, save_model

pytestmark = pytest.mark.slow  # The first to run imports transformers.


@pytest.mark.parametrize(
    ("kind", "theirs"),
    [
        ("dinov2", lambda model, pixels: model(pixels).last_hidden_state[:, 0]),
        ("vit", lambda model, pixels: model.vit(pixels).last_hidden_state[:, 0]),
        ("resnet", lambda model, pixels: model.resnet(pixels).pooler_output.flatten(1)),
        ("siglip", lambda model, pixels: model(torch.zeros(1, 64, dtype=int), pixels).image_embeds),
    ],
)
def test_a_transformers_model_gives_its_own_features_at_any_size(kind, theirs, tmp_path):
    model, processor = save_model(kind, tmp_path / "model")
    images = draw_noise(tmp_path / "photos", 3)
    with torch.no_grad():
        expected = theirs(model, processor(images, return_tensors="pt")["pixel_values"])
    assert np.allclose(extract_features(tmp_path / "photos", str(tmp_path / "model")), expected, atol=1e-4)
    larger = load_encoder(tmp_path / "model", image_size=48)
    assert (larger.image_size, larger.n_features) == (48, 16)


def test_a_masked_autoencoder_sees_the_whole_photo_and_repeats_itself(tmp_path):
    model, processor = save_model("mae", tmp_path / "model")
    pixels = processor(draw_noise(tmp_path / "photos", 3), return_tensors="pt")["pixel_values"]
    once, again = (extract_features(tmp_path / "photos", str(tmp_path / "model"), cache=False) for _ in range(2))
    assert np.array_equal(once, again)
    with torch.no_grad():
        assert not np.allclose(once, model(pixels).last_hidden_state[:, 0], atol=1e-3)
        model.config.mask_ratio = 0.0
        assert np.allclose(once, model(pixels).last_hidden_state[:, 0], atol=1e-4)
    assert load_encoder(tmp_path / "model", image_size=48).image_size == 48


def test_siglip_2_with_flexible_shapes_gets_the_patches_that_its_processor_would_cut(tmp_path):
    model, processor = save_model("siglip2", tmp_path / "model")
    squares = [image.resize((32, 32), Image.Resampling.BILINEAR) for image in draw_noise(tmp_path / "photos", 3)]
    with torch.no_grad():
        expected = model(torch.zeros(1, 64, dtype=int), **processor(squares, return_tensors="pt")).image_embeds
    assert np.allclose(extract_features(tmp_path / "photos", str(tmp_path / "model")), expected, atol=1e-4)
    assert load_encoder(tmp_path / "model", image_size=48).image_size == 48


def test_joined_encoders_average_their_cosines_and_serve_a_stored_classifier(tmp_path):
    save_model("dinov2", folder := tmp_path / "a+b")
    for seed, name in enumerate("xy"):
        images = draw_noise(tmp_path / "photos" / name, 5, seed)
    joined = load_encoder(f"{folder}+gist")
    features = extract_features(tmp_path / "photos", joined)
    apart = [pdist(extract_features(tmp_path / "photos", name), "cosine") for name in (str(folder), "gist")]
    assert np.allclose(pdist(features, "cosine"), np.mean(apart, axis=0), atol=1e-5)
    assert np.allclose(joined(torch.stack([joined.transform(image) for image in images])), features[5:], atol=1e-5)
    (classifier := train_classifier(features)).save(tmp_path / "classifier.safetensors")
    again = perceive(tmp_path / "photos", classifier=load_classifier(tmp_path / "classifier.safetensors"))
    assert np.allclose(again, classifier.percepts(features))


def test_what_is_no_vision_model_is_refused_by_cause(tmp_path):
    save_model("bert", tmp_path / "text")
    for name in ("cut", "deeper"):
        save_model("dinov2", tmp_path / name)
    (tmp_path / "cut/model.safetensors").write_bytes((tmp_path / "cut/model.safetensors").read_bytes()[:999])
    config = tmp_path / "deeper/config.json"
    deeper = {key: x for key, x in json.loads(config.read_text()).items() if not key.startswith(("stage", "out_"))}
    config.write_text(json.dumps(deeper | {"num_hidden_layers": 2}))
    for name, cause in [
        (tmp_path / "text", "takes no photos"),
        (tmp_path / "cut", "cannot be read"),
        (tmp_path / "deeper", "lacks .* of its weights"),
        (tmp_path, "no config.json"),
        (tmp_path / "deeper/model.safetensors", "Give its folder"),
        (tmp_path / "absent", "no folder"),
        ("gist+", "without a name"),
    ]:
        with pytest.raises(ValueError, match=cause):
            load_encoder(name)


@pytest.mark.parametrize(("name", "mend"), [("owner/model", "--encoder FOLDER"), ("test_vit", "local-dir:FOLDER")])
def test_a_failed_download_says_how_to_use_a_local_folder(name, mend, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(OSError, match=f"could not be fetched.*{mend}"):
        load_encoder(name)
