"""What a policy adopts from its training data. A mixture stores it; a plain dataset is measured."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import draccus
import numpy as np
import torch
from lerobot.utils.constants import ACTION, OBS_STATE

from .actions import ActionCoding, fit_coding
from .columns import spread_rows, state_counterparts
from .limits import CommandLimits, extremes
from .noise import CHUNK_STD

STORAGE_FORMAT = "ambient_mixture"
PROFILE_PATH = "meta/profile.json"
RECIPE_PATH = "meta/recipe.yaml"

Columns = dict[str, np.ndarray]  # feature -> (rows, dimensions), episodes end to end


@dataclass
class Profile:
    """Attributes:
    fps: The rate at which actions follow each other.
    mean, std: Of each numeric observation. A dimension with a deviation of zero is ignored.
    closed_bands: Bands of sigma that the solver must visit.
    scarcest_share: The least share of the items that any level is open to.
    """

    fps: float
    coding: ActionCoding
    limits: CommandLimits
    mean: dict[str, list[float]]
    std: dict[str, list[float]]
    closed_bands: list[list[float]] = field(default_factory=list)
    scarcest_share: float = 1.0

    def save(self, root: Path) -> None:
        (root / PROFILE_PATH).write_text(json.dumps(asdict(self), indent=2))

    @classmethod
    def load(cls, root: Path) -> "Profile":
        return draccus.decode(cls, json.loads((root / PROFILE_PATH).read_text()))


def chunk_rows(rows: np.ndarray, lengths: np.ndarray, chunk_size: int) -> np.ndarray:
    """The rows (N, H) of the chunks that start at `rows` (N,); an episode's last row pads them."""
    ends = np.cumsum(lengths)
    last = ends[np.searchsorted(ends, rows, side="right")] - 1
    return np.minimum(rows[:, None] + np.arange(chunk_size), last[:, None])


def measure_coding(
    columns: Columns, lengths: np.ndarray, features: dict[str, Any], chunk_size: int
) -> ActionCoding:
    """The coding for these target episodes."""
    actions = columns[ACTION]
    rows = spread_rows(len(actions), 50_000)
    counterparts = state_counterparts(features[ACTION], features.get(OBS_STATE))
    state = columns.get(OBS_STATE, actions)[rows][:, counterparts]
    return fit_coding(actions[chunk_rows(rows, lengths, chunk_size)], state, counterparts, CHUNK_STD)


def measure_extremes(columns: Columns, lengths: np.ndarray, coding: ActionCoding) -> np.ndarray:
    """`extremes` of these episodes, for `CommandLimits.fit`."""
    state = torch.tensor(columns[OBS_STATE]) if OBS_STATE in columns else None
    return extremes(columns[ACTION], coding.anchors(state).numpy(), lengths)


def measure_moments(columns: Columns) -> tuple[dict[str, list[float]], dict[str, list[float]]]:
    """The mean and the deviation of each observation."""
    mean, std = {}, {}
    for key in sorted(columns.keys() - {ACTION}):
        values = columns[key][spread_rows(len(columns[key]), 1_000_000)].astype(float)
        mean[key] = np.nanmean(values, 0).tolist()
        std[key] = np.where(np.nanmax(values, 0) > np.nanmin(values, 0), np.nanstd(values, 0), 0).tolist()
    return mean, std
