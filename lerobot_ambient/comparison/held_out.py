"""Scoring a checkpoint without an environment, on target episodes that it did not train on."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from lerobot.datasets import LeRobotDataset
from lerobot.policies import make_pre_post_processors
from lerobot.utils.constants import ACTION
from torch import Tensor

from ..policy.checkpoints import load_policy

_FRAMES = 512  # from which a chunk is predicted
_BATCH = 32


def chunk_error(first: Tensor, second: Tensor, truth: Tensor, real: Tensor) -> Tensor:
    """The continuous ranked probability score (B,) of two drawn chunks (B, H, A), on the `real` (B, H) steps.

    It is the mean absolute error less half the draws' distance from each other. The plain error would
    favour a policy that has collapsed onto one motion over one that varies as the demonstrations do.
    """
    errors = ((first - truth).abs() + (second - truth).abs() - (first - second).abs()).mean(2) / 2
    return (errors * real).sum(1) / real.sum(1)


def chunk_roughness(chunks: Tensor) -> Tensor:
    """The mean squared second difference (B,) of chunks (B, H, A)."""
    return chunks.diff(n=2, dim=1).square().sum(2).mean(1)


def score_held_out(
    checkpoint: Path, root: Path, episodes: list[int], temperature: float | None, output: Path
) -> None:
    """Write to `output` the mean `error` and `roughness` in each of these episodes of a mixture."""
    policy = load_policy(str(checkpoint), None).offline()
    config, size = policy.config, policy.coding.chunk_size
    before, after = make_pre_post_processors(config, str(checkpoint))
    deltas = {ACTION: [step / policy.profile.fps for step in range(size)]}
    data = LeRobotDataset("local/mixture", root, episodes=episodes, delta_timestamps=deltas)
    generator, tables = torch.Generator().manual_seed(0), []
    frames = np.unique(np.linspace(0, len(data) - 1, max(_FRAMES, 4 * len(episodes))).astype(int))
    for indices in np.split(frames, range(_BATCH, len(frames), _BATCH)):
        batch = torch.utils.data.default_collate(data.__getitems__(indices.tolist()))
        truth, seen = batch[ACTION], before(batch)
        noise = torch.randn(2, *truth.shape, generator=generator)
        noise *= config.temperature if temperature is None else temperature
        first, second = (after(policy.predict_action_chunk(seen, own.to(config.device))) for own in noise)
        scores = {
            "episode": batch["episode_index"],
            "error": chunk_error(first, second, truth, ~batch[f"{ACTION}_is_pad"]),
            "roughness": chunk_roughness(first),
            "demonstrated_roughness": chunk_roughness(truth),
        }
        tables.append(pd.DataFrame({name: values.numpy() for name, values in scores.items()}))
    pd.concat(tables).groupby("episode").mean().to_csv(output)
