"""The training objective: noise levels first, then items that admit them."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ..noise import CHUNK_STD, admits, noisy_std, signal, to_angle, to_sigma


class Draw(NamedTuple):
    """The levels (N,) that some item admitted, and the item (N,) picked for each."""

    sigma: Tensor
    item: Tensor


def draw_levels(count: int, generator: torch.Generator | None = None) -> Tensor:
    """`count` sigmas strictly inside (0, 1), one from each equal stratum of the angle."""
    return to_sigma(_strata(count, generator) * (math.pi / 2)).clamp(1e-5, 1 - 1e-6)


def pick_items(windows: Tensor, sigma: Tensor, generator: torch.Generator | None = None) -> Draw:
    """For each level (N,), a uniform choice among the items (B, 2) that admit it.

    A batch's items are exchangeable, so a source is picked with probability
    `weight / total weight admissible at that level`: the paper's sampler, with no global table.
    """
    rank = admits(windows, sigma[:, None]).cumsum(1)
    available = rank[:, -1]
    # Shuffled strata: each choice is uniform, and together they leave few items unused.
    where = _strata(len(sigma), generator)[torch.randperm(len(sigma), generator=generator)].to(sigma.device)
    choice = (where * available).long().minimum(available - 1)
    item = torch.searchsorted(rank, choice[:, None], right=True)[:, 0]
    return Draw(sigma[available > 0], item[available > 0])


def _strata(count: int, generator: torch.Generator | None) -> Tensor:
    return (torch.arange(count) + torch.rand(count, generator=generator)) / count


class Regression(NamedTuple):
    """A noisy chunk, and the clean chunk and noise to regress on it; all (N, H, A)."""

    noisy: Tensor
    clean: Tensor
    noise: Tensor


def ordinary_regression(clean: Tensor, sigma: Tensor, noise: Tensor) -> Regression:
    """The denoising loss's, for coded chunks (N, H, A) at levels (N, 1, 1)."""
    return Regression(signal(sigma) * clean + sigma * noise, clean, noise)


def ambient_regression(
    clean: Tensor, sigma: Tensor, floor: Tensor, first: Tensor, second: Tensor
) -> Regression:
    """The ambient loss's, whose targets use a chunk only as it looks at its level `floor` < `sigma`.

    `first` is the noise that takes the chunk to `floor`, `second` the noise from there to `sigma`.
    At a floor of zero this is `ordinary_regression`.
    """
    a, b, gap = signal(sigma), signal(floor), sigma**2 - floor**2
    at_floor = b * clean + floor * first
    noisy = (a * at_floor + gap.sqrt() * second) / b
    return Regression(
        noisy,
        clean=(sigma**2 * b * at_floor - floor**2 * a * noisy) / gap,
        noise=sigma * b / gap.sqrt() * second,
    )


def network_terms(regression: Regression, sigma: Tensor) -> tuple[Tensor, Tensor]:
    """A denoiser's input and its target velocity, both (N, H, A) of unit variance, at levels (N, 1, 1)."""
    angle = to_angle(sigma)
    noisy = regression.noisy / noisy_std(sigma)
    return noisy, angle.cos() * regression.noise - angle.sin() * regression.clean / CHUNK_STD
