"""The default denoiser: a residual MLP that corrects a Wiener filter over the chunk's frequencies."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from .base import Condition, Denoiser, DenoiserConfig, Sizes, embed_level, level_rates
from .spectral import SpectralDenoiser


@DenoiserConfig.register_subclass("mlp")
@dataclass
class MlpConfig(DenoiserConfig):
    """Attributes:
    width: Of the residual stream.
    depth: Residual blocks.
    """

    width: int = 256
    depth: int = 3

    def build(self, sizes: Sizes) -> Denoiser:
        return SpectralMlp(self, sizes)


class SpectralMlp(SpectralDenoiser):
    rates: Tensor

    def __init__(self, config: MlpConfig, sizes: Sizes) -> None:
        super().__init__(sizes.chunk, sizes.action)
        width, size = config.width, sizes.chunk * sizes.action
        self.register_buffer("rates", level_rates(32), persistent=False)
        self.embed_chunk = nn.Linear(size, width)
        self.embed_level = nn.Linear(2 * len(self.rates), width)
        self.embed_condition = (
            nn.Identity() if sizes.condition == width else nn.Linear(sizes.condition, width)
        )
        self.film = nn.Linear(width, 2 * width * config.depth)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(width, 2 * width), nn.SiLU(), nn.Linear(2 * width, width))
            for _ in range(config.depth)
        )
        self.head = nn.Linear(width, size)
        for parameter in (*self.film.parameters(), *self.head.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, noisy: Tensor, angle: Tensor, condition: Condition) -> Tensor:
        def network(white: Tensor) -> Tensor:
            context = self.embed_condition(condition.vector) + self.embed_level(
                embed_level(angle, self.rates)
            )
            hidden = self.embed_chunk(white.flatten(1)) + context
            film = self.film(functional.silu(context)).chunk(2 * len(self.blocks), 1)
            for block, shift, gain in zip(self.blocks, film[::2], film[1::2], strict=True):
                hidden = hidden + block(torch.addcmul(shift, _normalise(hidden), 1 + gain))
            return self.head(_normalise(hidden)).view_as(white)

        return self.over_frequencies(network, noisy, angle)


def _normalise(hidden: Tensor) -> Tensor:
    return functional.layer_norm(hidden, hidden.shape[-1:])
