import lzma
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from perception import storage
from perception.images import load_image
from perception.ssltt import embed, load_encoder, train
from perception.ssltt.checkpoint import Checkpoint

FIXTURES = Path(__file__).parents[2] / "fixtures"


def test_an_encoder_gives_the_layers_that_were_evaluated(frames, settings, tmp_path):
    path = tmp_path / "run.safetensors"
    train(frames, settings, path)
    for layer, expected in embed(path, frames[:2]).items():
        encoder = load_encoder(path, layer)
        with torch.no_grad():
            features = encoder(torch.stack([encoder.transform(load_image(image)) for image in frames["path"][:2]]))
        np.testing.assert_allclose(features, expected, atol=1e-5)


def test_a_version_1_checkpoint_opens(tmp_path):
    path = tmp_path / "run.safetensors"
    path.write_bytes(lzma.decompress((FIXTURES / "ssltt-checkpoint-v1.safetensors.xz").read_bytes()))
    encoder = load_encoder(path, "ssltt_output")
    features = encoder(encoder.transform(Image.radial_gradient("L"))[None])
    np.testing.assert_allclose(features.detach()[0], [0.220248, 0.348785, -0.0481995], rtol=1e-4)
    assert Checkpoint.read(path).log.shape == (2, 2)


def test_version_1_features_open():
    tensors, source = storage.read_tensors(FIXTURES / "ssltt-features-v1.safetensors", "ssltt-features")
    assert (tensors["features"].shape, source["encoder"], source["image_size"]) == ((2, 512), "resnet18.a1_in1k", 128)


def test_other_files_are_refused_by_name(tmp_path):
    path = tmp_path / "run.safetensors"
    with pytest.raises(FileNotFoundError, match=r"run\.safetensors"):
        load_encoder(path)
    for metadata, cause in [
        (None, "holds no ssltt-checkpoint"),
        ({"blicket_format": "ssltt-checkpoint", "format_version": "2"}, "version 2.*Upgrade"),
    ]:
        save_file({"weight": torch.ones(3)}, path, metadata)
        with pytest.raises(ValueError, match=cause):
            load_encoder(path)
    path.write_bytes(path.read_bytes()[:-2])
    with pytest.raises(ValueError, match="damaged"):
        load_encoder(path)
