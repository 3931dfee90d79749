import numpy as np
import pytest
from PIL import Image

# Sixteen classes in a binary tree four levels deep: `0110` lies under `011`, `01` and `0`.
CLASSES = [f"{number:04b}" for number in range(16)]


@pytest.fixture(scope="session")
def lay_out():
    """Writes nested class folders of striped photos, in which each quarter's direction is one bit of the class."""

    def write(folder, n_photos, seed):
        generator = np.random.default_rng(seed)
        stripes = 90 * np.sin(np.indices((16, 16)))
        for name in CLASSES:
            path = folder.joinpath(*(f"c{name[:depth]}" for depth in range(1, 5)))
            path.mkdir(parents=True)
            a, b, c, d = (stripes[int(bit)] for bit in name)
            for number in range(n_photos):
                grey = 128 + np.block([[a, b], [c, d]]) + generator.uniform(-30, 30, (32, 32))
                Image.fromarray(grey.astype(np.uint8)).save(path / f"{name}-{number}.png")
        return folder

    return write


@pytest.fixture(scope="session")
def photos(lay_out, tmp_path_factory):
    return lay_out(tmp_path_factory.mktemp("photos"), 8, seed=0)


@pytest.fixture
def undrawn(monkeypatch):
    """Reports make their figures but do not render them, which takes most of a small command's time."""
    monkeypatch.setattr("experiments.report.Report.figure", lambda *_, **__: None)
