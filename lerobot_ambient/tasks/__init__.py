"""Simulated tasks. Importing this registers their environments with LeRobot and Gymnasium."""

from dataclasses import dataclass
from typing import Any, ClassVar

import gymnasium
from lerobot.envs import EnvConfig

_NAMESPACE = "lerobot_ambient"

gymnasium.register(f"{_NAMESPACE}/Maze-v0", f"{__name__}.maze.env:make")
gymnasium.register(f"{_NAMESPACE}/PushTKeypoints-v0", f"{__name__}.pusht:make")
gymnasium.register(f"{_NAMESPACE}/Sorting-v0", f"{__name__}.sorting:make")


@dataclass
class PlanarEnvConfig(EnvConfig):
    """A task in which an action is the position (x, y) to move to."""

    dimensions: ClassVar[tuple[str, ...]] = ("x", "y")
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
        names = dict.fromkeys(("state_names", "action_names"), self.dimensions)
        return super().sim_settings() | position | names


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


@EnvConfig.register_subclass("ambient_sorting")
@dataclass
class SortingEnvConfig(PlanarEnvConfig):
    dimensions: ClassVar[tuple[str, ...]] = ("x", "y", "grip")
    task: str | None = "Sorting-v0"
    episode_length: int = 120
