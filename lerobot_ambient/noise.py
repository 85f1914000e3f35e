"""The noise convention, and the window of levels at which a chunk may train.

Sigma is variance-preserving, in [0, 1]: `noisy = sqrt(1 - sigma^2) * clean + sigma * noise`.
A window is `(sigma_min, sigma_max)` and admits `sigma > sigma_min or sigma < sigma_max`.

Networks work in the equivalent *angle*, in [0, pi/2], on chunks of unit variance:
`noisy = cos(angle) * clean / CHUNK_STD + sin(angle) * noise`.
"""

import torch
from torch import Tensor

CHUNK_STD = 0.4  # of coded target chunks: they fill about [-1, 1], as the paper's do

# Batch keys. LeRobot's preprocessor passes on `observation.*` and drops most else.
WINDOW = "observation.noise_window"  # float32 (2,)
IS_TARGET = "observation.is_target"  # bool; a window cannot tell, since co-trained data has (0, 0) too


def admits(window: Tensor, sigma: Tensor) -> Tensor:
    """Whether windows (..., 2) admit levels (...); the two broadcast."""
    return (sigma > window[..., 0]) | (sigma < window[..., 1])


def signal(sigma: Tensor) -> Tensor:
    """What is left of the clean chunk at a level."""
    return (1 - sigma**2).clamp(min=0).sqrt()


def to_angle(sigma: Tensor) -> Tensor:
    return torch.atan2(sigma, CHUNK_STD * signal(sigma))


def to_sigma(angle: Tensor) -> Tensor:
    return CHUNK_STD * angle.sin() / torch.hypot(CHUNK_STD * angle.sin(), angle.cos())


def buffered(window: Tensor, buffer: float) -> Tensor:
    """Narrow windows (..., 2) to the levels at which the ambient loss weighs less than `buffer`^2.

    With m = sigma_min, the weight's root is `sigma^2 (1 - m^2) / (sigma^2 - m^2)`, which diverges at m.
    """
    low, high = window.unbind(-1)
    return torch.stack([low * (buffer / (buffer - 1 + low**2)).sqrt(), high], -1)
