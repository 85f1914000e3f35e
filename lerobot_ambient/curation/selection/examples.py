"""A mixture as clusters, and a fixed sample of each one's chunks with what was seen there."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ...columns import frames_of, sampled_range
from ...mixture.manifest import read_chunk_sigmas
from ...mixture.sheet import SIGMAS
from ...mixture.stored import Mixture
from ..chunks import Motions
from .features import camera_features

_BUDGET = 100_000  # chunks of suboptimal data, about; likewise of the target's
_LEAST, _MOST, _MOST_SEEN, _MOST_TARGET = 2, 32, 12, 64  # from a cluster; a frame of video is dear
_LIMIT = 10.0  # deviations


class Examples(NamedTuple):
    """N chunks: `coded` (N, H, A), NaN where a source lacks a dimension; standardised observations
    `seen` (N, O); `window` (N, 2); and the `cluster` (N,) of each, counted from 0 and ascending.
    """

    coded: Tensor
    seen: Tensor
    window: Tensor
    cluster: Tensor

    @property
    def clusters(self) -> int:
        return int(self.cluster[-1]) + 1

    def take(self, rows: Tensor | slice) -> "Examples":
        return Examples(*(part[rows] for part in self))


def make_clusters(mixture: Mixture, segment: int | None) -> pd.DataFrame:
    """The rows of the episodes table, by source, each cut into ranges of about `segment` frames.

    `cluster` numbers them, from 0 for the target and again for the rest. Without `segment`, and in the
    target, all that comes from one recorded episode is one cluster.
    """
    episodes = mixture.episodes.sort_values(["source", "row"], kind="stable")
    start, stop = sampled_range(episodes)
    cut = ~episodes["is_target"].to_numpy() & bool(segment)
    counts = np.where(cut, np.maximum(1, np.rint((stop - start) / (segment or 1))), 1).astype(int)
    own, piece = np.repeat(np.arange(len(counts)), counts), frames_of(counts)
    ends = (start[own] + (stop - start)[own] * place // counts[own] for place in (piece, piece + 1))
    table = (
        episodes.iloc[own].assign(**dict(zip(("start", "stop"), ends, strict=True))).reset_index(drop=True)
    )
    begins = cut[own] | ~table.duplicated(["source", "source_episode"])
    return table.assign(cluster=begins.groupby(table["is_target"]).cumsum() - 1)


def sample_examples(mixture: Mixture, table: pd.DataFrame, backbone: str | None) -> tuple[Examples, Examples]:
    """Of the target, and of the rest. `table` is from `make_clusters`."""
    profile, parts, shots = mixture.profile, [], []
    most = _MOST_SEEN if backbone and mixture.sources[0].alignment.cameras else _MOST
    each = (_BUDGET // table["is_target"].value_counts()).clip(_LEAST, _MOST_TARGET)
    for (place, own), source in zip(table.groupby("source"), mixture.tables(), strict=True):
        motions, is_target = Motions(source.columns, own, profile.coding), own["is_target"].iloc[0]
        places = np.arange(len(own))
        counts = np.minimum(motions.sizes, each[is_target] if is_target else min(most, each[is_target]))
        chunks, frames = motions.sample(places, counts), motions.frames(places, counts)
        rows = own.iloc[chunks.episode]
        window = rows[list(SIGMAS)].to_numpy(np.float32, copy=True)
        if (sigmas := read_chunk_sigmas(mixture.root, int(place))) is not None:
            window[:, 0] = sigmas[rows["row"] + frames]
        parts.append(
            (chunks.coded, chunks.observation, torch.tensor(window), torch.tensor(rows["cluster"].values))
        )
        shots.append(rows.assign(frame=frames))
    joined = Examples(*map(torch.cat, zip(*parts, strict=True)))
    targets = sum(len(rows) for rows in shots if rows["is_target"].iloc[0])  # they come first
    mean, std = (
        torch.tensor([v for key in sorted(moment) for v in moment[key]])
        for moment in (profile.mean, profile.std)
    )
    seen = [((joined.seen - mean) * torch.where(std > 0, 1 / std, 0)).nan_to_num()]
    seen += camera_features(mixture, shots, backbone, targets) if backbone else []
    joined = joined._replace(seen=torch.cat(seen, 1).clamp(-_LIMIT, _LIMIT))
    return joined.take(slice(targets)), joined.take(slice(targets, None))
