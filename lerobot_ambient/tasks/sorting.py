"""Sorting by colour: carry a block to the bin of its colour. Sorting the wrong way has the same motions."""

from pathlib import Path
from typing import Any

import cv2
import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict
from lerobot.utils.constants import ACTION, OBS_ENV_STATE, OBS_STATE

from .recording import write_dataset
from .roughness import Roughness

FPS = 10
TASK = "Put the block in the bin of its colour."
BINS = np.array([[0.15, 0.9], [0.85, 0.9]])
BIN_RADIUS = 0.08
GRASP_RADIUS = 0.015
_COLOURS = ((200, 60, 50), (50, 90, 200))
_SIDE = 96


class SortingEnv(gymnasium.Env):
    """An action is (x, y, grip), on a unit table. Letting go of the block ends the episode."""

    task_description = TASK

    def __init__(self) -> None:
        self.action_space = unit = Box(0, 1, (3,), np.float32)
        pixels = Box(0, 255, (_SIDE, _SIDE, 3), np.uint8)
        self.observation_space = Dict({"agent_pos": unit, "environment_state": unit, "pixels": pixels})

    def reset(
        self, *, seed: int | None = None, options: dict | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        super().reset(seed=seed)
        start, self.block = self.np_random.uniform([0.1, 0.1], [0.9, 0.6], (2, 2))
        self.hand, self.colour, self.holding = np.r_[start, 0], int(self.np_random.integers(2)), False
        return self._observe(), {}

    def step(self, action: np.ndarray) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        was_closed, closed = self.hand[2] > 0.5, action[2] > 0.5
        self.hand = np.clip(action, 0, 1)
        self.holding |= bool(
            closed and not was_closed and np.linalg.norm(self.hand[:2] - self.block) < GRASP_RADIUS
        )
        if self.holding:
            self.block = self.hand[:2]
        released = bool(self.holding and not closed)
        success = released and bool(np.linalg.norm(self.block - BINS[self.colour]) < BIN_RADIUS)
        return self._observe(), float(success), released, False, {"is_success": success}

    def _observe(self) -> dict[str, Any]:
        picture = np.full((_SIDE, _SIDE, 3), 255, np.uint8)
        discs = [(place, 8, colour, 1) for place, colour in zip(BINS, _COLOURS, strict=True)]
        discs += [
            (self.block, 3, _COLOURS[self.colour], -1),
            (self.hand[:2], 4 if self.hand[2] > 0.5 else 6, (0, 0, 0), 1),
        ]
        for (x, y), radius, colour, thickness in discs:
            cv2.circle(picture, (round(x * _SIDE), round((1 - y) * _SIDE)), radius, colour, thickness)
        hand, block = np.array([self.hand, [*self.block, self.colour]], np.float32)
        return {"agent_pos": hand, "environment_state": block, "pixels": picture}


def make() -> gymnasium.Env:
    return Roughness(SortingEnv(), scale=100)


def _demonstrate(env: SortingEnv, wrong_way: bool) -> np.ndarray:
    """The demonstrator's next action."""
    carrying = env.holding and (env.hand[2] == 1 or env.block[1] > 0.8)
    error = (BINS[env.colour ^ wrong_way] if carrying else env.block) - env.hand[:2]
    distance = float(np.linalg.norm(error))
    grip = env.hand[2] + (-0.34 if carrying else 0.34) * (distance < 0.008)
    return np.r_[env.hand[:2] + error * 0.05 / max(distance, 0.1), np.clip(grip, 0, 1)]


def write_demonstrations(root: Path, count: int, wrong_way: bool, rng: np.random.Generator) -> None:
    env, rows, lengths = SortingEnv(), [], np.zeros(count, int)
    for episode in range(count):
        seen, done = env.reset(seed=int(rng.integers(2**32, 2**62)))[0], False  # far from evaluation seeds
        while not done:
            rows.append(
                (action := _demonstrate(env, wrong_way), seen["agent_pos"], seen["environment_state"])
            )
            seen, _, done, _, _ = env.step(action)
            lengths[episode] += 1
    columns = dict(zip((ACTION, OBS_STATE, OBS_ENV_STATE), np.array(rows).swapaxes(0, 1), strict=True))
    names = ["x", "y", "grip"]
    write_dataset(root, columns, lengths, {ACTION: names, OBS_STATE: names}, FPS, TASK)
