"""Reading LeRobot's numeric columns, and naming their dimensions."""

from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

ARM_JOINTS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll")
INTERVENTION = "intervention"  # a DAgger recording's column: whether the human was driving


def read_column(table: pa.Table, key: str) -> np.ndarray:
    """A scalar or list column as float32 (rows, dimensions). A missing value becomes NaN."""
    values = table[key].combine_chunks()
    while pa.types.is_nested(values.type):
        values = values.flatten()
    return values.to_numpy(zero_copy_only=False).astype(np.float32, copy=False).reshape(len(table), -1)


def dimension_names(feature: dict[str, Any]) -> list[str] | None:
    """One name for each dimension of a feature of `info.json`, or None where it does not give them."""
    names = feature.get("names")
    if isinstance(names, dict):  # {"motors": [...]} in older datasets, {"x": 0, ...} in teleoperators'
        grouped = all(isinstance(group, list) for group in names.values())
        names = [name for group in names.values() for name in group] if grouped else list(names)
    if not names or len(set(names)) != np.prod(feature["shape"]):
        return None
    return [str(name) for name in names]


def joint_name(name: str) -> str:
    """A name without what LeRobot's releases have put around it: `main_gripper`, `gripper.pos`."""
    return name.lower().removeprefix("main_").removesuffix(".pos")


def is_arm_joint(name: str) -> bool:
    return joint_name(name).endswith(ARM_JOINTS)


def robot_names(names: list[str] | None) -> list[str] | None:
    """An arm's joints as LeRobot's robots spell them today, so that a rollout matches them by name."""
    if names and all(joint_name(name).endswith((*ARM_JOINTS, "gripper")) for name in names):
        return [f"{joint_name(name)}.pos" for name in names]
    return names


def pick_joints(state: Tensor | None, places: list[int]) -> Tensor:
    """The dimensions (B, A) of a state (B, S) at `places`, zero for a place of -1; (1, A) without a state."""
    if state is None:
        return torch.zeros(1, len(places))
    index = torch.tensor(places, device=state.device)
    return torch.where(index >= 0, state.reshape(len(state), -1)[:, index], 0)


def state_counterparts(action: dict[str, Any], state: dict[str, Any] | None) -> np.ndarray:
    """For each action dimension, the state dimension of that name (else of that place), or -1."""
    places = np.arange(np.prod(action["shape"]))
    if state is None:
        return np.full_like(places, -1)
    action_names, state_names = ([joint_name(n) for n in dimension_names(f) or []] for f in (action, state))
    if set(action_names) & set(state_names):
        return np.array([state_names.index(name) if name in state_names else -1 for name in action_names])
    return np.where(places < np.prod(state["shape"]), places, -1)


def starts_of(lengths: np.ndarray) -> np.ndarray:
    """The first row of each episode, where episodes of these lengths lie end to end."""
    return np.cumsum(lengths) - lengths


def frames_of(lengths: np.ndarray) -> np.ndarray:
    """Each row's place within its episode, (sum of lengths,)."""
    return np.arange(lengths.sum()) - np.repeat(starts_of(lengths), lengths)


def rows_of(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The rows of the stretches that begin at `starts`, end to end, (sum of lengths,)."""
    return np.repeat(starts, lengths) + frames_of(lengths)


def sampled_range(episodes: Any) -> tuple[np.ndarray, np.ndarray]:
    """The first frame of each episode at which a chunk may start, and the one after the last.

    Tables without `start` and `stop` (drafts, and formats before 3) sample all but the idle frames.
    """
    start, stop = episodes.get("start", episodes["idle"]), episodes.get("stop", episodes["frames"])
    return np.asarray(start), np.asarray(stop)


def sampled_frames(episodes: Any) -> np.ndarray:
    start, stop = sampled_range(episodes)
    return stop - start


def spread_rows(count: int, most: int) -> np.ndarray:
    """All rows, or a fixed sample of `most` of them: statistics need no more."""
    return np.arange(count) if count <= most else np.sort(np.random.default_rng(0).integers(count, size=most))
