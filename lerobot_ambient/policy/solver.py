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
    overlap: Tensor | None = None,
) -> Tensor:
    """DDIM from `noise` (B, H, A) to a coded chunk (B, H, A).

    Args:
        denoise: (noisy, angle (B,)) -> velocity.
        overlap: (B, P, A), the last chunk's plan for the first steps of this one. Two thirds of it replace
            those steps before every denoising, which keeps the chunk on the same course; a cross-fade over
            all of it removes what kink remains. So the network is never *trained* on a prefix, whose jitter
            would give the source away.
    """
    overlap = noise[:, :0] if overlap is None else overlap
    steps = overlap.shape[1]
    held = round(2 * steps / 3)
    chunk = noise
    for angle, lower in pairwise([*angles, 0.0]):
        chunk = torch.cat([math.cos(angle) / CHUNK_STD * overlap[:, :held], chunk[:, held:]], 1)
        velocity = denoise(chunk, chunk.new_full((len(chunk),), angle))
        chunk = math.cos(angle - lower) * chunk - math.sin(angle - lower) * velocity
    chunk = CHUNK_STD * chunk
    fade = torch.arange(1, steps + 1, device=chunk.device)[:, None] / (steps + 1)
    return torch.cat([overlap.lerp(chunk[:, :steps], fade), chunk[:, steps:]], 1)
