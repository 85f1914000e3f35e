"""Sorting by colour: carry a block to the bin of its colour. Sorting the wrong way has the same motions."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict
from lerobot.utils.constants import ACTION, OBS_ENV_STATE, OBS_IMAGE, OBS_STATE

from ..profile import Columns
from . import CHORES
from . import SortingEnvConfig as Config
from .drawing import PICTURES, blank, disc
from .recording import Demonstrations, fresh_seed
from .roughness import Roughness

BINS = np.array([[0.15, 0.9], [0.85, 0.9]])
BIN_RADIUS = 0.08
GRIP_STEP = 0.34
_COLOURS = ((200, 60, 50), (50, 90, 200))


class SortingEnv(gymnasium.Env):
    """An action is (x, y, grip), on a unit table. Letting go of the block ends the episode.

    Its metric `motion` is whether the block was left in either bin.
    """

    grasp_radius = 0.015

    def __init__(self, camera_shift: float = 0.0) -> None:
        """`camera_shift` moves the picture by this share of its side, both right and down."""
        self.shift = camera_shift * np.array([1, -1])
        self.action_space = unit = Box(0, 1, (3,), np.float32)
        self.observation_space = Dict({"agent_pos": unit, "environment_state": unit, "pixels": PICTURES})
        self.background = blank()
        for place, colour in zip(BINS, _COLOURS, strict=True):
            disc(self.background, place + self.shift, 8, colour, filled=False)

    def reset(
        self, *, seed: int | None = None, options: dict | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        super().reset(seed=seed)
        self._scatter()
        return self._observe(), {}

    def _scatter(self) -> None:
        start, self.block = self.np_random.uniform([0.1, 0.1], [0.9, 0.6], (2, 2))
        self.hand, self.colour, self.holding = np.r_[start, 0], int(self.np_random.integers(2)), False

    def step(self, action: np.ndarray) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        was_closed, closed = self.hand[2] > 0.5, action[2] > 0.5
        self.hand = np.clip(action, 0, 1)
        self.holding |= bool(
            closed and not was_closed and np.linalg.norm(self.hand[:2] - self.block) < self.grasp_radius
        )
        if self.holding:
            self.block = self.hand[:2]
        released = bool(self.holding and not closed)
        binned = released & (np.linalg.norm(self.block - BINS, axis=1) < BIN_RADIUS)
        success = bool(binned[self.colour])
        info = {"is_success": success, "metrics": {"motion": float(binned.any())}}
        return self._observe(), float(success), released, False, info

    def _observe(self) -> dict[str, Any]:
        picture = self.background.copy()
        disc(picture, self.block + self.shift, 3, _COLOURS[self.colour])
        disc(picture, self.hand[:2] + self.shift, 4 if self.hand[2] > 0.5 else 6, (0, 0, 0), filled=False)
        hand, block = np.array([self.hand, [*self.block, self.colour]], np.float32)
        return {"agent_pos": hand, "environment_state": block, "pixels": picture}


def make() -> gymnasium.Env:
    return Roughness(SortingEnv(), scale=100)


def approach(env: SortingEnv, place: np.ndarray, squeeze: float) -> np.ndarray:
    """A demonstrator's next action: towards the place, slowing near it, and there to `squeeze` the grip."""
    error = place - env.hand[:2]
    distance = float(np.linalg.norm(error))
    grip = env.hand[2] + squeeze * (distance < 0.008)
    return np.r_[env.hand[:2] + error * 0.05 / max(distance, 0.1), np.clip(grip, 0, 1)]


def carry(env: SortingEnv, goal: np.ndarray) -> np.ndarray:
    """The next action of a demonstrator who takes the block to `goal`."""
    carrying = env.holding and (env.hand[2] == 1 or np.linalg.norm(env.block - goal) < 0.05)
    return approach(env, goal, -GRIP_STEP) if carrying else approach(env, env.block, GRIP_STEP)


def record(env: SortingEnv, act: Callable[[], np.ndarray], rng: np.random.Generator, key: str) -> Columns:
    """One episode. `key` is the feature that shows the table: the picture, or the environment's state."""
    sight = "pixels" if key == OBS_IMAGE else "environment_state"
    seen, done, rows = env.reset(seed=fresh_seed(rng))[0], False, []
    while not done:
        rows.append((action := act(), seen["agent_pos"], seen[sight]))
        seen, _, done, _, _ = env.step(action)
    return dict(zip((ACTION, OBS_STATE, key), map(np.array, zip(*rows, strict=True)), strict=True))


def demonstrate(
    count: int, suboptimal: bool, rng: np.random.Generator, pixels: bool = False, camera_shift: float = 0.0
) -> Demonstrations:
    """With `pixels`, the block shows only in the picture. Only the suboptimal data's camera is shifted."""
    env, key = SortingEnv(camera_shift * suboptimal), OBS_IMAGE if pixels else OBS_ENV_STATE
    episodes = [
        record(env, lambda: carry(env, BINS[env.colour ^ suboptimal]), rng, key) for _ in range(count)
    ]
    return Demonstrations(episodes, Config.dimensions, CHORES["swap" if suboptimal else "sort"])
