"""Several tasks on the sorting table, which share their skills: reach, grasp, carry, and press a switch."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from lerobot.utils.constants import OBS_ENV_STATE

from . import CHORES, ChoresEnvConfig
from .drawing import disc
from .recording import Demonstrations
from .roughness import Roughness
from .sorting import BIN_RADIUS, BINS, GRIP_STEP, SortingEnv, approach, carry, record

TRAY, DRAWER, REST = np.array([[0.5, 0.9], [0.5, 0.0], [0.5, 0.75]])
_GREY = (130, 130, 130)


class ChoresEnv(SortingEnv):
    """Closing the hand on the switch lights the lamp. Only the instruction tells which chore is meant."""

    grasp_radius = 0.04

    def __init__(self, chore: str) -> None:
        super().__init__()
        self.chore, self.needs_lamp = chore, chore.startswith("lamp")
        self.observation_space["environment_state"] = Box(0, 1, (6,), np.float32)  # type: ignore[index]
        for place in (TRAY, DRAWER):
            disc(self.background, place, 8, _GREY, filled=False)

    def _scatter(self) -> None:
        super()._scatter()
        self.switch = self.block
        while np.linalg.norm(self.switch - self.block) < 0.2:  # so that one grip cannot serve both
            self.switch = self.np_random.uniform([0.1, 0.1], [0.9, 0.6])
        self.lit = not self.needs_lamp and bool(self.np_random.integers(2))

    @property
    def goal(self) -> np.ndarray:
        """Of the block, or of the hand where the chore has no use for the block."""
        places = {"swap": BINS[1 - self.colour], "tray": TRAY, "drawer": DRAWER, "lamp": REST}
        return places.get(self.chore, BINS[self.colour])

    def step(self, action: np.ndarray) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        closes = self.hand[2] <= 0.5 < action[2]
        self.lit |= bool(closes and np.linalg.norm(action[:2] - self.switch) < self.grasp_radius)
        seen, _, released, _, _ = super().step(action)
        if self.chore == "lamp":
            success = bool(self.lit and np.linalg.norm(self.hand[:2] - REST) < BIN_RADIUS)
        else:
            placed = released and np.linalg.norm(self.block - self.goal) < BIN_RADIUS
            success = bool(placed and (self.lit or not self.needs_lamp))
        return seen, float(success), released or success, False, {"is_success": success}

    def _observe(self) -> dict[str, Any]:
        seen = super()._observe()
        disc(seen["pixels"], self.switch, 2, (240, 180, 0) if self.lit else _GREY)
        table = np.array([*seen["environment_state"], *self.switch, self.lit], np.float32)
        return seen | {"environment_state": table}


def make(chore: str) -> gymnasium.Env:
    return Roughness(ChoresEnv(chore), scale=100)


def _next_action(env: ChoresEnv) -> np.ndarray:
    if env.needs_lamp and not env.lit:
        return approach(env, env.switch, GRIP_STEP)
    if not env.holding and env.hand[2] > 0 and np.linalg.norm(env.hand[:2] - env.switch) < 0.05:
        return approach(env, env.switch, -GRIP_STEP)
    return approach(env, REST, 0) if env.chore == "lamp" else carry(env, env.goal)


def demonstrate(chore: str, count: int, rng: np.random.Generator) -> Demonstrations:
    env = ChoresEnv(chore)
    episodes = [record(env, lambda: _next_action(env), rng, OBS_ENV_STATE) for _ in range(count)]
    return Demonstrations(episodes, ChoresEnvConfig.dimensions, CHORES[chore])
