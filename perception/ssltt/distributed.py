"""Make several processes train as one does on their joined batch."""

import os
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, distributed, nn
from torch.nn.modules.batchnorm import _BatchNorm

from perception.devices import find_device

if TYPE_CHECKING:
    from lightning.fabric import Fabric


def launch(device: str, precision: str) -> "Fabric":
    """Start Fabric on one device, or on those that ``torchrun`` has given this job."""
    from lightning.fabric import Fabric
    from lightning.fabric.plugins.environments import LightningEnvironment

    target = find_device(device, apple=False)
    if precision == "auto" and target.type == "cuda":
        precision = "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    options: dict[str, Any] = {"accelerator": target.type, "precision": "32-true" if precision == "auto" else precision}
    if distributed.is_torchelastic_launched() and (world := int(os.environ["WORLD_SIZE"])) > 1:
        local = int(os.environ["LOCAL_WORLD_SIZE"])
        fabric = Fabric(strategy="ddp", devices=local, num_nodes=world // local, **options)
        fabric.launch()
        return fabric
    # Naming the environment keeps Fabric from taking a Slurm or MPI job's other tasks for its own.
    return Fabric(devices=[target.index] if target.index else 1, plugins=[LightningEnvironment()], **options)


def gather(rows: Tensor) -> tuple[Tensor, int]:
    """Return all processes' rows, through which gradients flow back, and where this process's rows start."""
    rank, world = distributed.get_rank(), distributed.get_world_size()
    padded = nn.functional.pad(rows, (0, 0, rank * len(rows), (world - rank - 1) * len(rows)))
    return _Sum.apply(padded), rank * len(rows)


def synchronise_batch_norm(module: nn.Module, device: torch.device) -> nn.Module:
    """Let every batch norm that trains take its statistics over all processes. The weights keep their names."""
    if not module.training:  # A frozen encoder has no statistics to take.
        return module
    if isinstance(module, _BatchNorm):
        from timm.layers import convert_sync_batchnorm

        return convert_sync_batchnorm(module) if device.type == "cuda" else _JointBatchNorm(module)
    for name, child in module.named_children():
        module.add_module(name, synchronise_batch_norm(child, device))
    return module


class _Sum(torch.autograd.Function):
    """A sum over processes. Each of them uses the result, so its gradient is a sum over processes too."""

    @staticmethod
    def forward(_: Any, tensor: Tensor) -> Tensor:
        total = tensor.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(_: Any, *gradients: Tensor) -> Tensor:
        return _Sum.apply(gradients[0])


class _JointBatchNorm(nn.Module):
    """Synchronised batch norm for CPUs, where torch's own does not run. All batches must be equally large."""

    weight: Tensor | None
    bias: Tensor | None
    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    def __init__(self, norm: _BatchNorm) -> None:
        super().__init__()
        self.eps, self.momentum = norm.eps, norm.momentum
        self.weight, self.bias = norm.weight, norm.bias
        for name, buffer in norm.named_buffers(recurse=False):
            self.register_buffer(name, buffer)
        # timm folds dropout and the activation into some of its norms.
        for name, child in norm.named_children():
            self.add_module(name, child)

    def forward(self, batch: Tensor) -> Tensor:
        values = batch.movedim(1, -1).to(self.running_mean.dtype)
        mean, variance = self.running_mean, self.running_var
        if self.training:
            rows = values.flatten(end_dim=-2)
            count = len(rows) * distributed.get_world_size()
            mean = _Sum.apply(rows.sum(0)) / count
            variance = _Sum.apply((rows - mean).square().sum(0)) / count
            self.num_batches_tracked += 1
            momentum = self.momentum or 1 / int(self.num_batches_tracked)
            self.running_mean.lerp_(mean.detach(), momentum)
            self.running_var.lerp_(variance.detach() * count / (count - 1), momentum)
        values = (values - mean) * (variance + self.eps).rsqrt()
        if self.weight is not None and self.bias is not None:
            values = values * self.weight + self.bias
        batch = values.movedim(-1, 1).to(batch.dtype)
        for child in self.children():
            batch = child(batch)
        return batch
