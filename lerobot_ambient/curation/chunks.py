"""Samples of coded chunks, on which every estimate works. None reads a video."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from lerobot.utils.constants import ACTION, OBS_PREFIX, OBS_STATE
from torch import Tensor

from ..actions import ActionCoding
from ..columns import frames_of, sampled_frames, sampled_range, starts_of
from ..profile import Columns

_LEAST = 8  # chunks from an episode of a pooled sample
_BLOCK = 4_000_000  # numbers in a block of chunks


@dataclass
class Chunks:
    """Attributes:
    coded: (N, H, A), NaN in a dimension that the source lacks.
    episode: (N,), a place among the `total` episodes that were sampled from; ascending.
    progress: (N,), how far through its episode each chunk starts, in [0, 1).
    observation: (N, O), every numeric observation there.
    """

    coded: Tensor
    episode: np.ndarray
    progress: np.ndarray
    observation: Tensor
    total: int

    def __len__(self) -> int:
        return len(self.episode)


@dataclass
class Motions:
    """One source's aligned rows, and its episodes' first `row`, `frames` and leading `idle` frames."""

    columns: Columns
    episodes: pd.DataFrame
    coding: ActionCoding

    @property
    def sizes(self) -> np.ndarray:
        """The frames (E,) at which a chunk may start."""
        return sampled_frames(self.episodes)

    def frames(self, places: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Where in its episode each chunk of `sample` starts."""
        start, stop = (np.repeat(ends[places], counts) for ends in sampled_range(self.episodes))
        return start + (_progress(counts) * (stop - start)).astype(int)

    def sample(self, places: np.ndarray, counts: np.ndarray) -> Chunks:
        """`counts` (E,) evenly spaced chunks from each of the episodes at `places` (E,)."""
        episode = np.repeat(places, counts)
        first, frames = (self.episodes[name].to_numpy()[episode] for name in ("row", "frames"))
        row = first + self.frames(places, counts)
        rows = np.minimum(row[:, None] + np.arange(self.coding.chunk_size), (first + frames - 1)[:, None])
        keys = sorted(key for key in self.columns if key.startswith(OBS_PREFIX))
        seen = {key: torch.from_numpy(self.columns[key][row]) for key in keys}
        actions = torch.from_numpy(self.columns[ACTION][rows])
        coded = self.coding.encode(actions, self.coding.anchors(seen.get(OBS_STATE)))
        observation = torch.cat([torch.empty(len(row), 0), *seen.values()], 1)
        return Chunks(coded, episode, _progress(counts), observation, len(self.episodes))

    def blocks(self, counts: np.ndarray) -> Iterator[Chunks]:
        """`counts` (E,) chunks from every episode, some whole episodes at a time, which bounds memory."""
        block = starts_of(counts) * self.coding.chunk_size * len(self.coding.scale) // _BLOCK
        for places in np.split(np.arange(len(counts)), np.flatnonzero(np.diff(block)) + 1):
            yield self.sample(places, counts[places])


def _progress(counts: np.ndarray) -> np.ndarray:
    return (frames_of(counts) + 0.5) / np.repeat(counts, counts)


def pool(sources: Sequence[Motions], most: int = 16_000) -> Chunks:
    """A fixed sample of about `most` chunks from several sources, every frame as likely as another."""
    totals = np.array([len(source.episodes) for source in sources])
    rng, kept = np.random.default_rng(0), min(1, most / _LEAST / totals.sum())
    places = [np.sort(rng.permutation(total)[: max(1, round(kept * total))]) for total in totals]
    sizes = [source.sizes[own] for source, own in zip(sources, places, strict=True)]
    density = min(1, most / sum(map(np.sum, sizes)))
    parts = [
        source.sample(own, np.ceil(density * size).astype(int))
        for source, own, size in zip(sources, places, sizes, strict=True)
    ]
    return Chunks(
        torch.cat([part.coded for part in parts]),
        np.concatenate([part.episode + start for part, start in zip(parts, starts_of(totals), strict=True)]),
        np.concatenate([part.progress for part in parts]),
        torch.cat([part.observation for part in parts]),
        int(totals.sum()),
    )


def shared_dimensions(target: Chunks, source: Chunks) -> Tensor:
    """The action dimensions (A,) that both have."""
    return ~(source.coded[0, 0].isnan() | target.coded[:, 0].isnan().all(0))


def group_means(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """The mean (G, ...) of `values` (N, ...) in each group; `group` (N,) is ascending."""
    _, starts, counts = np.unique(group, return_index=True, return_counts=True)
    return (np.add.reduceat(values, starts, dtype=float).T / counts).T
