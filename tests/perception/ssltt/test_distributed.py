"""Run as a script under torchrun, this file is also the job that its test starts."""

import json
import os
import socket
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import pandas as pd
import pytest
import torch

from perception.ssltt import Settings, train
from perception.ssltt.checkpoint import Checkpoint

# The second encoder's batch norms have their activations folded in.
CASES = {"small": {}, "timm": {"encoder": "test_efficientnet", "image_size": 32}, "label": {"losses": "label"}}


def train_all(frames, settings, folder):
    for name, changes in CASES.items():
        train(frames, replace(settings, steps=1, **changes), folder / f"{name}.safetensors", device="cpu")
    for steps in (2, 4):
        train(frames, replace(settings, steps=steps), folder / "resumed.safetensors", device="cpu")


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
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

    for name in [*CASES, "resumed"]:
        one, two = (Checkpoint.read(tmp_path / count / f"{name}.safetensors") for count in ("one", "two"))
        # After one step, AdamW's first moment is a tenth of the gradient.
        moments = [key for key in one.optimizer if key.endswith(".exp_avg")]
        gradient, other = (torch.cat([run.optimizer[key].flatten() for key in moments]) for run in (one, two))
        assert (gradient - other).norm() < 1e-3 * gradient.norm(), name
        torch.testing.assert_close(one.losses, two.losses, rtol=1e-4, atol=0)
        torch.testing.assert_close(one.network, two.network, rtol=1e-3, atol=1e-4)


if __name__ == "__main__":
    job = Path(sys.argv[1])
    train_all(pd.read_csv(job / "frames.csv"), Settings(**json.loads((job / "settings.json").read_text())), job / "two")
    assert torch.distributed.get_world_size() == 2
