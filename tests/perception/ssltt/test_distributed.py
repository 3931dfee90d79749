"""Run as a script under torchrun, this file is also the job that its test starts."""

import json
import os
import socket
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
import timm
import torch

from perception.ssltt import Settings, train
from perception.ssltt.checkpoint import Checkpoint

# The second encoder's batch norms have their activations folded in.
CASES = {"small": {}, "timm": {"encoder": "test_efficientnet", "image_size": 32}, "label": {"losses": "label"}}
# The preset's features are computed once. With crops, its encoder sees every batch.
FROZEN = {"frozen": {}, "frozen-with-crops": {"min_crop": 0.5}}
CREATE = timm.create_model


def seeded_for_published(name, pretrained, **options):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(1)
        return CREATE(name, **options)


def train_all(frames, settings, folder):
    for name, changes in CASES.items():
        train(frames, replace(settings, steps=1, **changes), folder / f"{name}.safetensors", device="cpu")
    brief = {"encoder": "test_resnet", "image_size": 32, "batch_size": 16, "steps": 1, "learning_rate": 1e-5}
    with patch("timm.create_model", seeded_for_published):
        for name, changes in FROZEN.items():
            train(frames, Settings.preset("frozen", **brief, **changes), folder / f"{name}.safetensors", device="cpu")
    for steps in (2, 4):
        train(frames, replace(settings, steps=steps), folder / "resumed.safetensors", device="cpu")


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
@pytest.mark.slow
def test_two_processes_have_the_gradients_of_one_with_the_joined_batch(frames, settings, tmp_path):
    settings = replace(settings, learning_rate=1e-5)
    frames.to_csv(tmp_path / "frames.csv")
    (tmp_path / "settings.json").write_text(json.dumps(asdict(settings)))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, *launcher, __file__, tmp_path], env=environment, check=True, timeout=600)
    train_all(frames, settings, tmp_path / "one")

    for name in [*CASES, *FROZEN, "resumed"]:
        one, two = (Checkpoint.read(tmp_path / count / f"{name}.safetensors") for count in ("one", "two"))
        # After one step, AdamW's first moment is a tenth of the gradient.
        moments = [key for key in one.optimizer if key.endswith(".exp_avg")]
        gradient, other = (torch.cat([run.optimizer[key].flatten() for key in moments]) for run in (one, two))
        assert (gradient - other).norm() < 1e-3 * gradient.norm(), name
        torch.testing.assert_close(one.losses, two.losses, rtol=1e-4, atol=0)
        torch.testing.assert_close(one.network, two.network, rtol=1e-3, atol=1e-4)
        if name in FROZEN:
            assert not any(two.network[key] for key in two.network if "backbone" in key and "tracked" in key)


if __name__ == "__main__":
    job = Path(sys.argv[1])
    train_all(pd.read_csv(job / "frames.csv"), Settings(**json.loads((job / "settings.json").read_text())), job / "two")
    assert torch.distributed.get_world_size() == 2
