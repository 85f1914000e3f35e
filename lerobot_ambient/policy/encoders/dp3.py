"""3D Diffusion Policy (arXiv 2403.03954): depth as a cropped, sampled point cloud, without colour."""

import math
from dataclasses import dataclass, field
from itertools import pairwise

import torch
from torch import Tensor, nn

from ...errors import AmbientError, too_small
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
    keypoints: Weighted means of its points, beside those features. The paper has none.
    camera_dropout: How often a camera is hidden in training, if some source of the mixture lacks it.
    """

    fov: float = 58.0
    views: dict[str, CloudView] = field(default_factory=dict)
    image_size: int = 128
    points: int = 512
    widths: tuple[int, ...] = (64, 128, 256)
    features: int = 64
    keypoints: int = 16
    camera_dropout: float = 0.2

    view_type = CloudView

    def reads(self, channels: int) -> bool:
        return channels == 1

    def problems(self) -> list[str]:
        problems = super().problems() + too_small(
            self, "encoder.", image_size=8, points=1, features=2, keypoints=0
        )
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
        if not Clouds(self, key, (height, width))(frames[key][::4])[1].any():
            raise AmbientError(
                f"encoder.views: {short(key)}'s box holds no point. The work is in {rounded(box)}."
            )

    def build(self, cameras: Cameras, download: bool) -> Encoder:
        return PointEncoder(self, cameras)


class Clouds(nn.Module):
    """A camera's (B, 1, height, width) -> clouds (B, points, 3) in metres, and which have any (B,)."""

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
        self.size = (config.features + 3 * config.keypoints) * len(cameras)
        self.clouds = nn.ModuleList(Clouds(config, key, own.shape[1:]) for key, own in cameras.items())
        self.nets = nn.ModuleList(PointNet(config.widths, config.features) for _ in cameras)
        self.spotters = nn.ModuleList(Keypoints(config.keypoints) for _ in cameras if config.keypoints)

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        features = []
        for place, (key, clouds) in enumerate(zip(self.keys, self.clouds, strict=True)):
            with exact(batch[key].device), torch.no_grad():
                points, present = clouds(batch[key])
                low, high = clouds.get_buffer("box")
            shown = self.shown(batch, key, self.dropout)
            present = present if shown is None else present & shown
            points = 2 * (points - low) / (high - low) - 1
            features += [
                nets[place](points) * present[:, None] for nets in (self.nets, self.spotters) if nets
            ]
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

    def _responses(self, points: Tensor) -> Tensor:
        with exact(points.device):
            hidden = self.first(points)
        return self.rest(hidden)

    def forward(self, points: Tensor) -> Tensor:
        with torch.no_grad():
            peaks, places = self._responses(points).float().max(1)
        if torch.is_grad_enabled():
            # Only the few points that hold a maximum have a gradient, so only they are run again.
            rows = places + points.shape[1] * torch.arange(len(points), device=points.device)[:, None]
            critical, which = rows.unique(return_inverse=True)
            torch.clear_autocast_cache()  # its copies of the weights were made without a gradient
            peaks = self._responses(points.flatten(0, 1)[critical]).gather(0, which).float()
        with exact(points.device):
            return self.head(peaks)


class Keypoints(nn.Module):
    """Points (B, N, 3) -> (B, 3 * count): the centres of what each of `count` maps attends to.

    Maxima describe a cloud's outline at first. These locate what lies within it, from few demonstrations.
    """

    def __init__(self, count: int) -> None:
        super().__init__()
        self.attend = nn.Sequential(nn.Linear(3, 64), nn.ReLU(), nn.Linear(64, count))

    def forward(self, points: Tensor) -> Tensor:
        with exact(points.device):
            # How often a short cloud repeats a point depends on the rest of its batch.
            repeated = nn.functional.pad((points[:, 1:] == points[:, :-1]).all(2), (1, 0))
            weights = (4 * self.attend(points)).masked_fill(repeated[..., None], -torch.inf).softmax(1)
            return 4 * (weights.mT @ points).flatten(1)
