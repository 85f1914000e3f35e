"""What the actions and states say is wrong with an episode or a joint."""

import numpy as np
from lerobot.utils.constants import ACTION, OBS_STATE

from ..actions import follows
from ..columns import frames_of, is_arm_joint, joint_name, spread_rows, starts_of, state_counterparts
from ..errors import AmbientError
from ..profile import Columns
from .alignment import ColumnMap
from .matching import Features, names_of

_TURNS = (2 * np.pi, 200, 360, 4096)  # one revolution, in each unit


def non_finite(column: ColumnMap, raw: Columns, lengths: np.ndarray) -> np.ndarray:
    """Which episodes (E,) hold NaN or infinity in a dimension of the source that `column` uses."""
    used = [place for place in column.index if place >= 0]
    finite = np.isfinite(raw[column.key or "task_index"])
    if finite.all():
        return np.zeros(len(lengths), bool)
    return ~np.logical_and.reduceat(finite[:, used].all(1), starts_of(lengths))


def stillness(columns: Columns, features: Features) -> Columns:
    """For action and state, how far (D,) a dimension of the target may drift and still be at rest."""
    thresholds = {}
    for key in {ACTION, OBS_STATE} & columns.keys():
        span = np.fmax.reduce(columns[key]) - np.fmin.reduce(columns[key])
        arm = np.array([is_arm_joint(name) for name in names_of(features[key])])
        # An arm's joints share a unit, so one that is never used is not judged by its own noise.
        span = np.where(arm, np.maximum(span, 0.5 * np.nanmax(span[arm], initial=0)), span)
        thresholds[key] = np.where(span > 0, 0.01 * span, np.inf)
    return thresholds


def idle_frames(columns: Columns, lengths: np.ndarray, thresholds: Columns) -> np.ndarray:
    """The frames (E,) before each episode starts to move; its whole length if it never does."""
    starts, frames = starts_of(lengths), frames_of(lengths)
    away = np.zeros(len(frames), np.float32)
    for key, threshold in thresholds.items():
        for values, size in zip(columns[key].T, threshold, strict=True):
            away = np.fmax(away, np.abs(values - np.repeat(values[starts], lengths)) / size)
    departure = np.minimum.reduceat(np.where(away > 1, frames, np.repeat(lengths, lengths)), starts)
    # A gentle start is motion too: go back to the last frame that was no further out than the one before.
    resting = (np.diff(away, prepend=0) <= 0) & (frames < np.repeat(departure, lengths))
    return np.where(departure < lengths, np.maximum.reduceat(np.where(resting, frames, 0), starts), lengths)


def _paired(columns: Columns, lengths: np.ndarray, features: Features) -> tuple[np.ndarray, ...]:
    """Some actions (N, A), their state counterparts now, and a frame later; NaN where there is none."""
    counterparts = state_counterparts(features[ACTION], features.get(OBS_STATE))
    rows = spread_rows(lengths.sum(), 200_000)
    rows = rows[~np.isin(rows, np.cumsum(lengths) - 1)]
    state = columns.get(OBS_STATE, columns[ACTION])
    now, later = (np.where(counterparts >= 0, state[at][:, counterparts], np.nan) for at in (rows, rows + 1))
    return columns[ACTION][rows].astype(float), now.astype(float), later.astype(float)


def _correlation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For each column; 0 where one is constant."""
    a, b = a - a.mean(0), b - b.mean(0)
    return (a * b).mean(0) / np.maximum(a.std(0) * b.std(0), 1e-12)


def find_deltas(columns: Columns, lengths: np.ndarray, features: Features) -> list[int]:
    """The action dimensions that the state adds up. Stops where they could as well be velocities."""
    actions, now, later = _paired(columns, lengths, features)
    moves = (_correlation(actions, later - now) > 0.7) & ~follows(actions, now)
    gain = (later - now).std(0)[moves] / actions.std(0)[moves]
    if ((gain < 0.5) | (gain > 2)).any():
        names = ", ".join(np.array(names_of(features[ACTION]))[moves])
        raise AmbientError(
            f"its actions {names} are either increments or velocities, which resample differently. "
            f"Add `deltas: [{names}]` to the recipe for increments, or `deltas: []` for velocities."
        )
    return np.flatnonzero(moves).tolist()


def joint_notes(columns: Columns, lengths: np.ndarray, features: Features) -> list[str]:
    """Signs of a bad calibration or a faulty servo, for each joint."""
    actions, now, later = _paired(columns, lengths, features)
    names = [joint_name(name) for name in names_of(features[ACTION])]
    agreement, gap, spread = _correlation(actions, now), np.median(actions - now, 0), actions.std(0)
    is_position = np.array([is_arm_joint(name) for name in names]) | (np.mean(np.abs(agreement) > 0.7) >= 0.5)
    # Sensor noise is all that a joint at rest shows, and it follows nothing.
    used = is_position & (spread > 0.03 * np.fmax.reduce(spread))
    steps = np.abs(later - now)
    notes = []
    for place in np.flatnonzero(used):
        name, step = names[place], steps[:, place]
        jump = step.max(initial=0)
        whole_turn = any(0.93 < jump / turn <= 1.01 for turn in _TURNS) and not name.endswith(".vel")
        if whole_turn and jump > 10 * np.quantile(step, 0.75):
            notes.append(f"{name} wraps around: it jumps by {jump:.0f} in one frame.")
        elif agreement[place] < -0.5:
            notes.append(f"{name} has a flipped sign: the state moves against the action.")
        elif agreement[place] < 0.5:
            notes.append(f"{name} does not follow its action (correlation {agreement[place]:.2f}).")
        elif abs(gap[place]) > 0.2 * spread[place]:
            notes.append(f"{name}: action and state are {abs(gap[place]):.3g} apart. Check the calibration.")
    return notes
