"""H3DP (arXiv 2505.07819): depth layers, each coded at several scales, which the denoising meets in turn."""

from dataclasses import dataclass, field
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...depth import DEPTH_SUFFIX
from ...errors import too_small
from ...images import reduced_size
from ..precision import exact
from .base import Cameras, Encoder, EncoderConfig
from .colour_depth import ColourDepthConfig, PairView
from .depth_base import short
from .frames import crop, crop_problems, resized
from .quantiser import MultiScaleQuantiser, consistency


@EncoderConfig.register_subclass("h3dp")
@dataclass
class H3dpConfig(ColourDepthConfig):
    """Attributes:
    layers: Into which depth splits a picture; thin ones near the camera. 1 keeps it whole.
    scales: The sides of the maps of codes, rising.
    stages: The falling sigmas at which the denoiser moves on to the next scale. With none, it always
        sees the finest.
    views: For each depth camera, by name.
    image_size: A frame's longer side is reduced to this, keeping its proportions.
    crop_ratio: The share of each side that is kept: a random part in training, the centre otherwise.
    widths: Of each layer's convolutions.
    channels, codes: The size of a code, and how many each layer has.
    keypoints: For each camera.
    consistency_weight, commitment: The paper's alpha and beta.
    camera_dropout: How often a camera is hidden in training, if some source of the mixture lacks it.
    """

    layers: int = 3
    scales: list[int] = field(default_factory=lambda: [1, 3, 5, 7])
    stages: list[float] = field(default_factory=lambda: [0.999, 0.995, 0.98])
    views: dict[str, PairView] = field(default_factory=dict)
    image_size: int = 128
    crop_ratio: float = 0.85
    widths: tuple[int, ...] = (16, 32, 32)
    channels: int = 8
    codes: int = 512
    keypoints: int = 12
    consistency_weight: float = 0.003
    commitment: float = 0.25
    camera_dropout: float = 0.2

    @property
    def bounds(self) -> list[float]:
        return self.stages

    def problems(self) -> list[str]:
        problems = super().problems() + crop_problems(self.crop_ratio)
        problems += too_small(self, "encoder.", layers=1, image_size=16, channels=2, codes=2, keypoints=1)
        if not self.scales or not all(low < high for low, high in pairwise([0, *self.scales])):
            problems.append(f"encoder.scales must rise from 1 or more; got {self.scales}.")
        falling = all(high > low for high, low in pairwise([1, *self.stages, 0]))
        if not falling or len(self.stages) not in (0, len(self.scales) - 1):
            problems.append(
                f"encoder.stages must be empty, or {len(self.scales) - 1} falling sigmas between 1 and 0: "
                f"one fewer than the scales. Got {self.stages}."
            )
        return problems

    def build(self, cameras: Cameras, download: bool) -> Encoder:
        return HierarchicalEncoder(self, cameras)


def layer_of(depth: Tensor, layers: int) -> Tensor:
    """The paper's rule, for depths in [0, 1]: layer m is m + 1 times as thick as the first."""
    return (0.5 * (1 + 4 * layers * (layers + 1) * depth).sqrt() - 0.5).floor().clamp(max=layers - 1)


