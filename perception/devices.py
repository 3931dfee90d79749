"""Choose the CPU or a GPU, and make sure that a GPU works before it is trusted."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

Device = str | torch.device | None

CPU = torch.device("cpu")
# The relative error that a GPU is allowed. Half precision stays under it, and a faulty kernel is far above it.
GPU_TOLERANCE = 0.02


def find_device(device: Device = "auto", *, apple: bool = True) -> torch.device:
    """Resolve "auto", "cpu", "cuda", "cuda:N" or "mps" to a device that has passed a small test.

    "auto" and None take a GPU if there is one, and ``apple`` says whether Apple's may serve. Under ``torchrun``, each
    process gets its own GPU.
    """
    gpus = {name: gpu for name, gpu in _gpus().items() if apple or name != "mps"}
    name = next((kind for kind in ("cuda", "mps") if kind in gpus), "cpu") if _is_auto(device) else str(device)
    if name == "cpu":
        return CPU
    if name == "cuda" and "LOCAL_RANK" in os.environ:
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    if name not in gpus:
        raise ValueError(f"There is no device {name!r} to use here. Choose from {', '.join(['auto', 'cpu', *gpus])}.")
    if fault := _fault(gpus[name]):
        problem = f"The GPU {name} does not work with torch {torch.__version__} ({fault})."
        return give_up_gpu(f"{problem} pytorch.org says which build of torch suits it.", device)
    return gpus[name]


def give_up_gpu(problem: str, asked: Device) -> torch.device:
    """Return the CPU with a warning, or raise if the user asked for the GPU by name.

    One process of several must not go over to the CPU alone, so that is an error too.
    """
    if not _is_auto(asked) or int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise ValueError(f"{problem} To do without the GPU, give --device cpu.")
    warnings.warn(f"{problem} The CPU is used instead, which is slower.", stacklevel=3)
    return CPU


def is_out_of_memory(error: BaseException) -> bool:
    """Whether a GPU is full. CUDA's libraries and Apple's raise plain RuntimeErrors that say so."""
    words = ("out of memory", "ALLOC_FAILED", "Invalid buffer size")
    return isinstance(error, torch.OutOfMemoryError) or any(word in str(error) for word in words)


@contextmanager
def memory_advice(task: str, mend: str = "Close other programs that use it, or give --device cpu.") -> Iterator[None]:
    """Turn a GPU's running out of memory into a MemoryError that says what to do."""
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise MemoryError(f"The GPU has too little free memory for {task}. {mend}") from error


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]


def _is_auto(device: Device) -> bool:
    return device is None or device == "auto"


def _gpus() -> dict[str, torch.device]:
    """The GPUs that torch sees, under every name that a user may give."""
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    found = {"cuda": torch.device("cuda", 0)} if count else {}
    found |= {f"cuda:{index}": torch.device("cuda", index) for index in range(count)}
    return found | ({"mps": torch.device("mps")} if torch.backends.mps.is_available() else {})


@cache
def _fault(device: torch.device) -> str | None:
    """What is wrong with a GPU, if anything. torch lists even those that it was built without code for."""
    expected = _test_output(CPU)
    try:
        found = _test_output(device)
    except RuntimeError as error:
        return first_line(error)
    return None if (found - expected).norm() <= GPU_TOLERANCE * expected.norm() else "its results differ from the CPU's"


def _test_output(device: torch.device) -> torch.Tensor:
    """A convolution and a matrix product of fixed numbers."""
    images = torch.randn(4, 3, 16, 16, generator=torch.Generator().manual_seed(0)).to(device)
    maps = torch.nn.functional.conv2d(images, images[..., :3, :3].contiguous()).relu().flatten(1)
    return (maps @ maps.T).cpu()
