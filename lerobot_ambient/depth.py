"""Depth frames in one form, however they arrive. Mixtures and policies both read them through here."""

from collections.abc import Sequence
from typing import Any

import torch
from lerobot.configs import DEFAULT_DEPTH_MAX, DEFAULT_DEPTH_MIN
from torch import Tensor

DEPTH_SUFFIX = "_depth"  # a robot's camera `top` gives `top` and `top_depth`
RANGE_KEYS = ("video.depth_min", "video.depth_max")
FULL_RANGE = (DEFAULT_DEPTH_MIN, DEFAULT_DEPTH_MAX)


def depth_range(feature: dict[str, Any]) -> tuple[float, float]:
    """In metres, the ends to which LeRobot's depth video clips: holes to the first, infinity to the last."""
    near, far = ((feature.get("info") or {}).get(key) for key in RANGE_KEYS)
    return max(near or 0, DEFAULT_DEPTH_MIN), min(far or DEFAULT_DEPTH_MAX, DEFAULT_DEPTH_MAX)


def millimetres(frames: Tensor, size: Sequence[int], limits: Sequence[float] = FULL_RANGE) -> Tensor:
    """Frames (B, 1, height, width) of any type and unit -> whole millimetres (B, 1, *size), in float32.

    Whatever is not strictly within `limits`, in metres, is a hole and becomes 0.
    """
    # Blending neighbours would put points in mid-air, between an edge and what lies behind it.
    frames = torch.nn.functional.interpolate(frames.float(), list(size), mode="nearest-exact")
    # Floats come in either unit, and nothing says which. No camera sees things under 10 mm away.
    in_metres = ((frames > 0) & (frames < 1000 * DEFAULT_DEPTH_MIN)).float().mean((1, 2, 3), True) > 0.01
    frames = torch.where(in_metres, 1000 * frames, frames).round()
    near, far = (round(1000 * end) for end in limits)
    return torch.where((frames > near) & (frames < far), frames, 0)
