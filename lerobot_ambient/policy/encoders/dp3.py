"""3D Diffusion Policy (arXiv 2403.03954): depth as a cropped, sampled point cloud, without colour."""

import math
from dataclasses import dataclass, field
from itertools import pairwise

import torch
from torch import Tensor, nn

from ...errors import too_small
from ...images import reduced_size
from ..precision import exact
from .base import Cameras, Encoder, EncoderConfig, Frames
from .cloud import patch_order, rays, sample_points
from .depth_base import DepthConfig, View, rounded, short
from .workspace import inside, propose_crop, transformed


@dataclass
class CloudView(View):
    """Attributes:
    intrinsics: fx, fy, cx and cy, in pixels of the dataset's frames. By default from `fov`.
    pose: The rows of a 3 by 4 matrix from the camera's frame to the cloud's. By default the table's.
    box: The least x, y and z that are kept, then the greatest, in metres in the cloud's frame.
    """

    intrinsics: list[float] | None = None
    pose: list[float] | None = None
    box: list[float] | None = None


@EncoderConfig.register_subclass("dp3")
@dataclass
class Dp3Config(DepthConfig):
    """Attributes:
    fov: The vertical field of view in degrees, for a camera without intrinsics. A RealSense D400's.
    views: For each depth camera, by name.
    image_size: A frame's longer side is reduced to this, keeping its proportions.
    points: In each cloud.
    widths: Of the layers that each point passes.
    features: Of each cloud.
    camera_dropout: How often a camera is hidden in training, if some source of the mixture lacks it.
    """

    fov: float = 58.0
    views: dict[str, CloudView] = field(default_factory=dict)
    image_size: int = 128
    points: int = 512
    widths: tuple[int, ...] = (64, 128, 256)
    features: int = 64
    camera_dropout: float = 0.2

    view_type = CloudView

    def reads(self, channels: int) -> bool:
        return channels == 1

    def problems(self) -> list[str]:
        problems = super().problems() + too_small(self, "encoder.", image_size=8, points=1, features=2)
        if not 1 < self.fov < 180:
            problems.append(f"encoder.fov is in degrees, between 1 and 180; got {self.fov}.")
        return problems

    def complete(self, key: str, view: CloudView, depth: Tensor, cameras: Cameras, frames: Frames) -> None:
        _, height, width = cameras[key].shape
        focus = round(height / 2 / math.tan(math.radians(self.fov) / 2), 2)
        view.intrinsics = view.intrinsics or [focus, focus, (width - 1) / 2, (height - 1) / 2]
        given = torch.tensor(view.pose).float().view(3, 4) if view.pose else None
        pose, box = propose_crop(depth, rays(view.intrinsics, (height, width), depth.shape[1:]), given)
        view.pose, view.box = view.pose or rounded(pose), view.box or rounded(box)

    def build(self, cameras: Cameras, download: bool) -> Encoder:
        return PointEncoder(self, cameras)


class Clouds(nn.Module):
    """One camera's frames (B, 1, height, width) -> clouds (B, points, 3) in metres, and which have any (B,)."""

    rays: Tensor
    order: Tensor
    pose: Tensor
    box: Tensor

    def __init__(self, config: Dp3Config, key: str, whole: tuple[int, ...]) -> None:
        super().__init__()
        self.view, self.count = config.views[short(key)], config.points
        self.size = reduced_size(whole, config.image_size)
        order = patch_order(*self.size)
        fixed = {
            "order": order,
            "rays": rays(self.view.intrinsics or (), whole, self.size)[order],
            "pose": torch.tensor(self.view.pose).float().view(3, 4),
            "box": torch.tensor(self.view.box).float().view(2, 3),
        }
        for name, values in fixed.items():
            self.register_buffer(name, values, persistent=False)

    def uncropped(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """Every pixel's point (B, N, 3), and which are not holes (B, N)."""
        depth = self.view.metres(frames, self.size).flatten(1)[:, self.order]
        return transformed(depth[..., None] * self.rays, self.pose), depth > 0

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        points, valid = self.uncropped(frames)
        valid = valid & inside(points, self.box)
        return sample_points(points, valid, self.count), valid.any(1)


class PointEncoder(Encoder):
    def __init__(self, config: Dp3Config, cameras: Cameras) -> None:
        super().__init__()
        self.keys, self.dropout = list(cameras), config.camera_dropout
        self.size = config.features * len(cameras)
        self.clouds = nn.ModuleList(Clouds(config, key, own.shape[1:]) for key, own in cameras.items())
        self.nets = nn.ModuleList(PointNet(config.widths, config.features) for _ in cameras)

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        features = []
        for key, clouds, net in zip(self.keys, self.clouds, self.nets, strict=True):
            with exact(batch[key].device), torch.no_grad():
                points, present = clouds(batch[key])
                low, high = clouds.get_buffer("box")
            shown = self.shown(batch, key, self.dropout)
            present = present if shown is None else present & shown
            features.append(net(2 * (points - low) / (high - low) - 1) * present[:, None])
        return torch.cat(features, 1)


class PointNet(nn.Module):
    """Points (B, N, 3) in [-1, 1] -> (B, features), by the greatest response of each channel."""

    def __init__(self, widths: tuple[int, ...], features: int) -> None:
        super().__init__()
        first, *rest = (
            nn.Sequential(nn.Linear(inputs, outputs), nn.LayerNorm(outputs), nn.ReLU(inplace=True))
            for inputs, outputs in pairwise((3, *widths))
        )
        self.first, self.rest = first, nn.Sequential(*rest)
        self.head = nn.Sequential(nn.Linear(widths[-1], features), nn.LayerNorm(features))

    def forward(self, points: Tensor) -> Tensor:
        with exact(points.device):
            hidden = self.first(points)
        hidden = self.rest(hidden).max(1).values
        with exact(points.device):
            return self.head(hidden.float())
