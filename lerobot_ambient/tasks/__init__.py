"""Simulated tasks. Importing this registers their environments with LeRobot and Gymnasium."""

from dataclasses import dataclass
from typing import Any, ClassVar

import gymnasium
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.envs import EnvConfig

from ..errors import AmbientError

_NAMESPACE = "lerobot_ambient"

gymnasium.register(f"{_NAMESPACE}/Maze-v0", f"{__name__}.reaching.env:make_maze")
gymnasium.register(f"{_NAMESPACE}/Arm-v0", f"{__name__}.reaching.env:make_arm")
gymnasium.register(f"{_NAMESPACE}/PushTKeypoints-v0", f"{__name__}.pushing.env:make")
gymnasium.register(f"{_NAMESPACE}/Sorting-v0", f"{__name__}.sorting:make")
gymnasium.register(f"{_NAMESPACE}/Chores-v0", f"{__name__}.chores:make")
gymnasium.register(f"{_NAMESPACE}/Tabletop-v0", f"{__name__}.tabletop:make")

TABLETOP_DEPTH = "observation.images.top_depth"

CHORES = {
    "sort": "Put the block in the bin of its colour.",
    "swap": "Put the block in the bin of the other colour.",
    "tray": "Put the block on the tray.",
    "lamp": "Switch on the lamp, then rest.",
    "drawer": "Put the block in the drawer.",
    "lamp_then_sort": "Switch on the lamp, then put the block in the bin of its colour.",
}


@dataclass
class PositionEnvConfig(EnvConfig):
    """A task in which an action is the position to move to.

    Attributes:
        instruction: The text that a policy with task conditioning is told.
    """

    dimensions: ClassVar[tuple[str, ...]] = ("x", "y")
    fps: int = 10
    episode_length: int = 300
    instruction: str = ""

    @property
    def package_name(self) -> str:
        return _NAMESPACE

    @property
    def gym_kwargs(self) -> dict[str, Any]:
        return {"max_episode_steps": self.episode_length}

    def sim_settings(self) -> dict[str, Any]:
        position = {"control_mode": "position", "semantics": f"{self.type}-position-v1"}
        names = dict.fromkeys(("state_names", "action_names"), self.dimensions)
        settings = super().sim_settings() | position | names
        settings["kwargs"]["instruction"] = self.instruction
        return settings


@EnvConfig.register_subclass("ambient_maze")
@dataclass
class MazeEnvConfig(PositionEnvConfig):
    """Attributes:
    trace_dir: A folder in which to save each episode's path, as `<seed>.npy`.
    """

    task: str | None = "Maze-v0"
    instruction: str = "Reach the goal without touching a wall."
    episode_length: int = 200
    trace_dir: str | None = None

    @property
    def gym_kwargs(self) -> dict[str, Any]:
        return super().gym_kwargs | {"trace_dir": self.trace_dir}


@EnvConfig.register_subclass("ambient_arm")
@dataclass
class ArmEnvConfig(PositionEnvConfig):
    dimensions: ClassVar[tuple[str, ...]] = tuple(f"joint_{joint}" for joint in range(1, 8))
    task: str | None = "Arm-v0"
    instruction: str = "Move the arm to the goal without touching anything."
    episode_length: int = 120


@EnvConfig.register_subclass("ambient_pusht_keypoints")
@dataclass
class PushTKeypointsEnvConfig(PositionEnvConfig):
    task: str | None = "PushTKeypoints-v0"
    instruction: str = "Push the T-shaped block onto the T-shaped target."


@EnvConfig.register_subclass("ambient_sorting")
@dataclass
class SortingEnvConfig(PositionEnvConfig):
    dimensions: ClassVar[tuple[str, ...]] = ("x", "y", "grip")
    task: str | None = "Sorting-v0"
    instruction: str = CHORES["sort"]
    episode_length: int = 120


@EnvConfig.register_subclass("ambient_chores")
@dataclass
class ChoresEnvConfig(SortingEnvConfig):
    """Attributes:
    chore: sort, swap, tray, lamp, drawer or lamp_then_sort. It also sets the default instruction.
    """

    task: str | None = "Chores-v0"
    instruction: str = ""
    chore: str = "sort"

    @property
    def gym_kwargs(self) -> dict[str, Any]:
        if self.chore not in CHORES:
            raise AmbientError(f"env.chore must be one of {', '.join(CHORES)}; got {self.chore!r}.")
        return super().gym_kwargs | {"chore": self.chore}

    def sim_settings(self) -> dict[str, Any]:
        settings = super().sim_settings()
        settings["kwargs"]["instruction"] = self.instruction or CHORES[self.chore]
        return settings


@EnvConfig.register_subclass("ambient_tabletop")
@dataclass
class TabletopEnvConfig(PositionEnvConfig):
    """Attributes:
    recoloured: Whether everything takes a random colour in each episode.
    """

    dimensions: ClassVar[tuple[str, ...]] = ("x", "y", "z", "grip")
    task: str | None = "Tabletop-v0"
    instruction: str = "Take the block from its wire, and put it on the tray."
    episode_length: int = 80
    recoloured: bool = False

    @property
    def gym_kwargs(self) -> dict[str, Any]:
        return super().gym_kwargs | {"recoloured": self.recoloured}

    def __setattr__(self, name: str, value: Any) -> None:
        # lerobot-eval fills in the features, counts only RGB as a camera, and would refuse a depth policy.
        if name == "features" and TABLETOP_DEPTH in value and value[TABLETOP_DEPTH].shape[0] == 1:
            _, height, width = value[TABLETOP_DEPTH].shape
            value = value | {TABLETOP_DEPTH: PolicyFeature(FeatureType.VISUAL, (height, width, 1))}
        super().__setattr__(name, value)
