"""Diffusion Policy's Transformer: action tokens that attend to their past, the level and the observations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from .base import Condition, Denoiser, DenoiserConfig, Sizes, embed_level, level_rates
from .spectral import SpectralDenoiser


@DenoiserConfig.register_subclass("transformer")
@dataclass
class TransformerConfig(DenoiserConfig):
    """Attributes:
    width: Of a token.
    depth: Decoder layers.
    heads: Of each attention.
    dropout: Throughout a decoder layer.
    causal: Whether a token attends to no later action or observation.
    steps_per_token: Actions that share a token.
    direct: Whether the observations also shift each token and scale each norm, which speeds learning.
    spectral: Whether the network only corrects a Wiener filter over the chunk's frequencies.
    """

    lr: ClassVar[float] = 2e-3
    betas: ClassVar[tuple[float, float]] = (0.9, 0.95)

    width: int = 64
    depth: int = 2
    heads: int = 4
    dropout: float = 0.0
    causal: bool = True
    steps_per_token: int = 4
    direct: bool = True
    spectral: bool = True

    def problems(self) -> list[str]:
        problems = self.too_small(width=4, depth=1, heads=1, steps_per_token=1)
        if not problems and self.width % math.lcm(2, self.heads):
            problems.append(
                f"denoiser.width must be even, and a multiple of {self.heads} heads; got {self.width}."
            )
        if not 0 <= self.dropout < 1:
            problems.append(f"denoiser.dropout must be in [0, 1); got {self.dropout}.")
        return problems

    def build(self, sizes: Sizes) -> Denoiser:
        blocks = [feed_forward(self.width, 4 * self.width, self.dropout) for _ in range(self.depth)]
        return Transformer(self, sizes, blocks)


def feed_forward(width: int, hidden: int, dropout: float) -> nn.Module:
    return nn.Sequential(nn.Linear(width, hidden), nn.GELU(), nn.Dropout(dropout), nn.Linear(hidden, width))


class Attention(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.heads, self.dropout = config.heads, nn.Dropout(config.dropout)
        self.query, self.out = (nn.Linear(config.width, config.width) for _ in range(2))
        self.key_value = nn.Linear(config.width, 2 * config.width)

    def forward(self, tokens: Tensor, memory: Tensor, mask: Tensor) -> Tensor:
        """(N, T, width), (N, S, width), and (T, S) to add to the scores -> (N, T, width)."""
        query = self.query(tokens).unflatten(2, (self.heads, -1)).transpose(1, 2)
        key, value = self.key_value(memory).unflatten(2, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)
        # Written out: over so few tokens, the fused kernel trains more slowly on a CPU.
        weights = (query @ key.mT * query.shape[3] ** -0.5 + mask).softmax(3)
        return self.out((self.dropout(weights) @ value).transpose(1, 2).flatten(2))


class Layer(nn.Module):
    """A pre-norm decoder layer."""

    def __init__(self, config: TransformerConfig, block: nn.Module) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(config.width) for _ in range(3))
        self.own, self.cross, self.block = Attention(config), Attention(config), block
        self.dropout = nn.Dropout(config.dropout)

    def forward(
        self, tokens: Tensor, memory: Tensor, masks: Sequence[Tensor], film: Tensor | None, *routing: object
    ) -> Tensor:
        """`film` (N, 6, width) holds a shift and a gain for each norm."""
        shifts_and_gains = () if film is None else film.split(1, 1)

        def normal(place: int) -> Tensor:
            plain = self.norms[place](tokens)
            if not shifts_and_gains:
                return plain
            return torch.addcmul(shifts_and_gains[place], plain, 1 + shifts_and_gains[place + 3])

        first = normal(0)
        tokens = tokens + self.dropout(self.own(first, first, masks[0]))
        tokens = tokens + self.dropout(self.cross(normal(1), memory, masks[1]))
        return tokens + self.dropout(self.block(normal(2), *routing))


class Direct(nn.Module):
    """Ways past the attention: a small network learns slowly what reaches it by two tokens alone."""

    def __init__(self, config: TransformerConfig, condition: int, tokens: int) -> None:
        super().__init__()
        self.width, self.depth = config.width, config.depth
        self.offsets = nn.Linear(condition, tokens * self.width)
        self.level = nn.Linear(self.width, condition)
        self.film = nn.Linear(condition, 6 * self.width * self.depth)

    def forward(self, seen: Tensor, level: Tensor) -> tuple[Tensor, Sequence[Tensor | None]]:
        """(N, C), (N, width) -> what to add to the tokens (N, tokens, width), and each layer's `film`."""
        film = self.film(functional.silu(seen + self.level(level))).unflatten(1, (self.depth, 6, self.width))
        return self.offsets(seen).unflatten(1, (-1, self.width)), film.unbind(1)


