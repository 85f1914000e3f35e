"""The whole observation, state and cameras, as one condition vector."""

import torch
from torch import Tensor, nn

from .base import Encoder

_LIMIT = 10.0  # deviations: one wild reading must not swamp a batch


class Conditioner(nn.Module):
    """Standardises the numeric observations, joins the cameras' features, and mixes them in an MLP."""

    mean: Tensor
    gain: Tensor

    def __init__(
        self, mean: dict[str, list[float]], std: dict[str, list[float]], cameras: Encoder | None, size: int
    ) -> None:
        super().__init__()
        self.keys = sorted(mean)
        self.cameras = cameras
        centre, spread = (
            torch.tensor([v for key in self.keys for v in moment[key]]) for moment in (mean, std)
        )
        self.register_buffer("mean", centre, persistent=False)
        self.register_buffer("gain", torch.where(spread > 0, 1 / spread, 0), persistent=False)
        inputs = len(centre) + (cameras.size if cameras else 0)
        self.mlp = nn.Sequential(nn.Linear(inputs, size), nn.SiLU(), nn.Linear(size, size))

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        """Raw observations -> (B, size)."""
        parts = [self.cameras(batch)] if self.cameras else []
        if self.keys:
            values = torch.cat([batch[key].reshape(len(batch[key]), -1).float() for key in self.keys], 1)
            parts.append(((values - self.mean) * self.gain).clamp(-_LIMIT, _LIMIT))
        return self.mlp(torch.cat(parts, 1))
