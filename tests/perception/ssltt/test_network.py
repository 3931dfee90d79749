from dataclasses import asdict, replace

import pytest
import torch
from torch import nn

from perception.ssltt import Settings, nt_xent
from perception.ssltt.network import Network


def test_the_paper_preset_has_every_setting_of_the_paper():
    paper = {"encoder": "resnet50", "pretrained": False, "hidden_size": 1024, "output_size": 512, "epochs": 100}
    paper |= {"steps": None, "learning_rate": 1e-3, "weight_decay": 1e-6, "batch_size": 512, "losses": "both"}
    paper |= {"temporal_temperature": 0.5, "label_temperature": 0.1, "p_switch": 0.1, "window": 2, "mean_clip": 8}
    paper |= {"coverage": 0.8, "min_crop": 0.5, "fresh_streams": False, "zero_offset": False, "shifted_clips": False}
    assert paper.items() <= asdict(Settings.preset("paper")).items()
    with torch.device("meta"):
        network = Network(Settings.preset("paper"), 80)
    assert sum(weight.numel() for weight in network.backbone.parameters()) == 23_508_032  # He et al., without the fc
    for head, width in [(network.heads["ssltt"], 2048), (network.heads["vla"], 2048), (network.label_encoder, 80)]:
        assert [type(layer) for layer in head] == [nn.Linear, nn.BatchNorm1d, nn.ReLU] * 2 + [nn.Linear]
        assert [tuple(layer.weight.shape) for layer in head[::3]] == [(1024, width), (1024, 1024), (512, 1024)]


def test_the_losses_are_taken_at_the_heads_outputs_and_labels_meet_anchors_only(settings):
    network = Network(settings, 3).eval()
    images, categories = torch.rand(8, 3, 16, 16), torch.tensor([0, 2, 2, 1])
    layers, losses = network.layers(images), network(images, categories)
    assert list(layers) == ["representation", "ssltt1", "ssltt2", "ssltt_output", "vla1", "vla2", "vla_output"]
    assert [bool((layers[name] < 0).any()) for name in ("ssltt1", "ssltt2", "ssltt_output")] == [False, False, True]
    words = network.label_encoder(torch.eye(3)[categories])
    expected = {
        "temporal": nt_xent(*layers["ssltt_output"].chunk(2), settings.temporal_temperature),
        "label": nt_xent(layers["vla_output"][:4], words, settings.label_temperature),
    }
    torch.testing.assert_close(losses, expected)


@pytest.mark.parametrize("encoder", ["mobilenetv3_small_050", "test_vit"])
def test_other_timm_models_serve(settings, encoder):
    network = Network(replace(settings, encoder=encoder, image_size=32), 3)
    assert network.layers(torch.rand(2, 3, 32, 32))["ssltt2"].shape == (2, settings.hidden_size)


@pytest.mark.parametrize(
    "bad",
    [
        {"steps": 0},
        {"steps": 1.5},
        {"batch_size": True},
        {"frozen": "no"},
        {"losses": "time"},
        {"p_switch": 2},
        {"learning_rate": float("nan")},
        {"image_size": 5000},
        {"pretrained": True},
        {"temprature": 1},
    ],
)
def test_bad_settings_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        Settings.preset("small", **bad)


def test_epochs_replace_a_presets_steps():
    assert Settings.preset("small", epochs=3).steps is None


def test_an_unknown_encoder_is_named(settings):
    with pytest.raises(ValueError, match="resnet51"):
        Network(replace(settings, encoder="resnet51"), 3)