class Transformer(SpectralDenoiser):
    rates: Tensor
    own_mask: Tensor
    cross_mask: Tensor

    def __init__(self, config: TransformerConfig, sizes: Sizes, blocks: Sequence[nn.Module]) -> None:
        """`blocks` are the layers' feed-forward parts."""
        super().__init__(sizes.chunk, sizes.action, config.spectral)
        width, self.steps, self.frames = config.width, config.steps_per_token, sizes.frames
        tokens, slots = math.ceil(sizes.chunk / self.steps), 1 + sizes.frames
        deviation = 0.02 * math.sqrt(256 / width)  # the paper's, at its width
        self.embed_actions = nn.Linear(self.steps * sizes.action, width)
        self.embed_observation = nn.Linear(sizes.condition // sizes.frames, width)
        self.positions, self.memory_positions = (
            nn.Parameter(deviation * torch.randn(count, width)) for count in (tokens, slots)
        )
        self.encode = nn.Sequential(nn.Linear(width, 4 * width), nn.Mish(), nn.Linear(4 * width, width))
        self.layers = nn.ModuleList(Layer(config, block) for block in blocks)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, self.steps * sizes.action))
        self.direct = Direct(config, sizes.condition, tokens) if config.direct else None
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.normal_(module.weight, std=deviation)
                nn.init.zeros_(module.bias)
        if self.direct:
            nn.init.zeros_(self.direct.film.weight)

        # A chunk begins at the oldest frame. Slot 0 is the level, and slot j the frame of action j - 1.
        place = torch.arange(tokens)[:, None]
        later = {"own": place < place.T, "cross": torch.arange(slots) > (place + 1) * self.steps}
        for name, hidden in later.items():
            self.register_buffer(
                f"{name}_mask", torch.where(hidden & config.causal, -math.inf, 0), persistent=False
            )
        self.register_buffer("rates", level_rates(width), persistent=False)

    def undecayed_parameters(self) -> list[nn.Parameter]:
        """All but the matrices: biases, norms and positions."""
        matrices = {module.weight for module in self.modules() if isinstance(module, nn.Linear)}
        return [weight for weight in self.parameters() if weight not in matrices]

    def forward(self, noisy: Tensor, angle: Tensor, condition: Condition) -> Tensor:
        return self.decode(noisy, angle, condition.vector)

    def decode(self, noisy: Tensor, angle: Tensor, seen: Tensor, *routing: object) -> Tensor:
        """(N, H, A), (N,), (N, C) -> (N, H, A). The feed-forward blocks also get `routing`."""
        level = embed_level(angle, self.rates)
        observations = self.embed_observation(seen.unflatten(1, (self.frames, -1)))
        memory = torch.cat([level[:, None], observations], 1)
        memory = self.encode(memory + self.memory_positions)
        offsets, films = self.direct(seen, level) if self.direct else (0, [None] * len(self.layers))

        def network(chunk: Tensor) -> Tensor:
            _, size, joints = chunk.shape
            padded = functional.pad(chunk, (0, 0, 0, -size % self.steps))
            tokens = self.embed_actions(padded.unflatten(1, (-1, self.steps)).flatten(2)) + self.positions
            tokens = tokens + offsets
            for layer, film in zip(self.layers, films, strict=True):
                tokens = layer(tokens, memory, (self.own_mask, self.cross_mask), film, *routing)
            return self.head(tokens).unflatten(2, (self.steps, joints)).flatten(1, 2)[:, :size]

        return self.over_steps(network, noisy, angle)
