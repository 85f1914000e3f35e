"""A pool of sorting episodes in which few are useful. All have the target's task text, and look alike."""

import numpy as np
from lerobot.utils.constants import ACTION, OBS_ENV_STATE, OBS_STATE

from ..profile import Columns
from . import CHORES, SortingEnvConfig
from .recording import Demonstrations
from .sorting import BINS, SortingEnv, carry, record

# Episode n is of kind n % 20.
KINDS = ("useful", *("wrong_task", "mirrored", "noisy") * 6, "noisy")
_JITTER = 0.02  # of the table's side


def _episode(env: SortingEnv, kind: str, rng: np.random.Generator) -> Columns:
    episode = record(env, lambda: carry(env, BINS[env.colour ^ (kind == "wrong_task")]), rng, OBS_ENV_STATE)
    if kind == "mirrored":  # as if by an arm whose first axis is flipped
        for key in (ACTION, OBS_STATE):
            episode[key][:, 0] = 1 - episode[key][:, 0]
    if kind == "noisy":
        episode[ACTION][:, :2] += rng.normal(0, _JITTER, (len(episode[ACTION]), 2))
    return episode


def demonstrate(count: int, suboptimal: bool, rng: np.random.Generator) -> Demonstrations:
    env = SortingEnv()
    episodes = [_episode(env, KINDS[suboptimal * place % len(KINDS)], rng) for place in range(count)]
    return Demonstrations(episodes, SortingEnvConfig.dimensions, CHORES["sort"])
