"""What a policy adopts from its training data. A mixture stores it; a plain dataset is measured."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import draccus
import numpy as np
from lerobot.utils.constants import ACTION, OBS_STATE

from .actions import ActionCoding, fit_coding, follows
from .columns import dimension_names, is_arm_joint, spread_rows, state_counterparts
from .limits import CommandLimits, extremes
from .noise import CHUNK_STD

STORAGE_FORMAT = "ambient_mixture"
PROFILE_PATH = "meta/profile.json"
RECIPE_PATH = "meta/recipe.yaml"

Columns = dict[str, np.ndarray]  # feature -> (rows, dimensions), episodes end to end


@dataclass
class SourceNote:
    """A source in a line: `frames` are those sampled, and `share` is of the items."""

    repo_id: str
    commit: str | None
    license: str | None
    kind: str
    episodes: int
    frames: int
    share: float
    window: str


@dataclass
class Profile:
    """Attributes:
    fps: The rate at which actions follow each other; 0 for a stock parent, which does not record it.
    mean, std: Of each numeric observation. A dimension with a deviation of zero is ignored.
    names: Of the dimensions of the action and the state, where the data names them.
    in_degrees: Whether an arm's joints are in degrees or in -100..100, where the numbers tell.
    sources: What was trained on.
    closed_bands: Bands of sigma that the solver must visit.
    scarcest_share: The least share of the items that any level is open to.
    """

    fps: float
    coding: ActionCoding
    limits: CommandLimits
    mean: dict[str, list[float]]
    std: dict[str, list[float]]
    names: dict[str, list[str]] = field(default_factory=dict)
    in_degrees: bool | None = None
    sources: list[SourceNote] = field(default_factory=list)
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


def measure_profile(
    columns: Columns,
    lengths: np.ndarray,
    features: dict[str, Any],
    fps: float,
    coding: ActionCoding,
    others: Sequence[tuple[Columns, np.ndarray]] = (),
) -> Profile:
    """For these target episodes. Other demonstrations, with their lengths, may widen only the limits."""
    names = {
        key: own for key in (ACTION, OBS_STATE) if key in columns and (own := dimension_names(features[key]))
    }
    rows = spread_rows(len(columns[ACTION]), 50_000)
    counterparts = state_counterparts(features[ACTION], features.get(OBS_STATE))
    is_position = follows(
        columns[ACTION][rows], columns.get(OBS_STATE, columns[ACTION])[rows][:, counterparts]
    )
    if ACTION in names:  # a joint that hardly moved follows nothing, and must not jump either
        is_position |= [name.endswith(".pos") or is_arm_joint(name) for name in names[ACTION]]
    joints = np.where(is_position, counterparts, -1).tolist()

    def measure(own: Columns, lengths: np.ndarray) -> np.ndarray:
        return extremes(own[ACTION], own.get(OBS_STATE, own[ACTION][:, :0]), joints, lengths)

    target = measure(columns, lengths)
    limits = CommandLimits.fit(
        joints, target, np.concatenate([target[:0], *(measure(*own) for own in others)])
    )
    # A reading in -100..100 stops at exactly 100, which one in degrees passes.
    arm = [place for place, name in enumerate(names.get(ACTION, ())) if is_arm_joint(name)]
    furthest = np.nanmax(target[:, :2, arm], initial=0)
    in_degrees = None if furthest < 100 or 100 < furthest < 101 else bool(furthest > 100)
    return Profile(fps, coding, limits, *_moments(columns), names, in_degrees)


def _moments(columns: Columns) -> tuple[dict[str, list[float]], dict[str, list[float]]]:
    """The mean and the deviation of each observation."""
    mean, std = {}, {}
    for key in sorted(columns.keys() - {ACTION}):
        values = columns[key][spread_rows(len(columns[key]), 1_000_000)].astype(float)
        mean[key] = np.nanmean(values, 0).tolist()
        std[key] = np.where(np.nanmax(values, 0) > np.nanmin(values, 0), np.nanstd(values, 0), 0).tolist()
    return mean, std
