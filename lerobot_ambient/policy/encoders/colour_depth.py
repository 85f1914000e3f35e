"""Laying a camera's depth over its colour. A RealSense's two sensors see different fields."""

from dataclasses import dataclass
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from ...depth import DEPTH_SUFFIX
from ...errors import AmbientError
from .base import Cameras, Frames
from .depth_base import DepthConfig, View, rounded, short
from .frames import resized
from .workspace import extent, moving

_SAME = [1.0, 0.0, 0.0]
_CLEARLY = 1.2  # times better than no alignment at all


@dataclass
class PairView(View):
    """Attributes:
    span: The depths, in metres, between which the work happens.
    alignment: The share of the depth frame's sides that the colour shows, and that part's shift to the
        right and down, in half frames. [1, 0, 0] for a camera whose frames are aligned already.
    """

    span: list[float] | None = None
    alignment: list[float] | None = None

    def over_colour(self, frames: Tensor, own: list[int], size: list[int]) -> Tensor:
        """Depth frames, by way of their `own` reduced size -> (B, *size): 0 to 1 along `span`, 1 in holes."""
        depth = _aligned(self.metres(frames, own), self.alignment or _SAME, size)
        assert self.span, "`adopt` fills it in"
        near, far = self.span
        return torch.where(depth > 0, (depth - near) / (far - near), 1).clamp(0, 1)


class ColourDepthConfig(DepthConfig):
    """An encoder that reads each depth camera together with the colour camera of its name."""

    view_type = PairView

    def reads(self, channels: int) -> bool:
        return channels in (1, 3)

    def complete(self, key: str, view: PairView, depth: Tensor, cameras: Cameras, frames: Frames) -> None:
        colour = key.removesuffix(DEPTH_SUFFIX)
        if colour == key or colour not in cameras or colour not in frames:
            raise AmbientError(
                f"This encoder reads a depth camera <name>{DEPTH_SUFFIX} with the colour camera <name>, and "
                f"{short(key)} has none. Rename them with a mixture's `cameras`, or use encoder.type=dp3."
            )
        view.span = view.span or rounded(extent(depth[moving(depth)][:, None]))
        if view.alignment is None:
            both = len(frames[colour]) == len(depth)  # otherwise the frames are not of the same moments
            view.alignment = find_alignment(frames[colour][::4], depth[::4]) if both else _SAME


def _aligned(depth: Tensor, alignment: list[float], size: list[int]) -> Tensor:
    if alignment == _SAME and list(depth.shape[1:]) == size:
        return depth
    share, right, down = alignment
    grid = functional.affine_grid(
        depth.new_tensor([[[share, 0, right], [0, share, down]]]), [1, 1, *size], False
    )
    return functional.grid_sample(depth[None], grid, "nearest", align_corners=False)[0]


def _edges(frames: Tensor) -> Tensor:
    """(N, channels, height, width) -> (N, height, width), of mean 0 and length 1, less what never moves."""
    steep = torch.hypot(*torch.gradient(frames, dim=(2, 3))).sum(1).sqrt()
    steep = functional.avg_pool2d(steep - steep.mean(0), 3, 1, 1)
    return functional.normalize(steep.flatten(), dim=0).view_as(steep)


def find_alignment(colour: Tensor, depth: Tensor) -> list[float]:
    """The one under which the edges that move in depth (N, height, width) best meet those in colour."""
    size = list(depth.shape[1:])
    filled = depth.where(depth > 0, functional.max_pool2d(depth, 3, 1, 1))
    ours, theirs = _edges(filled[:, None]), _edges(resized(colour, size))

    def fit(alignment: list[float]) -> float:
        return float(
            functional.cosine_similarity(_aligned(ours, alignment, size).flatten(), theirs.flatten(), 0)
        )

    best = max(([share / 20, right / 20, 0.0] for share in range(10, 21) for right in range(-3, 4)), key=fit)
    for step in (0.02, 0.01):
        moves = product((-step, 0, step), repeat=3)
        best = max(([round(a + b, 2) for a, b in zip(best, move, strict=True)] for move in moves), key=fit)
    return best if fit(best) > max(0.1, _CLEARLY * fit(_SAME)) else _SAME
