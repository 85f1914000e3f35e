"""The power of actions at each frequency. It follows a power law, so noise hides fine detail first."""

from dataclasses import dataclass

import numpy as np

from ..actions import cosine_basis
from .chunks import Chunks, shared_dimensions

COVERED = 2.0  # two noisy powers within this ratio count as alike


@dataclass
class Spectrum:
    """Attributes:
    hertz, power: (H - 1,), without the constant term.
    gain, exponent: Of the fit `power = gain * hertz ** -exponent`.
    covering_sigma: The least level at which the noisy power is like the target's at every frequency.
    """

    hertz: list[float]
    power: list[float]
    gain: float
    exponent: float
    covering_sigma: float


def measure_spectrum(target: Chunks, source: Chunks, fps: float) -> Spectrum | None:
    """Over the dimensions that the source has. None for chunks too short to fit a law to."""
    size, shared = source.coded.shape[1], shared_dimensions(target, source)
    if size < 3:
        return None
    usual, power = (
        (cosine_basis(size) @ chunks.coded[..., shared]).pow(2).nanmean((0, 2))[1:].double().numpy() + 1e-12
        for chunks in (target, source)
    )
    hertz = np.arange(1, size) * fps / (2 * size)
    # Weighted so that each octave counts alike.
    slope, intercept = np.polyfit(np.log(hertz), np.log(power), 1, w=hertz**-0.5)
    noise = max(0, (np.maximum(usual, power) - COVERED * np.minimum(usual, power)).max() / (COVERED - 1))
    return Spectrum(hertz.tolist(), power.tolist(), np.exp(intercept), -slope, (noise / (1 + noise)) ** 0.5)
