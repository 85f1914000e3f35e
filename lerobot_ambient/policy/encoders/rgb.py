"""RGB cameras: one pretrained backbone, and spatial-softmax keypoints for each camera."""

from dataclasses import dataclass
from typing import Self

import torch
from lerobot.configs import PolicyFeature
from torch import Tensor, nn
from torch.nn import functional

from ...errors import AmbientError
from .base import Encoder, EncoderConfig


@EncoderConfig.register_subclass("rgb")
@dataclass
class RgbConfig(EncoderConfig):
    """Attributes:
    backbone: A timm model that gives feature maps.
    pretrained: Whether a new policy starts from the backbone's weights on the Hub.
    image_size: A frame's longer side is reduced to this, keeping its proportions.
    crop_ratio: The share of each side that is kept: a random part in training, the centre otherwise.
    keypoints: For each camera.
    camera_dropout: How often a camera is hidden in training, if some source of the mixture lacks it.
    """

    backbone: str = "resnet18.a1_in1k"
    pretrained: bool = True
    image_size: int = 224
    crop_ratio: float = 0.9
    keypoints: int = 32
    camera_dropout: float = 0.2

    def __post_init__(self) -> None:
        if not 0 < self.crop_ratio <= 1:
            raise AmbientError(f"encoder.crop_ratio must be in (0, 1]; got {self.crop_ratio}.")

    def reads(self, feature: PolicyFeature) -> bool:
        return feature.shape[0] == 3

    def build(self, cameras: dict[str, PolicyFeature], download: bool) -> Encoder:
        return RgbEncoder(self, cameras, download)


class RgbEncoder(Encoder):
    mean: Tensor
    std: Tensor

    def __init__(self, config: RgbConfig, cameras: dict[str, PolicyFeature], download: bool) -> None:
        # Imported late: both would add seconds to every LeRobot command.
        import timm
        from lerobot.policies.diffusion.modeling_diffusion import SpatialSoftmax

        super().__init__()
        self.config = config
        self.backbone = timm.create_model(
            config.backbone, pretrained=config.pretrained and download, features_only=True, out_indices=(-1,)
        ).eval()
        for name in ("mean", "std"):
            self.register_buffer(
                name, torch.tensor(timm.data.resolve_model_data_config(self.backbone)[name]).view(3, 1, 1)
            )

        self.sizes: dict[str, list[int]] = {}
        self.heads = nn.ModuleList()
        for key, camera in cameras.items():
            shrink = min(1, config.image_size / max(camera.shape[1:]))
            self.sizes[key] = [max(1, round(side * shrink)) for side in camera.shape[1:]]
            with torch.no_grad():
                maps = self.backbone(self._crop(torch.zeros(1, 3, *self.sizes[key]), random=False))[0]
            self.heads.append(SpatialSoftmax(maps.shape[1:], config.keypoints))
        self.size = 2 * config.keypoints * len(cameras)
        self.train()

    def pretrained_parameters(self) -> list[nn.Parameter]:
        return list(self.backbone.parameters()) if self.config.pretrained else []

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        # Statistics of a batch of eight are noisy, and would carry one source's look into another's features.
        self.backbone.train(mode and not self.config.pretrained)
        return self

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        """Frames (B, 3, height, width) in [0, 1], of any size -> (B, size)."""
        features = []
        for (key, size), head in zip(self.sizes.items(), self.heads, strict=True):
            frames = batch[key]
            if list(frames.shape[-2:]) != size:
                frames = functional.interpolate(frames, size, mode="bilinear", antialias=True)
            frames = (self._crop(frames, self.training) - self.mean) / self.std
            points = head(self.backbone(frames.contiguous(memory_format=torch.channels_last))[0]).flatten(1)
            if (present := batch.get(f"{key}_padding_mask")) is not None:
                if self.training:  # otherwise a missing camera would give the source away
                    present = present & (torch.rand_like(points[:, 0]) >= self.config.camera_dropout)
                points = points * present[:, None]
            features.append(points)
        return torch.cat(features, 1)

    def _crop(self, frames: Tensor, random: bool) -> Tensor:
        count, _, height, width = frames.shape
        rows, columns = (max(1, round(side * self.config.crop_ratio)) for side in (height, width))
        if not random:
            top, left = (height - rows) // 2, (width - columns) // 2
            return frames[..., top : top + rows, left : left + columns]
        tops, lefts = (torch.randint(room + 1, (count,)) for room in (height - rows, width - columns))
        return frames.unfold(2, rows, 1).unfold(3, columns, 1)[torch.arange(count), :, tops, lefts]
