"""A world as a Gymnasium environment."""

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict

from ..drawing import PICTURES
from ..recording import FPS
from ..roughness import Roughness
from .arm import ARM
from .maze import MAZE
from .world import World

_TOP_SPEED = 3  # times the demonstrators'


class ReachingEnv(gymnasium.Env):
    """The robot moves straight to each commanded pose. Touching anything ends the episode in failure."""

    def __init__(self, world: World, trace_dir: str | None = None) -> None:
        self.world, self.trace_dir = world, trace_dir
        self.action_space = poses = Box(world.low.astype(np.float32), world.high.astype(np.float32))
        self.observation_space = Dict({"agent_pos": poses, "environment_state": poses, "pixels": PICTURES})
        self.path: list[np.ndarray] = []

    def reset(
        self, *, seed: int | None = None, options: dict | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        self._save_trace()
        super().reset(seed=seed)
        start, self.goal = self.world.draw_problem(self.np_random)
        self.path = [start]
        return self._observe(), {}

    def step(self, action: np.ndarray) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        world, here = self.world, self.path[-1]
        move = action - here
        excess = float(np.linalg.norm(move)) * FPS / (_TOP_SPEED * world.speed)
        self.path.append(there := here + move / max(1.0, excess))
        crashed = bool(world.move_clearance(here, there) <= 0)
        arrived = not crashed and bool(np.linalg.norm(there - self.goal) < world.tolerance)
        return self._observe(), float(arrived), crashed or arrived, False, {"is_success": arrived}

    def close(self) -> None:
        self._save_trace()

    def _observe(self) -> dict[str, Any]:
        pose, goal = np.array([self.path[-1], self.goal], np.float32)
        return {"agent_pos": pose, "environment_state": goal, "pixels": self.world.picture(pose, goal)}

    def _save_trace(self) -> None:
        if self.trace_dir and len(self.path) > 1:
            Path(self.trace_dir).mkdir(parents=True, exist_ok=True)
            np.save(Path(self.trace_dir) / f"{self.np_random_seed}.npy", self.path)


def make_maze(trace_dir: str | None = None) -> gymnasium.Env:
    return Roughness(ReachingEnv(MAZE, trace_dir), scale=100)  # in centimetres


def make_arm() -> gymnasium.Env:
    return Roughness(ReachingEnv(ARM), scale=100)  # in hundredths of a radian
