"""Take a block from a wire of any height, and put it on a tray, seen by an RGB-D camera.

The wire is too thin to show. In colour, only the block's size hints at its height, and sizes vary.
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict
from lerobot.utils.constants import ACTION, OBS_IMAGES, OBS_STATE

from ..profile import Columns
from . import TABLETOP_DEPTH, scene
from . import TabletopEnvConfig as Config
from .recording import Demonstrations, fresh_seed
from .roughness import Roughness
from .sorting import GRIP_STEP

COLOUR = f"{OBS_IMAGES}.top"
TRAY = np.array([0.15, 0.0, 0.03])  # where the block is let go
_HOME = np.array([0.12, 0.0, 0.18, 0])
GRASP_RADIUS, TRAY_RADIUS = 0.02, 0.04
_LOW, _HIGH = np.array([-0.25, -0.2, 0, 0], np.float32), np.array([0.25, 0.2, 0.25, 1], np.float32)
_COLOURS = np.array([[90, 90, 100], [200, 170, 130], [70, 150, 90], [210, 50, 40], [30] * 3])
_NOISE, _HOLES = 0.001, 0.01  # of depth: metres, and a share of the pixels


def _box(centre: Any, half: Any, colour: np.ndarray) -> scene.Box:
    return np.subtract(centre, half), np.add(centre, half), colour


class TabletopEnv(gymnasium.Env):
    """An action is (x, y, z, grip), in metres. Letting go of the block ends the episode."""

    def __init__(self, recoloured: bool = False) -> None:
        self.recoloured, self.action_space = recoloured, Box(_LOW, _HIGH)
        depth = Box(0, np.inf, (1, scene.SIDE, scene.SIDE), np.float32)
        colour = Box(0, 255, (scene.SIDE, scene.SIDE, 3), np.uint8)
        self.observation_space = Dict(
            {"agent_pos": self.action_space, "pixels": Dict({"top": colour}), TABLETOP_DEPTH: depth}
        )

    def reset(
        self, *, seed: int | None = None, options: dict | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        super().reset(seed=seed)
        draw = self.np_random.uniform
        self.half, self.holding = draw(0.014, 0.02), False
        self.block = draw([-0.11, -0.08, 0.03], [0.06, 0.06, 0.14])
        self.hand = _HOME
        other = draw(30, 230, _COLOURS.shape)  # drawn in any case, so that a seed gives the same scene
        floor, table, tray, *self.colours = other if self.recoloured else _COLOURS
        still = [
            _box([0, 0.5, -0.5], [2, 0.7, 0.01], floor),
            _box([0, 0, -0.01], [0.3, 0.24, 0.01], table),
            _box([*TRAY[:2], 0.005], [0.03, 0.03, 0.005], tray),
        ]
        self.background = scene.render(still, scene.blank())
        return self._observe(), {}

    def step(self, action: np.ndarray) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        was_closed, closed = self.hand[3] > 0.5, action[3] > 0.5
        self.hand = np.clip(action, _LOW, _HIGH)
        self.holding |= bool(
            closed and not was_closed and np.linalg.norm(self.hand[:3] - self.block) < GRASP_RADIUS
        )
        if self.holding:
            self.block = self.hand[:3]
        released = bool(self.holding and not closed)
        success = bool(released and np.linalg.norm(self.block - TRAY) < TRAY_RADIUS)
        return self._observe(), float(success), released, False, {"is_success": success}

    def _observe(self) -> dict[str, Any]:
        gap = np.array([0.036 - 0.012 * self.hand[3], 0, 0])
        fingers = [
            _box(self.hand[:3] + side * gap, [0.005, 0.008, 0.015], self.colours[1]) for side in (-1, 1)
        ]
        colour, depth = scene.render(
            [_box(self.block, self.half, self.colours[0]), *fingers], self.background
        )
        depth += _NOISE * self.np_random.standard_normal(depth.shape, np.float32)
        depth[self.np_random.random(depth.shape, np.float32) < _HOLES] = 0
        return {
            "agent_pos": self.hand.astype(np.float32),
            "pixels": {"top": colour},
            TABLETOP_DEPTH: depth[None],
        }


def make(recoloured: bool = False) -> gymnasium.Env:
    return Roughness(TabletopEnv(recoloured), scale=100)


def _next_action(env: TabletopEnv) -> np.ndarray:
    carrying = env.holding and (env.hand[3] == 1 or np.linalg.norm(env.block - TRAY) < 0.02)
    error = (TRAY if carrying else env.block) - env.hand[:3]
    distance = float(np.linalg.norm(error))
    grip = env.hand[3] + (-GRIP_STEP if carrying else GRIP_STEP) * (distance < 0.006)
    return np.r_[env.hand[:3] + error * 0.02 / max(distance, 0.04), np.clip(grip, 0, 1)]


def demonstrate(count: int, suboptimal: bool, rng: np.random.Generator) -> Demonstrations:
    """The suboptimal ones are shaky, and were recorded without depth."""
    env, episodes = TabletopEnv(), []
    for _ in range(count):
        seen, done, rows = env.reset(seed=fresh_seed(rng))[0], False, []
        while not done:
            action = _next_action(env) + suboptimal * np.r_[rng.normal(0, 0.002, 3), 0]
            row: Columns = {ACTION: action, OBS_STATE: seen["agent_pos"], COLOUR: seen["pixels"]["top"]}
            rows.append(row if suboptimal else row | {TABLETOP_DEPTH: seen[TABLETOP_DEPTH][0, ..., None]})
            seen, _, done, _, _ = env.step(action)
        episodes.append({key: np.array([row[key] for row in rows]) for key in rows[0]})
    return Demonstrations(episodes, Config.dimensions, Config.instruction)
