"""Conditioning on several frames, as Diffusion Policy does."""

import torch
from lerobot.configs import FeatureType, PolicyFeature
from torch import Tensor, nn

from ...profile import Profile
from .conditioner import BaseConditioner

_DROPOUT = 0.5  # asynchronous engines give one frame, which must not read as standing still


def join_frames(features: Tensor, frames: int, training: bool) -> Tensor:
    """(..., B, frames or 1, C) -> (..., B, frames * C). In training, the last frame often stands for all."""
    features = features.expand(*features.shape[:-2], frames, -1)
    if training:
        dropped = torch.rand(features.shape[-3], 1, 1, device=features.device) < _DROPOUT
        features = torch.where(dropped, features[..., -1:, :], features)
    return features.flatten(-2)


class History(BaseConditioner):
    """Encodes each frame alike, oldest first."""

    def __init__(self, each: BaseConditioner, inputs: dict[str, PolicyFeature], frames: int) -> None:
        super().__init__()
        self.each, self.inputs, self.frames, self.size = each, inputs, frames, frames * each.size

    def use(self, profile: Profile) -> None:
        self.each.use(profile)

    def pretrained_parameters(self) -> list[nn.Parameter]:
        return self.each.pretrained_parameters()

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        """Raw observations, with a history (B, frames, ...) or without (B, ...) -> (B, size)."""
        flat = {}
        for key, feature in self.inputs.items():
            values, count = batch[key], len(batch[key])
            # A camera's frames may be of any size.
            flat[key] = values.reshape(
                -1, *(values.shape[-3:] if feature.type is FeatureType.VISUAL else feature.shape)
            )
            if (mask := f"{key}_padding_mask") in batch:
                flat[mask] = batch[mask].repeat_interleave(len(flat[key]) // count)
        return join_frames(self.each(flat).unflatten(-2, (count, -1)), self.frames, self.training)
