"""The maze as a Gymnasium environment."""

from pathlib import Path
from typing import Any

import cv2
import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict

from ..roughness import Roughness
from .world import FPS, GOAL_RADIUS, SIZE, SPEED, TASK, clearance_map, draw_problem, segment_clearance

_SIDE = 96
_TOP_SPEED = 3 * SPEED


class MazeEnv(gymnasium.Env):
    """The point moves straight to each commanded position. Touching a wall ends the episode in failure."""

    task_description = TASK

    def __init__(self, trace_dir: str | None = None) -> None:
        self.trace_dir = trace_dir
        self.action_space = place = Box(0, SIZE, (2,), np.float32)
        pixels = Box(0, 255, (_SIDE, _SIDE, 3), np.uint8)
        self.observation_space = Dict({"agent_pos": place, "environment_state": place, "pixels": pixels})
        free = cv2.resize(np.where(clearance_map().T > 0, 255, 60).astype(np.uint8), (_SIDE, _SIDE))
        self.background = np.repeat(free[::-1, :, None], 3, 2)
        self.path: list[np.ndarray] = []

    def reset(
        self, *, seed: int | None = None, options: dict | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        self._save_trace()
        super().reset(seed=seed)
        start, self.goal = draw_problem(self.np_random)
        self.path = [start]
        return self._observe(), {}

    def step(self, action: np.ndarray) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        here = self.path[-1]
        move = action - here
        self.path.append(there := here + move / max(1.0, float(np.linalg.norm(move)) * FPS / _TOP_SPEED))
        crashed = bool(segment_clearance(here, there) <= 0)
        arrived = not crashed and bool(np.linalg.norm(there - self.goal) < GOAL_RADIUS)
        return self._observe(), float(arrived), crashed or arrived, False, {"is_success": arrived}

    def close(self) -> None:
        self._save_trace()

    def _observe(self) -> dict[str, Any]:
        picture = self.background.copy()
        for (x, y), colour in ((self.goal, (40, 160, 70)), (self.path[-1], (40, 90, 220))):
            cv2.circle(picture, (round(x / SIZE * _SIDE), round((1 - y / SIZE) * _SIDE)), 2, colour, -1)
        position, goal = np.array([self.path[-1], self.goal], np.float32)
        return {"agent_pos": position, "environment_state": goal, "pixels": picture}

    def _save_trace(self) -> None:
        if self.trace_dir and len(self.path) > 1:
            Path(self.trace_dir).mkdir(parents=True, exist_ok=True)
            np.save(Path(self.trace_dir) / f"{self.np_random_seed}.npy", self.path)


def make(trace_dir: str | None = None) -> gymnasium.Env:
    return Roughness(MazeEnv(trace_dir), scale=100)  # in centimetres
