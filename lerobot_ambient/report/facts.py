"""Everything that a report says, as JSON's types. Pictures are the page's own business."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from lerobot.utils.constants import ACTION, OBS_STATE

from ..columns import spread_rows
from ..curation.chunks import Chunks, Motions, pool
from ..curation.sigmas import SigmaEstimator
from ..curation.spectrum import measure_spectrum
from ..mixture.layout import window_shares
from ..mixture.manifest import CURVES_PATH, read_chunk_sigmas
from ..mixture.matching import names_of
from ..mixture.origin import labels
from ..mixture.selection import Selection
from ..mixture.sheet import SIGMAS
from ..mixture.stored import Mixture
from ..noise import admits
from ..policy.encoders import Dp3Config
from .clouds import cloud_facts

REPORT_VERSION = 1
Facts = dict[str, Any]
_SIGMA = (torch.arange(200, dtype=torch.float64) + 0.5) / 200


def gather_facts(mixture: Mixture, policy_path: str | None = None) -> Facts:
    """Args:
    policy_path: A checkpoint, local or on the Hub, whose locality, experts and crop to show.
    """
    of_policy: Facts = {"locality": None, "experts": None}
    encoder = None
    if policy_path:  # imported late: LeRobot's policies take seconds
        from ..policy.checkpoints import load_policy
        from .checkpoint import checkpoint_facts

        policy = load_policy(policy_path, "cpu")
        of_policy, encoder = checkpoint_facts(mixture, policy), policy.config.encoder
    episodes = [mixture.episodes_of(place) for place in range(len(mixture.sources))]
    motions = [
        Motions(table.columns, own, mixture.profile.coding)
        for table, own in zip(mixture.tables(), episodes, strict=True)
    ]
    target = pool([m for m, record in zip(motions, mixture.sources, strict=True) if record.kind == "target"])
    open_to = np.array(
        [_open_to(own, read_chunk_sigmas(mixture.root, place)) for place, own in enumerate(episodes)]
    )
    features, seed = mixture.features(), mixture.recipe().seed
    names, summary = labels(mixture.origins()), mixture.summary().to_dict("records")

    def describe(place: int) -> Facts:
        record, chunks = mixture.sources[place], pool([motions[place]])
        stored = mixture.root / CURVES_PATH.format(place)
        spectrum = measure_spectrum(target, chunks, mixture.profile.fps)
        return summary[place] | {
            "source": names[place],
            "commit": record.commit,
            "tasks": list(record.tasks.values()),
            "share_by_level": (open_to[place] / open_to.sum(0)).tolist(),
            "spectrum": spectrum and asdict(spectrum),
            "classifier": _curves(stored, target, chunks, seed) if record.kind == "rough" else None,
            "cameras": {
                key: record.alignment.cameras.get(key)
                for key in features
                if features[key]["dtype"] == "video"
            },
            "ranges": _ranges(motions[place], features),
            "left_out": record.left_out,
            "remarks": mixture.remarks(place),
        }

    columns = [
        "episode_index",
        "source",
        "source_episode",
        "first_frame",
        "frames",
        "idle",
        *SIGMAS,
        "estimate_low",
        "estimate_high",
    ]
    return {
        "format_version": REPORT_VERSION,
        "repo_id": mixture.repo_id,
        "fps": mixture.profile.fps,
        "chunk_size": mixture.profile.coding.chunk_size,
        "levels": _SIGMA.tolist(),
        "sources": [describe(place) for place in range(len(names))],
        "episodes": json.loads(mixture.episodes[columns].to_json(orient="records")),
        "clouds": cloud_facts(mixture, encoder if isinstance(encoder, Dp3Config) else None),
        "selection": (selection := mixture.selection()) and _selection(selection),
    } | of_policy


def _selection(selection: Selection) -> Facts:
    ranked = selection.clusters.sort_values("score", ascending=False, kind="stable")
    return vars(selection) | {
        "sources": selection.shares().to_dict("records"),
        "clusters": ranked.to_dict("records"),
    }


def _open_to(episodes: pd.DataFrame, chunk_sigmas: np.ndarray | None) -> np.ndarray:
    """The indices (levels,) of a source that each level admits."""
    shares = window_shares(episodes, chunk_sigmas)
    admitted = admits(torch.tensor(shares[list(SIGMAS)].to_numpy()), _SIGMA[:, None])
    return admitted.numpy() @ shares["length"].to_numpy()


def _curves(stored: Path, target: Chunks, source: Chunks, seed: int) -> Facts:
    """Those from which `mix` estimated the source's sigmas. Where it estimated none, they are fitted now."""
    return (
        json.loads(stored.read_bytes()) if stored.exists() else SigmaEstimator(target, source, seed).curves()
    )


def _ranges(source: Motions, features: Facts) -> dict[str, dict[str, list[float] | None]]:
    """Feature -> dimension -> its least value, 1st and 99th percentile, and greatest; None if absent."""
    ranges = {}
    for key in (key for key in (ACTION, OBS_STATE) if key in source.columns):
        values = source.columns[key]
        usual = np.quantile(values[spread_rows(len(values), 100_000)], [0.01, 0.99], axis=0)
        rows = zip(names_of(features[key]), np.stack([values.min(0), *usual, values.max(0)], 1), strict=True)
        ranges[key] = {name: None if np.isnan(row).any() else row.tolist() for name, row in rows}
    return ranges
