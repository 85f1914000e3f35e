"""RGB cameras: one pretrained backbone, and spatial-softmax keypoints for each camera."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import torch
from lerobot.configs import PolicyFeature
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from ...images import reduced_size
from ..precision import exact
from .base import Encoder, EncoderConfig
from .frames import crop, crop_problems, resized

_FINEST = 8  # stride: small frames keep this much of the backbone, whatever `min_cells`


@EncoderConfig.register_subclass("rgb")
@dataclass
class RgbConfig(EncoderConfig):
    """Attributes:
    backbone: A timm model that gives feature maps.
    pretrained: Whether a new policy starts from the backbone's weights on the Hub.
    image_size: A frame's longer side is reduced to this, keeping its proportions.
    crop_ratio: The share of each side that is kept: a random part in training, the centre otherwise.
    min_cells: The backbone is cut at its last feature map with at least this many cells along a frame.
    frozen_stride: A pretrained backbone's layers up to the feature map of this stride do not train.
    fold_norms: Whether a pretrained backbone's batch norms, which stay fixed, join its convolutions.
    keypoints: For each camera.
    keypoint_gain: Keypoints span -1 to 1; this brings their deviation near the state's.
    camera_dropout: How often a camera is hidden in training, if some source of the mixture lacks it.
    """

    backbone: str = "resnet18.a1_in1k"
    pretrained: bool = True
    image_size: int = 224
    crop_ratio: float = 0.9
    min_cells: int = 10
    frozen_stride: int = 4
    fold_norms: bool = True
    keypoints: int = 32
    keypoint_gain: float = 4.0
    camera_dropout: float = 0.2

    def problems(self) -> list[str]:
        return crop_problems(self.crop_ratio)

    def reads(self, channels: int) -> bool:
        return channels == 3

    @property
    def longest_side(self) -> int:
        return self.image_size

    def build(self, cameras: dict[str, PolicyFeature], download: bool) -> Encoder:
        return RgbEncoder(self, cameras, download)


def cut_backbone(config: RgbConfig, side: int, download: bool) -> nn.Module:
    """As much of the timm model as frames of this longer side can use, with its first layers frozen."""
    import timm

    with torch.device("meta"):
        whole: Any = timm.create_model(config.backbone, features_only=True)
    stages = whole.feature_info.get_dicts()
    # Keypoints are means over cells, so a coarser map costs more time and locates things less exactly.
    coarsest = max(_FINEST, stages[0]["reduction"])
    dropped = sum(
        stage["reduction"] > coarsest and config.min_cells * stage["reduction"] > config.crop_ratio * side
        for stage in stages
    )
    backbone = timm.create_model(
        config.backbone,
        pretrained=config.pretrained and download,
        features_only=True,
        out_indices=(-1 - dropped,),
    ).eval()
    if config.pretrained and config.fold_norms:
        _fold_norms(backbone)
    early = [stage for stage in stages[: -1 - dropped] if stage["reduction"] <= config.frozen_stride]
    if config.pretrained and early:
        # Edges and colours need no more learning, and their large maps are the dearest to differentiate.
        last = f"{early[-1]['module']}.".replace(".", "_")  # timm flattens some models' names
        modules = list(backbone.named_modules())
        end = max(i for i, (name, _) in enumerate(modules) if f"{name}.".replace(".", "_").startswith(last))
        for _, module in modules[: end + 1]:
            for weight in module.parameters(recurse=False):
                weight.requires_grad_(False)
    return backbone


def _fold_norms(backbone: nn.Module) -> None:
    """Join each batch norm to the convolution before it, which saves a pass. Its shift stays fixed."""
    for parent in list(backbone.modules()):
        for (first, convolution), (second, norm) in pairwise(list(parent.named_children())):
            if type(convolution) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                setattr(parent, first, fuse_conv_bn_eval(convolution, norm))
                setattr(parent, second, nn.Identity())


class RgbEncoder(Encoder):
    mean: Tensor
    std: Tensor

    def __init__(self, config: RgbConfig, cameras: dict[str, PolicyFeature], download: bool) -> None:
        # Imported late: both would add seconds to every LeRobot command.
        import timm
        from lerobot.policies.diffusion.modeling_diffusion import SpatialSoftmax

        super().__init__()
        self.config = config
        self.sizes = {
            key: reduced_size(camera.shape[1:], config.image_size) for key, camera in cameras.items()
        }
        self.backbone = cut_backbone(config, max(map(max, self.sizes.values())), download)
        for name in ("mean", "std"):
            self.register_buffer(
                name, torch.tensor(timm.data.resolve_model_data_config(self.backbone)[name]).view(3, 1, 1)
            )

        self.heads = nn.ModuleList()
        for size in self.sizes.values():
            with torch.no_grad():
                maps = self.backbone(crop(torch.zeros(1, 3, *size), config.crop_ratio, False))[0]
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
        maps: dict[str, Tensor] = {}
        # Cameras of one size share a pass: at batch 1, preparing the weights costs as much as using them.
        for size in dict.fromkeys(map(tuple, self.sizes.values())):
            keys = [key for key, own in self.sizes.items() if tuple(own) == size]
            frames = torch.cat([self._prepared(batch, key) for key in keys])
            frames = crop(frames, self.config.crop_ratio, self.training)
            frames = frames.contiguous(memory_format=torch.channels_last)
            maps.update(zip(keys, self.backbone(frames)[0].float().chunk(len(keys)), strict=True))

        features = []
        for key, head in zip(self.sizes, self.heads, strict=True):
            with exact(self.mean.device):
                points = self.config.keypoint_gain * head(maps[key]).flatten(1)
            if (shown := self.shown(batch, key, self.config.camera_dropout)) is not None:
                points = points * shown[:, None]
            features.append(points)
        return torch.cat(features, 1)

    def _prepared(self, batch: dict[str, Tensor], key: str) -> Tensor:
        """One camera's frames, as the backbone takes them."""
        return (resized(batch[key], self.sizes[key]) - self.mean) / self.std
