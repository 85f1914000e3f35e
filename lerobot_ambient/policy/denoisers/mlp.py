"""The default denoiser: a residual MLP that corrects a Wiener filter over the chunk's frequencies."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...actions import cosine_basis
from ..precision import exact
from .base import Denoiser, DenoiserConfig


@DenoiserConfig.register_subclass("mlp")
@dataclass
class MlpConfig(DenoiserConfig):
    """Attributes:
    width: Of the residual stream.
    depth: Residual blocks.
    """

    width: int = 256
    depth: int = 3

    def build(self, chunk_size: int, action_dim: int, condition_dim: int) -> Denoiser:
        return SpectralMlp(self, chunk_size, action_dim, condition_dim)


class SpectralMlp(Denoiser):
    """Motion has almost no power at high frequencies, so removing noise there takes a gain of up to
    1 / sin(angle), which a plain network learns slowly and never exactly: the rest shows as jitter.
    Here each frequency has a learnt deviation. It gives the exact answer for Gaussian chunks, and the
    scale of the network's input and of its correction, as EDM's preconditioning does for a whole sample.
    """

    basis: Tensor
    rates: Tensor
    _SPECTRUM_GAIN = 4.0  # the deviations span decades, so their logarithms must learn faster than weights

    def __init__(self, config: MlpConfig, chunk_size: int, action_dim: int, condition_dim: int) -> None:
        super().__init__()
        width, size = config.width, chunk_size * action_dim
        self.register_buffer("basis", cosine_basis(chunk_size), persistent=False)
        self.register_buffer("rates", torch.logspace(-1, 0.7, 16), persistent=False)
        power_law = functional.normalize(torch.arange(1, chunk_size + 1) ** -1.5, dim=0) * chunk_size**0.5
        self.spectrum = nn.Parameter(power_law.log()[:, None].repeat(1, action_dim) / self._SPECTRUM_GAIN)
        self.embed_chunk = nn.Linear(size, width)
        self.embed_level = nn.Linear(2 * len(self.rates), width)
        self.embed_condition = nn.Identity() if condition_dim == width else nn.Linear(condition_dim, width)
        self.film = nn.Linear(width, 2 * width * config.depth)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(width, 2 * width), nn.SiLU(), nn.Linear(2 * width, width))
            for _ in range(config.depth)
        )
        self.head = nn.Linear(width, size)
        for parameter in (*self.film.parameters(), *self.head.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, noisy: Tensor, angle: Tensor, condition: Tensor) -> Tensor:
        """(N, H, A), (N,), (N, C) -> (N, H, A)."""
        cos, sin = angle.cos()[:, None, None], angle.sin()[:, None, None]
        deviation = (self._SPECTRUM_GAIN * self.spectrum).exp()
        whiten = ((cos * deviation) ** 2 + sin**2).rsqrt()
        with exact(noisy.device):  # rounding here would be amplified as jitter
            white = (self.basis @ noisy) * whiten

        phase = (angle[:, None] + 0.01).log() * self.rates
        context = self.embed_condition(condition) + self.embed_level(torch.cat([phase.sin(), phase.cos()], 1))
        hidden = self.embed_chunk(white.flatten(1)) + context
        film = self.film(functional.silu(context)).chunk(2 * len(self.blocks), 1)
        for block, shift, gain in zip(self.blocks, film[::2], film[1::2], strict=True):
            hidden = hidden + block(torch.addcmul(shift, _normalise(hidden), 1 + gain))
        correction = self.head(_normalise(hidden)).view_as(white)

        with exact(noisy.device):
            return self.basis.T @ ((cos * sin * (1 - deviation**2) * white + deviation * correction) * whiten)


def _normalise(hidden: Tensor) -> Tensor:
    return functional.layer_norm(hidden, hidden.shape[-1:])
