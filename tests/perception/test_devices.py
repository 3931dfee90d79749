"""Faults of GPUs, simulated. "cpu:1" computes on the CPU, but is not equal to it, so it stands in for a GPU."""

import numpy as np
import pytest
import torch
from torch import nn
from torchvision import transforms

from perception import Encoder, devices, extract_features
from perception.devices import CPU, find_device
from perception.features.runner import Runner
from tests.perception.tiny import draw_noise

GPU = torch.device("cpu", 1)
RESIZE = transforms.Compose([transforms.Resize((8, 8)), transforms.ToTensor()])
NO_KERNEL = RuntimeError("CUDA error: no kernel image is available for execution on the device\nAnd more advice.")
FULL = [torch.OutOfMemoryError("CUDA out of memory."), RuntimeError("MPS backend out of memory")]


@pytest.fixture(autouse=True)
def _one_gpu(monkeypatch):
    monkeypatch.setattr(devices, "_gpus", lambda: {"cuda": GPU, "cuda:0": GPU})
    monkeypatch.setattr(devices, "_fault", devices._fault.__wrapped__)


@pytest.fixture
def network():
    torch.manual_seed(0)
    return nn.Conv2d(3, 2, 3)


@pytest.fixture
def on_gpu(monkeypatch):
    """Passes every output of an encoder on the GPU through ``fault(runner, outputs)``."""

    def simulate(fault):
        forward = Runner._forward

        def faulty(runner, batch, half):
            outputs = forward(runner, batch, half)
            return fault(runner, outputs) if runner.device == GPU else outputs

        monkeypatch.setattr(Runner, "_forward", faulty)

    return simulate


def fail(error):
    raise error


def test_a_gpu_that_works_is_the_default(network):
    assert (Encoder(network, RESIZE).device, Encoder(network, RESIZE, device="cpu").device) == (GPU, CPU)
    with pytest.raises(ValueError, match=r"no device 'gpu'.*auto, cpu, cuda, cuda:0"):
        find_device("gpu")


def test_apples_gpu_is_left_out_where_it_cannot_serve(monkeypatch):
    monkeypatch.setattr(devices, "_gpus", lambda: {"mps": GPU})
    assert (find_device(), find_device(apple=False)) == (GPU, CPU)


@pytest.mark.parametrize(
    ("fault", "cause"), [(lambda _: fail(NO_KERNEL), "no kernel image.*device"), (torch.zeros_like, "differ.*CPU's")]
)
def test_an_unsupported_gpu_gives_the_cpu_or_if_it_was_asked_for_one_message(monkeypatch, fault, cause):
    output = devices._test_output
    monkeypatch.setattr(devices, "_test_output", lambda device: output(CPU) if device == CPU else fault(output(CPU)))
    with pytest.warns(UserWarning, match=rf"{cause}\).*The CPU is used"):
        assert find_device() == CPU
    with pytest.raises(ValueError, match=f"{cause}.*--device cpu"):
        find_device("cuda")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(ValueError, match=cause):
        find_device()


def test_a_gpu_that_is_wrong_only_for_channels_last_is_used_in_the_plain_layout(network, on_gpu, tmp_path):
    on_gpu(lambda runner, outputs: outputs[::-1] if runner._layout == torch.channels_last else outputs)
    draw_noise(tmp_path, 3)
    encoders = [Encoder(network, RESIZE, device=device) for device in ("auto", "cpu")]
    assert encoders[0].device == GPU
    assert np.allclose(*(extract_features(tmp_path, encoder, cache=False) for encoder in encoders), atol=1e-5)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda _, outputs: 1.1 * outputs, "differ from the CPU's"),
        (lambda _, outputs: np.nan * outputs, "differ from the CPU's"),
        (lambda *_: fail(NotImplementedError("The operator fft is not implemented")), "fft is not implemented"),
        (lambda *_: fail(FULL[0]), "too little free memory"),
    ],
)
def test_an_encoder_that_the_gpu_cannot_run_goes_to_the_cpu(network, on_gpu, fault, cause):
    on_gpu(fault)
    with pytest.warns(UserWarning, match=f"{cause}.*The CPU is used"):
        encoder = Encoder(network, RESIZE)
    assert encoder.device == CPU
    assert np.array_equal(encoder.probe, Encoder(network, RESIZE, device="cpu").probe)
    with pytest.raises(ValueError, match=f"{cause}.*--device cpu"):
        Encoder(network, RESIZE, device="cuda")


@pytest.mark.parametrize("error", FULL)
def test_a_batch_too_large_for_the_gpu_is_halved_until_it_fits(network, on_gpu, tmp_path, error):
    draw_noise(tmp_path, 20)
    encoder, sizes = Encoder(network, RESIZE), []
    on_gpu(lambda _, outputs: sizes.append(len(outputs)) or (outputs if len(outputs) < 3 else fail(error)))
    with pytest.warns(UserWarning, match="no room for batches of 10") as told:
        features = extract_features(tmp_path, encoder, cache=False, batch_size=10)
    assert (len(told), [size for size in sizes if size > 2]) == (1, [10, 5])
    assert np.allclose(features, extract_features(tmp_path, Encoder(network, RESIZE, device="cpu")), atol=1e-5)


def test_a_gpu_that_fills_up_altogether_gives_one_message_and_other_errors_pass(network, on_gpu):
    encoder, errors = Encoder(network, RESIZE), [FULL[0], RuntimeError("another fault")]
    on_gpu(lambda *_: fail(errors.pop(0)))
    with pytest.raises(MemoryError, match=r"too little free memory.*--device cpu"):
        encoder(encoder.test_card)
    with pytest.raises(RuntimeError, match="another fault"):
        encoder(encoder.test_card)


def test_reading_ahead_for_a_gpu_keeps_the_order(network, tmp_path):
    draw_noise(tmp_path, 5)
    gpu, cpu = (Encoder(network, RESIZE, device=device) for device in ("cuda", "cpu"))
    assert np.allclose(*(extract_features(tmp_path, one, cache=False, batch_size=2) for one in (gpu, cpu)), atol=1e-5)