class LayerNet(nn.Module):
    """One camera. Grouped convolutions give each layer a network of its own, in one pass."""

    places: Tensor
    gains: Tensor

    def __init__(self, config: H3dpConfig, layers: int) -> None:
        super().__init__()
        self.layers, self.side, self.size = layers, config.scales[-1], 4 * config.keypoints
        blocks: list[nn.Module] = []
        for inputs, outputs in pairwise((4, *config.widths)):
            blocks += [self._convolution(inputs, outputs, 4, 2), nn.SiLU()]
        self.blocks = nn.Sequential(*blocks)
        self.project = self._convolution(config.widths[-1], config.channels - 1, 3, 1, gain=0.3)
        self.quantiser = MultiScaleQuantiser(layers, config.channels, config.codes, config.scales)
        self.read = nn.Conv2d(config.channels, 5 * config.keypoints, 1)
        across = torch.linspace(-1, 1, self.side)
        places = torch.stack(torch.meshgrid(across, across, indexing="ij")).flatten(1)
        self.register_buffer("places", functional.pad(places, (0, 0, 0, 2)), persistent=False)
        self.register_buffer("gains", torch.tensor([4.0, 4, 4, -12]).view(4, 1, 1), persistent=False)

    def _convolution(self, inputs: int, outputs: int, kernel: int, stride: int, gain: float = 1) -> nn.Conv2d:
        """The layers start alike, so that a thing looks the same when it passes from one into the next."""
        made = nn.Conv2d(self.layers * inputs, self.layers * outputs, kernel, stride, 1, groups=self.layers)
        first = gain * nn.init.kaiming_normal_(made.weight.detach()[:outputs])
        made.load_state_dict(
            {"weight": first.repeat(self.layers, 1, 1, 1), "bias": torch.zeros(len(made.weight))}
        )
        return made

    def maps(self, frames: Tensor) -> Tensor:
        """Colour and depth in [0, 1], (B, 4, height, width) -> (B, layers * channels, side, side).

        A cell's first channel is the nearest thing in it, which convolutions would confuse with its size.
        """
        index = torch.arange(self.layers, device=frames.device).view(-1, 1, 1, 1)
        own = layer_of(frames[:, None, 3:], self.layers) == index
        usual = frames[..., ::4, ::4].flatten(2).median(2).values[..., None, None]
        layered = (self.gains * (frames - usual))[:, None] * own
        hidden = self.blocks(layered.flatten(1, 2).contiguous(memory_format=torch.channels_last))
        learnt = self.project(functional.adaptive_avg_pool2d(hidden, self.side)).float()
        nearest = functional.adaptive_max_pool2d(4 * ((1 - frames[:, None, 3:]) * own)[:, :, 0], self.side)
        return torch.cat([nearest[:, :, None], learnt.unflatten(1, (self.layers, -1))], 2).flatten(1, 2)

    def pooled(self, maps: Tensor) -> Tensor:
        """(..., layers * channels, side, side) -> (..., size).

        A keypoint attends to some cells, and reads their place, their nearness and one more value, each as
        corrected by their codes.
        """
        layers = maps.flatten(0, -4).unflatten(1, (self.layers, -1))
        read = self.read(layers.sum(1)).flatten(2).unflatten(1, (-1, 5))
        nearness = functional.pad(layers[:, :, :1].amax(1).flatten(2), (0, 0, 2, 1))[:, None]
        values = read[:, :, 1:] / 2 + 4 * self.places + 2 * nearness
        return ((4 * read[:, :, :1]).softmax(3) * values).sum(3).reshape(*maps.shape[:-3], self.size)


class HierarchicalEncoder(Encoder):
    def __init__(self, config: H3dpConfig, cameras: Cameras) -> None:
        super().__init__()
        self.config = config
        self.sizes = {key: reduced_size(own.shape[1:], config.image_size) for key, own in cameras.items()}
        self.keys = [key for key, own in cameras.items() if own.shape[0] == 3]
        # A camera without depth is one layer.
        nets = [LayerNet(config, config.layers if key + DEPTH_SUFFIX in cameras else 1) for key in self.keys]
        self.nets, self.size = nn.ModuleList(nets), sum(net.size for net in nets)
        self._penalty: Tensor | float = 0.0

    def take_penalty(self) -> Tensor | float:
        penalty, self._penalty = self._penalty, 0.0
        return penalty

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        config, features, self._penalty = self.config, [], 0.0
        for key, net in zip(self.keys, self.nets, strict=True):
            assert isinstance(net, LayerNet)
            maps = net.maps(crop(self._frames(batch, key), config.crop_ratio, self.training))
            with exact(maps.device):
                sums = net.quantiser(maps)
                if self.training:
                    self._penalty += config.consistency_weight * consistency(maps, sums, config.commitment)
                # Straight through: the denoiser reads the finest codes, and its gradient reaches the maps.
                finest = sums[-1].detach() + (maps - maps.detach())
                seen = net.pooled(torch.cat([sums[:-1].detach(), finest[None]]) if config.stages else finest)
            shown = self.shown(batch, key, config.camera_dropout)
            features.append(seen if shown is None else seen * shown[:, None])
        return torch.cat(features, -1)

    def _frames(self, batch: dict[str, Tensor], key: str) -> Tensor:
        """(B, 4, height, width). Where depth is missing, everything lies in the farthest layer."""
        colour, paired = resized(batch[key], self.sizes[key]), key + DEPTH_SUFFIX
        if paired not in self.sizes:
            return functional.pad(colour, (0, 0, 0, 0, 0, 1), value=1)
        depth = self.config.views[short(paired)].over_colour(
            batch[paired], self.sizes[paired], self.sizes[key]
        )
        if (shown := self.shown(batch, paired, self.config.camera_dropout)) is not None:
            depth = depth.where(shown.view(-1, 1, 1), 1)
        return torch.cat([colour, depth[:, None]], 1)
