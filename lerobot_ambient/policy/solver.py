"""The few-step solver, and the levels that it visits."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from ..noise import CHUNK_STD, to_angle


def closed_bands(windows: np.ndarray) -> list[list[float]]:
    """The fewest bands [low, high] of sigma such that every window (N, 2) is shut throughout one of them.

    A source's faults are removed only at levels where it did not train, so the solver visits each band.
    """
    bands: list[list[float]] = []
    for high, low in np.unique(windows[windows[:, 0] > windows[:, 1]], axis=0).tolist():
        if bands and low < bands[-1][1]:
            bands[-1][0] = max(bands[-1][0], low)
        else:
            bands.append([low, high])
    return bands


def solver_angles(steps: int, bands: Sequence[Sequence[float]]) -> list[float]:
    """Falling angles from pi/2, closer together at low noise; one is added in each band that has none."""
    angles = [math.pi / 2 * (1 - step / steps) ** 2 for step in range(steps)]
    for band in bands:
        low, high = to_angle(torch.tensor(band, dtype=torch.float64)).tolist()
        # Next to a band's edges the network still blends in the source that trained beyond them.
        margin = 0.2 * (high - low)
        if not any(low + (margin if low else 0) < angle < high - margin for angle in angles):
            angles.append((low + high) / 2)
    return sorted(angles, reverse=True)


def solve(
    denoise: Callable[[Tensor, Tensor], Tensor],
    noise: Tensor,
    angles: list[float],
    prefix: Tensor | None = None,
) -> Tensor:
    """DDIM from `noise` (B, H, A) to a coded chunk (B, H, A).

    Args:
        denoise: (noisy, angle (B,)) -> velocity.
        prefix: (B, P, A), coded actions with which the chunk should start. They replace its first steps
            before every denoising, so the network is never *trained* on a prefix, whose jitter would give
            the source away.
    """
    chunk = noise
    for angle, lower in pairwise([*angles, 0.0]):
        if prefix is not None:
            chunk = torch.cat([math.cos(angle) / CHUNK_STD * prefix, chunk[:, prefix.shape[1] :]], 1)
        velocity = denoise(chunk, chunk.new_full((len(chunk),), angle))
        chunk = math.cos(angle - lower) * chunk - math.sin(angle - lower) * velocity
    return CHUNK_STD * chunk
