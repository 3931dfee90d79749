from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from PIL import Image

import sequences
from perception.ssltt import Settings

CONTEXTS = {"red": "A", "blue": "A", "green": "B", "yellow": "B"}


@pytest.fixture(scope="session")
def frames(tmp_path_factory):
    """Four categories, told apart by colour, of three objects with six noisy frames each."""
    root, rng = tmp_path_factory.mktemp("clips"), np.random.default_rng(0)
    for category in CONTEXTS:
        colour = np.array(Image.new("RGB", (24, 20), category))
        for name in "abc":
            (root / category / name / "images").mkdir(parents=True)
            for frame in range(6):
                pixels = (0.6 * colour + rng.uniform(0, 100, colour.shape)).astype(np.uint8)
                Image.fromarray(pixels).save(root / category / name / "images" / f"{frame:03}.png")
    return sequences.select_objects(sequences.read_clips(root), CONTEXTS)


@pytest.fixture(scope="session")
def settings():
    return Settings.preset("small", image_size=16, hidden_size=16, output_size=8, batch_size=16, steps=8, mean_clip=3)


@pytest.fixture
def frozen(settings, monkeypatch):
    """Settings with a frozen pretrained encoder, whose published weights are stood in for by seeded ones."""
    create = timm.create_model

    def offline(name, pretrained, **options):
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(int(pretrained))
            return create(name, **options)

    monkeypatch.setattr(timm, "create_model", offline)
    return replace(settings, encoder="test_efficientnet", pretrained=True, frozen=True, min_crop=1)
