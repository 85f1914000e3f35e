"""The demonstrators' paths as LeRobot datasets."""

from pathlib import Path

import numpy as np
from lerobot.utils.constants import ACTION, OBS_ENV_STATE, OBS_STATE

from ..recording import write_dataset
from .world import FPS, TASK


def write_paths(root: Path, paths: list[np.ndarray]) -> None:
    """Each action is the path's next point, and the environment state is the goal."""
    lengths = np.array([len(path) for path in paths])
    columns = {
        ACTION: np.concatenate([np.r_[path[1:], path[-1:]] for path in paths]),
        OBS_STATE: np.concatenate(paths),
        OBS_ENV_STATE: np.repeat([path[-1] for path in paths], lengths, axis=0),
    }
    names = {ACTION: ["x", "y"], OBS_STATE: ["x", "y"], OBS_ENV_STATE: ["goal_x", "goal_y"]}
    write_dataset(root, columns, lengths, names, FPS, TASK)
