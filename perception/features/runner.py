"""Run a frozen network on a device, in the quickest way that gives the CPU's results."""

import copy
import warnings

import numpy as np
import torch
from torch import Tensor, nn

from perception.devices import (
    CPU,
    GPU_TOLERANCE,
    Device,
    find_device,
    first_line,
    give_up_gpu,
    is_out_of_memory,
    memory_advice,
)

# The relative error between two runs of one computation: more than threads cause, and less than half precision does.
SAME_ARITHMETIC = 1e-4


class Runner:
    """A network that has been checked on a test input: it repeats itself, and a GPU agrees with the CPU.

    Parameters
    ----------
    module
        On the CPU. The runner takes it over, and may change it.
    test_input
        A batch of one input.
    name
        What messages call the network.
    device
        See `perception.devices.find_device`.

    Attributes
    ----------
    module, device
        The network, and where it runs.
    asked
        The device as the user gave it.
    probe
        Its output for the test input, which tells it from other networks.
    """

    def __init__(self, module: nn.Module, test_input: Tensor, name: str, device: Device) -> None:
        gpu = find_device(device)
        self.name, self.asked, self._largest_batch = name, device, np.inf
        self._layouts = [torch.channels_last] * (test_input.ndim == 4) + [torch.contiguous_format]
        module = module.eval().requires_grad_(False)
        self._start_on_cpu(module, test_input)
        if gpu != CPU and (fault := self._start_on_gpu(module, test_input, gpu)):
            give_up_gpu(f"{name} cannot run on the GPU {gpu} ({fault}).", device)
            self._start_on_cpu(module, test_input)

    def __call__(self, batch: Tensor) -> np.ndarray:
        """Return float32 outputs ``(batch, feature)``. A batch that is too large for the GPU is run in parts."""
        if len(batch) > self._largest_batch:
            return np.concatenate([self(part) for part in batch.split(int(self._largest_batch))])
        with memory_advice(self.name):
            try:
                outputs = self._forward(batch, self._half)
                # Half precision overflows in a few networks.
                return self._forward(batch, False) if self._half and not np.isfinite(outputs).all() else outputs
            except RuntimeError as error:
                if len(batch) == 1 or not is_out_of_memory(error):
                    raise
        # The retry stands outside the except block, whose traceback keeps the failed batch's memory in use.
        if self._largest_batch == np.inf:
            warnings.warn(f"The GPU has no room for batches of {len(batch)}, so smaller ones are used.", stacklevel=2)
        self._largest_batch = len(batch) // 2
        return self(batch)

    def _start_on_cpu(self, module: nn.Module, test_input: Tensor) -> None:
        try:
            self._place(module, CPU, self._layouts[0], half=False)
            self.probe = self(test_input)[0]
        except RuntimeError:  # A module that calls view() on its feature maps needs the plain layout.
            self._place(module, CPU, torch.contiguous_format, half=False)
            self.probe = self(test_input)[0]
        if not np.isfinite(self.probe).all():
            raise ValueError(f"{self.name} gives NaN or infinity for a test input. Check its weights.")
        if not same_probe(self.probe, self(test_input)[0], SAME_ARITHMETIC):
            raise ValueError(
                f"{self.name} gives other features each time for the same input, so no result could be repeated. "
                "Switch off its random masking, dropout or sampling, or choose another encoder."
            )

    def _start_on_gpu(self, module: nn.Module, test_input: Tensor, gpu: torch.device) -> str | None:
        """Try each memory layout and precision, the quickest first. Return the last fault if none serves."""
        # Two different images, since some faults show only past the first of a batch.
        batch = torch.cat([test_input, test_input.flip(-1) if test_input.is_floating_point() else test_input])
        expected, fault = self(batch), None
        for half in [True, False] if gpu.type == "cuda" and batch.is_floating_point() else [False]:
            for layout in self._layouts:
                try:
                    self.module = module  # This frees the GPU's copy from the last attempt.
                    self._place(copy.deepcopy(module), gpu, layout, half=half)
                    found = self._forward(batch, half)
                    self.probe = self._forward(test_input, half)[0]
                except (RuntimeError, TypeError) as error:  # Apple's GPU raises TypeError for double precision.
                    fault = "it has too little free memory" if is_out_of_memory(error) else first_line(error)
                    continue
                pairs = zip([*expected, expected[0]], [*found, self.probe], strict=True)
                if all(same_probe(*pair, GPU_TOLERANCE) for pair in pairs):
                    return None
                fault = "its results differ from the CPU's"
        return fault

    def _place(self, module: nn.Module, device: torch.device, layout: torch.memory_format, *, half: bool) -> None:
        self.device, self._layout, self._half = device, layout, half
        self.module = module.to(device, memory_format=layout)  # type: ignore[call-overload]

    def _forward(self, batch: Tensor, half: bool) -> np.ndarray:
        with torch.inference_mode(), torch.autocast("cuda" if half else "cpu", enabled=half):
            outputs = self.module(batch.contiguous(memory_format=self._layout).to(self.device))
        if not isinstance(outputs, Tensor):
            raise ValueError(f"{self.name} returns a {type(outputs).__name__}. Wrap it so that it returns one tensor.")
        return outputs.reshape(len(batch), -1).float().cpu().numpy()


def same_probe(one: np.ndarray, other: np.ndarray, tolerance: float) -> bool:
    """Whether two networks gave a test input the same features, up to a relative error."""
    return one.shape == other.shape and bool(np.linalg.norm(one - other) <= tolerance * np.linalg.norm(one))
