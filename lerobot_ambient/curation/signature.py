"""What the classifier sees of a noisy chunk: how the motion is made, and little of which motion it is.

Given the chunk itself, a network learns a small target set by heart.
"""

from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional

from ..actions import cosine_basis
from ..noise import signal

_STRETCHES = 24  # into which a chunk is cut, to follow its pace
_LONGEST_PAUSE = 9  # stretches


class Signature:
    """Attributes:
    basis: (H, H), the cosine transform.
    signs: How many of the features, the first, each grow with a fault.
    """

    def __init__(self, target: Tensor) -> None:
        """`target` (N, H, A) sets the power that counts as usual."""
        size = target.shape[1]
        self.basis = cosine_basis(size)
        self.power = (self.basis @ target).pow(2).mean(0)
        octave = torch.arange(size).log2().floor().clamp(min=-1) + 1
        self.octaves = functional.normalize((octave == octave.unique()[:, None]).float(), p=1, dim=1)
        self.slow = len(self.octaves) // 2
        self.signs = len(self.octaves) - self.slow + 5
        time = torch.arange(max(2, size // 4)).float()[:size]
        line = torch.linalg.pinv(torch.stack([torch.ones_like(time), time], 1))
        self.line = functional.normalize(line, dim=1) @ self.basis.T[: len(time)]  # intercept and slope
        stretches = functional.adaptive_avg_pool1d(self.basis, max(4, min(size, _STRETCHES))).T
        self.moves = functional.normalize(stretches.diff(dim=0), dim=1)  # from each stretch to the next

    def __call__(self, spectra: Tensor, sigma: Tensor, noise: Tensor) -> Tensor:
        """Clean chunks' cosine transforms (H, A, N), levels (N,) or (1,), and noise -> features (N, F).

        With chunks last, each step is one large product, and not one tiny product for each chunk.
        """
        noisy = torch.addcmul(signal(sigma) * spectra, sigma, noise)
        whitened = noisy**2 / (signal(sigma) ** 2 * self.power[..., None] + sigma**2)
        power = (self.octaves @ whitened.mean(1) + 0.01).log()
        signs = [*power[self.slow :], *self._timing(noisy, sigma)]
        rest = [*power[: self.slow], sigma.log().expand(noisy.shape[2])]
        return torch.stack([*signs, *self._pace(noisy, sigma), *rest], 1)

    def _timing(self, noisy: Tensor, sigma: Tensor) -> list[Tensor]:
        """Whether the first command leads or trails the state, along the motion, and by how much."""
        lead, slope = torch.tensordot(self.line, noisy, 1)
        lead_power, slope_power = ((part**2).mean(0) + 0.1 * sigma**2 for part in (lead, slope))
        along = (lead * slope).mean(0)
        cosine = along * (lead_power * slope_power).rsqrt()
        return [cosine, -cosine, (lead_power / slope_power).log(), (along / slope_power).asinh()]

    def _pace(self, noisy: Tensor, sigma: Tensor) -> list[Tensor]:
        """How evenly the chunk moves; first, its deepest pause."""
        moves = torch.tensordot(self.moves, noisy, 1)
        floor = moves.shape[1] * sigma**2

        def products(gap: int) -> Tensor:
            return (moves[gap:] * moves[: len(moves) - gap]).sum(1)

        power, pauses = products(0), []
        # A pause is a slow middle, after which the motion goes on as it went before.
        for gap in range(2, min(_LONGEST_PAUSE + 1, len(power))):
            edge = 1 if gap < 4 else 2
            middle = reduce(torch.maximum, power[edge:-edge].unfold(0, gap + 1 - 2 * edge, 1).unbind(2))
            pauses.append(((products(gap).clamp(min=0) + floor) / (middle + floor)).amax(0).log())
        speed = (power + 0.5 * floor).log()
        change = speed.diff(dim=0)
        kink = ((power[1:] + power[:-1] - 2 * products(1)).amax(0) + floor).log()
        levels = [speed.amin(0), speed.amax(0), speed.mean(0)]
        changes = [change.amin(0), change.amax(0), change.abs().mean(0)]
        return [torch.stack(pauses).amax(0), *pauses[::2], kink, *levels, *changes]
