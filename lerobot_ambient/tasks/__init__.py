"""Simulated tasks. Importing this registers their environments with LeRobot and Gymnasium."""

from dataclasses import dataclass
from typing import Any

import gymnasium
from lerobot.envs import EnvConfig

_NAMESPACE = "lerobot_ambient"

gymnasium.register(f"{_NAMESPACE}/Maze-v0", f"{__name__}.maze.env:make")
gymnasium.register(f"{_NAMESPACE}/PushTKeypoints-v0", f"{__name__}.pusht:make")


@dataclass
class PlanarEnvConfig(EnvConfig):
    """A task in which an action is the position (x, y) to move to."""

    fps: int = 10
    episode_length: int = 300

    @property
    def package_name(self) -> str:
        return _NAMESPACE

    @property
    def gym_kwargs(self) -> dict[str, Any]:
        return {"max_episode_steps": self.episode_length}

    def sim_settings(self) -> dict[str, Any]:
        position = {"control_mode": "position", "semantics": f"{self.type}-position-v1"}
        return super().sim_settings() | position | {"state_names": ("x", "y"), "action_names": ("x", "y")}


@EnvConfig.register_subclass("ambient_maze")
@dataclass
class MazeEnvConfig(PlanarEnvConfig):
    """Attributes:
    trace_dir: A folder in which to save each episode's path, as `<seed>.npy`.
    """

    task: str | None = "Maze-v0"
    episode_length: int = 200
    trace_dir: str | None = None

    @property
    def gym_kwargs(self) -> dict[str, Any]:
        return super().gym_kwargs | {"trace_dir": self.trace_dir}


@EnvConfig.register_subclass("ambient_pusht_keypoints")
@dataclass
class PushTKeypointsEnvConfig(PlanarEnvConfig):
    task: str | None = "PushTKeypoints-v0"
