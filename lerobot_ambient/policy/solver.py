"""The few-step solver, and the levels that it visits."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor

from ..noise import CHUNK_STD, to_angle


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
    held: Tensor | None = None,
) -> Tensor:
    """DDIM from `noise` (B, H, A) to a coded chunk (B, H, A).

    Args:
        denoise: (noisy, angle (B,)) -> velocity.
        held: (B, P, A), coded steps that replace the chunk's first before every denoising.
    """
    held = noise[:, :0] if held is None else held
    chunk = noise
    for angle, lower in pairwise([*angles, 0.0]):
        chunk = torch.cat([math.cos(angle) / CHUNK_STD * held, chunk[:, held.shape[1] :]], 1)
        velocity = denoise(chunk, chunk.new_full((len(chunk),), angle))
        chunk = math.cos(angle - lower) * chunk - math.sin(angle - lower) * velocity
    return CHUNK_STD * chunk
