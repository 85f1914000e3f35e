"""The whole observation, state and cameras, as one condition vector."""

from typing import Self

import torch
from torch import Tensor, nn

from ...profile import Profile
from ..precision import exact
from .base import Encoder

_LIMIT = 10.0  # deviations: one wild reading must not swamp a batch


class BaseConditioner(Encoder):
    """Maps a batch of raw observations to a condition (B, size), or with stages (S, B, size)."""

    _frozen = False

    def freeze(self) -> None:
        """Let nothing change in training, which still crops and drops at random."""
        self._frozen = True
        self.requires_grad_(False).train(self.training)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.modules():
            if self._frozen and getattr(module, "track_running_stats", False):
                module.eval()
        return self

    def use(self, profile: Profile) -> None:
        """Take the scale of the observations."""
        raise NotImplementedError


class Conditioner(BaseConditioner):
    """Standardises the numeric observations, joins the cameras' features, and mixes them in an MLP."""

    mean: Tensor
    gain: Tensor

    def __init__(self, profile: Profile, cameras: Encoder | None, size: int) -> None:
        super().__init__()
        self.keys, self.cameras, self.size = sorted(profile.mean), cameras, size
        numbers = sum(map(len, profile.mean.values()))
        for name in ("mean", "gain"):
            self.register_buffer(name, torch.zeros(numbers), persistent=False)
        inputs = numbers + (cameras.size if cameras else 0)
        self.mlp = nn.Sequential(nn.Linear(inputs, size), nn.SiLU(), nn.Linear(size, size))

    def use(self, profile: Profile) -> None:
        self.mean, spread = (
            self.mean.new_tensor([v for key in self.keys for v in moment[key]])
            for moment in (profile.mean, profile.std)
        )
        self.gain = torch.where(spread > 0, 1 / spread, 0)

    def pretrained_parameters(self) -> list[nn.Parameter]:
        return self.cameras.pretrained_parameters() if self.cameras else []

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        parts = [self.cameras(batch)] if self.cameras else []
        if self.keys:
            values = torch.cat([batch[key].reshape(len(batch[key]), -1).float() for key in self.keys], 1)
            values = ((values - self.mean) * self.gain).clamp(-_LIMIT, _LIMIT)
            parts.append(values.expand(*parts[0].shape[:-1], -1) if parts else values)
        with exact(self.mean.device):
            return self.mlp(torch.cat(parts, -1))
