"""Resizing and cropping frames (B, channels, height, width)."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional


def resized(frames: Tensor, size: Sequence[int]) -> Tensor:
    if list(frames.shape[-2:]) == list(size):
        return frames
    return functional.interpolate(frames, list(size), mode="bilinear", antialias=True)


def crop(frames: Tensor, ratio: float, random: bool) -> Tensor:
    """That share of each side: a random part of each frame, or the centre."""
    count, _, height, width = frames.shape
    rows, columns = (max(1, round(side * ratio)) for side in (height, width))
    if not random:
        top, left = (height - rows) // 2, (width - columns) // 2
        return frames[..., top : top + rows, left : left + columns]
    tops, lefts = (torch.randint(room + 1, (count,)) for room in (height - rows, width - columns))
    return frames.unfold(2, rows, 1).unfold(3, columns, 1)[torch.arange(count), :, tops, lefts]


def crop_problems(ratio: float) -> list[str]:
    return [] if 0 < ratio <= 1 else [f"encoder.crop_ratio must be in (0, 1]; got {ratio}."]
