"""The default encoder, with depth as a fourth channel."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from ...depth import DEPTH_SUFFIX
from ...images import reduced_size
from .base import Cameras, Encoder, EncoderConfig
from .colour_depth import ColourDepthConfig, PairView
from .depth_base import short
from .rgb import RgbConfig, RgbEncoder


@EncoderConfig.register_subclass("rgbd")
@dataclass
class RgbdConfig(ColourDepthConfig, RgbConfig):
    """As `rgb`, but the first layers train, since they have never seen depth.

    Attributes:
        views: For each depth camera, by name.
    """

    frozen_stride: int = 0
    views: dict[str, PairView] = field(default_factory=dict)

    def problems(self) -> list[str]:
        return super().problems() + RgbConfig.problems(self)

    def build(self, cameras: Cameras, download: bool) -> Encoder:
        return RgbdEncoder(self, cameras, download)


class RgbdEncoder(RgbEncoder):
    config: RgbdConfig

    def __init__(self, config: RgbdConfig, cameras: Cameras, download: bool) -> None:
        super().__init__(config, {key: own for key, own in cameras.items() if own.shape[0] == 3}, download)
        self.depths = {key: reduced_size(own.shape[1:], config.image_size) for key, own in cameras.items()}
        first = next(module for module in self.backbone.modules() if isinstance(module, nn.Conv2d))
        # Depth starts with the filters for brightness.
        first.weight = nn.Parameter(torch.cat([first.weight, first.weight.sum(1, True)], 1))
        first.in_channels = 4

    def _prepared(self, batch: dict[str, Tensor], key: str) -> Tensor:
        colour, paired = super()._prepared(batch, key), key + DEPTH_SUFFIX
        if paired not in self.depths:
            return torch.cat([colour, torch.zeros_like(colour[:, :1])], 1)
        depth = self.config.views[short(paired)].over_colour(
            batch[paired], self.depths[paired], self.sizes[key]
        )
        nearness = 4 * (1 - depth[:, None])  # as widely spread as the colours
        if (shown := self.shown(batch, paired, self.config.camera_dropout)) is not None:
            nearness = nearness * shown.view(-1, 1, 1, 1)
        return torch.cat([colour, nearness], 1)
