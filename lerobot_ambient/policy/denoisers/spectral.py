"""Preconditioning by frequency: a network only corrects a Wiener filter."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...actions import cosine_basis
from ..precision import exact
from .base import Denoiser

_GAIN = 4.0  # the deviations span decades, so their logarithms must learn faster than weights

Network = Callable[[Tensor], Tensor]  # (N, H, A) -> (N, H, A)


class SpectralDenoiser(Denoiser):
    """Motion has almost no power at high frequencies, so removing noise there takes a gain of up to
    1 / sin(angle), which a plain network learns slowly and never exactly: the rest shows as jitter.
    Here each frequency has a learnt deviation. It gives the exact answer for Gaussian chunks, and the
    scale of the network's input and of its correction, as EDM's preconditioning does for a whole sample.
    """

    basis: Tensor

    def __init__(self, chunk_size: int, action_dim: int, spectral: bool = True) -> None:
        """Without `spectral`, `over_steps` is the bare network."""
        super().__init__()
        self.spectral = spectral
        if spectral:
            self.register_buffer("basis", cosine_basis(chunk_size), persistent=False)
            power_law = functional.normalize(torch.arange(1, chunk_size + 1) ** -1.5, dim=0) * chunk_size**0.5
            self.spectrum = nn.Parameter(power_law.log()[:, None].repeat(1, action_dim) / _GAIN)

    def over_frequencies(self, network: Network, noisy: Tensor, angle: Tensor) -> Tensor:
        """The velocity (N, H, A), by a network whose second axis is frequency."""
        cos, sin = angle.cos()[:, None, None], angle.sin()[:, None, None]
        deviation = (_GAIN * self.spectrum).exp()
        whiten = ((cos * deviation) ** 2 + sin**2).rsqrt()
        white = _product(self.basis, noisy) * whiten
        correction = network(white)
        return _product(
            self.basis.T, (cos * sin * (1 - deviation**2) * white + deviation * correction) * whiten
        )

    def over_steps(self, network: Network, noisy: Tensor, angle: Tensor) -> Tensor:
        """The velocity (N, H, A), by a network whose second axis is time."""
        if not self.spectral:
            return network(noisy)
        return self.over_frequencies(
            lambda white: _product(self.basis, network(_product(self.basis.T, white))), noisy, angle
        )


def _product(matrix: Tensor, chunks: Tensor) -> Tensor:
    with exact(chunks.device):  # rounding here would be amplified as jitter
        return matrix @ chunks.to(matrix.dtype)
