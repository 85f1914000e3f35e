"""The noise convention, and the window of levels at which a chunk may train.

Sigma is variance-preserving, in [0, 1]: `noisy = sqrt(1 - sigma^2) * clean + sigma * noise`.
A window is `(sigma_min, sigma_max)` and admits `sigma > sigma_min or sigma < sigma_max`.

Networks work in the equivalent *angle*, in [0, pi/2], on chunks of unit variance:
`noisy = cos(angle) * clean / CHUNK_STD + sin(angle) * noise`.
"""

import numpy as np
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


def noisy_std(sigma: Tensor) -> Tensor:
    """The deviation of a target chunk at a level."""
    return torch.hypot(CHUNK_STD * signal(sigma), sigma)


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


def scarcest_share(windows: np.ndarray, weights: np.ndarray) -> float:
    """The least share of items that any level is open to, for windows (N, 2) with shares (N,)."""
    shut = windows[:, 0] > windows[:, 1]
    # Sweep upwards: a window is shut out from its sigma_max, and comes back at its sigma_min.
    edges = np.r_[windows[shut, 0], windows[shut, 1]]
    changes = np.r_[weights[shut], -weights[shut]]
    return 1 + float(changes[np.argsort(edges, kind="stable")].cumsum().min(initial=0))
