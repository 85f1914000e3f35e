"""A few frames of the target demonstrations, from which a depth encoder learns the scene's layout."""

import numpy as np
import torch
from lerobot.datasets import LeRobotDataset, LeRobotDatasetMetadata

from ..profile import STORAGE_FORMAT
from .encoders.base import Frames

_EPISODES, _FRAMES = 32, 192
_SIDE = 160


def sample_frames(meta: LeRobotDatasetMetadata, episodes: list[int] | None = None) -> Frames:
    """Spread through those `episodes` that are targets. An item that lacks a camera is left out of it."""
    chosen = np.arange(meta.total_episodes) if episodes is None else np.array(episodes)
    if meta.storage_format == STORAGE_FORMAT:
        is_target = meta.episodes.data["is_target"].to_numpy()[chosen]
        chosen = chosen[is_target] if is_target.any() else chosen
    data = LeRobotDataset(meta.repo_id, meta.root, _spread(chosen, _EPISODES), revision=meta.revision)
    # At random: even steps could meet every episode at the same stages of the task.
    places = np.sort(np.random.default_rng(0).permutation(len(data))[:_FRAMES])
    frames: dict[str, list[torch.Tensor]] = {key: [] for key in meta.camera_keys}
    for item in map(data.__getitem__, places.tolist()):
        for key, own in frames.items():
            if item.get(f"{key}_padding_mask", True):
                own.append(item[key][:, :: (step := max(1, max(item[key].shape) // _SIDE)), ::step].clone())
    return {key: torch.stack(own) for key, own in frames.items() if own}


def _spread(values: np.ndarray, most: int) -> list[int]:
    return np.unique(values[np.linspace(0, len(values) - 1, most).astype(int)]).tolist()
