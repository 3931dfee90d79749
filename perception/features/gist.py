"""The GIST descriptor of Oliva & Torralba (2001), which Jia et al.'s naive vision baseline uses."""

import math

import torch
from torch import nn
from torch.nn import functional

ORIENTATIONS = (8, 8, 4)  # for each scale, from fine to coarse
GRID = 4
_WHITENING_CYCLES = 4


class Gist(nn.Module):
    """Mean Gabor energy on a 4 × 4 grid, after local contrast normalisation.

    Maps ``(batch, 3, size, size)`` in [0, 1] to ``(batch, 960)``, ordered as colour, filter, row, column.
    """

    low_pass: torch.Tensor
    gabors: torch.Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.margin = size // 8
        padded = size + 2 * self.margin
        fy, fx = torch.meshgrid(torch.fft.fftfreq(padded), torch.fft.fftfreq(padded), indexing="ij")
        radius, angle = torch.hypot(fx, fy), torch.atan2(fy, fx)
        gabors = []
        for scale, count in enumerate(ORIENTATIONS):
            radial = 3.5 * (radius / (0.3 / 1.85**scale) - 1) ** 2
            for orientation in range(count):
                turn = torch.remainder(angle + math.pi * orientation / count + math.pi, 2 * math.pi) - math.pi
                gabors.append(torch.exp(-radial - 2 * math.pi * (count / 8) ** 2 * turn**2))
        self.register_buffer("gabors", torch.stack(gabors))
        self.register_buffer("low_pass", torch.exp(-math.log(2) * (radius * size / _WHITENING_CYCLES) ** 2))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        # Half-precision Fourier transforms exist only for powers of two.
        with torch.autocast(images.device.type, enabled=False):
            light = torch.log1p(255 * functional.pad(images.contiguous(), (self.margin,) * 4, mode="reflect"))
            detail = light - self._blur(light)
            contrast = self._blur(detail.mean(1, keepdim=True) ** 2).abs().sqrt()
            spectrum = torch.fft.fft2(detail / (0.2 + contrast))
            inner = slice(self.margin, -self.margin)
            energies = [
                functional.adaptive_avg_pool2d(torch.fft.ifft2(spectrum * gabor)[..., inner, inner].abs(), GRID)
                for gabor in self.gabors
            ]
        return torch.stack(energies, dim=2).flatten(1)

    def _blur(self, images: torch.Tensor) -> torch.Tensor:
        return torch.fft.ifft2(torch.fft.fft2(images) * self.low_pass).real
