"""The small policy whose loss stands in for success, as a pure function of a vector of weights.

That lets many train at once, and lets training be differentiated.
"""

import math
from typing import NamedTuple

import torch
from torch import Generator, Tensor, nn

from ...noise import admits, to_angle, to_sigma
from ...policy.denoisers import Condition, MlpConfig, Sizes
from ...policy.objective import network_terms, ordinary_regression
from .examples import Examples

_BETAS = (0.9, 0.99)
_FLOOR = 1e-10  # inside Adam's root, whose slope would otherwise be infinite at zero
_RATE, _LAST_RATE, _WARM_UP = 6e-3, 5e-4, 10


class Batch(NamedTuple):
    """Noisy chunks (..., H, A) with their velocities, and the `weight` (..., 1, A) of each one's error."""

    noisy: Tensor
    angle: Tensor
    seen: Tensor
    velocity: Tensor
    weight: Tensor


def noised(examples: Examples, generator: Generator, place: Tensor | None = None) -> Batch:
    """At random levels, or at those of `place` in [0, 1]. Outside its window an example weighs nothing."""
    coded = examples.coded
    if place is None:
        place = torch.rand(coded.shape[:-2], generator=generator)
    sigma = to_sigma(place.to(coded) * math.pi / 2).clamp(1e-5, 1 - 1e-6)
    noise, wide = torch.randn(coded.shape, generator=generator).to(coded), sigma[..., None, None]
    noisy, velocity = network_terms(ordinary_regression(coded.nan_to_num(), wide, noise), wide)
    weight = ~coded[..., :1, :].isnan() & admits(examples.window, sigma)[..., None, None]
    return Batch(noisy, to_angle(sigma), examples.seen, velocity, weight.to(coded))


def probed(examples: Examples, levels: int, generator: Generator) -> Batch:
    """Each example at one level from each of `levels` strata, (N * levels, ...)."""
    count = len(examples.cluster)
    place = (torch.arange(levels) + torch.rand(count, levels, generator=generator)) / levels
    return noised(examples.take(torch.arange(count).repeat_interleave(levels)), generator, place.flatten())


class State(NamedTuple):
    """Weights and Adam's two moments, each (P,), or (M, P) for M policies."""

    weights: Tensor
    mean: Tensor
    square: Tensor

    @classmethod
    def start(cls, weights: Tensor) -> "State":
        return cls(weights, torch.zeros_like(weights), torch.zeros_like(weights))

    def updated(self, gradient: Tensor, step: int, steps: int) -> "State":
        """By Adam, with a low rate in the last eighth: at a high one, derivatives through it are noise."""
        first, second = _BETAS
        mean, square = self.mean.lerp(gradient, 1 - first), self.square.lerp(gradient * gradient, 1 - second)
        rate = max(_LAST_RATE, _RATE * min(1, (step + 1) / _WARM_UP, 2 - 2.2 * step / steps))
        rate *= math.sqrt(1 - second ** (step + 1)) / (1 - first ** (step + 1))
        return State(self.weights.addcmul(mean, (square + _FLOOR).rsqrt(), value=-rate), mean, square)


class Proxy(nn.Module):
    """The default policy's network in small. Its own parameters only say where training starts."""

    def __init__(self, like: Examples, width: int, depth: int, seed: int) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.encoder = nn.Sequential(
                nn.Linear(like.seen.shape[1], width), nn.SiLU(), nn.Linear(width, width)
            )
            self.denoiser = MlpConfig(width, depth).build(
                Sizes(like.coded.shape[1], like.coded.shape[2], width)
            )
        self.to(like.coded.dtype)
        self.shapes = {name: weight.shape for name, weight in self.named_parameters()}
        self.initial = nn.utils.parameters_to_vector(self.parameters()).detach()

    def forward(self, batch: Batch) -> Tensor:
        return self.denoiser(batch.noisy, batch.angle, Condition(self.encoder(batch.seen), batch.angle))

    def losses(self, weights: Tensor, batch: Batch) -> Tensor:
        """(N,), for weights (P,)."""
        parts = weights.split([shape.numel() for shape in self.shapes.values()])
        named = {
            name: part.view(shape) for (name, shape), part in zip(self.shapes.items(), parts, strict=True)
        }
        predicted = torch.func.functional_call(self, named, (batch,), tie_weights=False)
        return ((predicted - batch.velocity).square() * batch.weight).mean((1, 2))

    def gradient(self, weights: Tensor, batch: Batch) -> Tensor:
        """Of the mean loss. It can be differentiated in turn, if the weights can."""
        leaf = weights if weights.requires_grad else weights.detach().requires_grad_()
        loss = self.losses(leaf, batch).mean()
        return torch.autograd.grad(loss, leaf, create_graph=weights.requires_grad)[0]
