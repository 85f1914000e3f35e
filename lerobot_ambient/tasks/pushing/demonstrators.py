"""The planner at work: in gym-pusht for the target, and in the other simulator for the suboptimal data."""

from collections import deque

import numpy as np
from gym_pusht.envs import PushTEnv
from lerobot.utils.constants import ACTION, OBS_ENV_STATE, OBS_STATE

from ...profile import Columns
from .. import PushTKeypointsEnvConfig as Config
from ..recording import Demonstrations, fresh_seed
from .physics import CENTRE, GYM_PUSHT, OTHER, PUSHER_RADIUS, Physics, Scenes, nearest
from .planner import Planner, error

_TICKS = 300  # as in the environment; a longer episode is dropped
_THERE = 1.5  # pixels of `error`, within which gym-pusht would report success
_KEYPOINTS = np.array([-60, 60, 60 + 30j, -60 + 30j, -15 + 30j, 15 + 30j, 15 + 120j, -15 + 120j]) - CENTRE


def demonstrate(
    count: int, suboptimal: bool, rng: np.random.Generator, jitter: float = 15.0
) -> Demonstrations:
    """Successful episodes only. `jitter`, in pixels, is added to suboptimal recorded commands."""
    planner, episodes = Planner(OTHER if suboptimal else GYM_PUSHT), list[Columns]()
    while len(episodes) < count:
        if suboptimal:
            episodes += _simulated(planner, OTHER, count - len(episodes), jitter, rng)
        else:
            episodes += _in_gym(planner, fresh_seed(rng))
    return Demonstrations(episodes, Config.dimensions, Config.instruction)


def _episode(rows: np.ndarray) -> Columns:
    """From (ticks, 4): the command, the pusher, and the block's place and turn."""
    command, pusher, place, turn = rows.T[..., None]
    columns = {ACTION: command, OBS_STATE: pusher, OBS_ENV_STATE: place + turn * _KEYPOINTS}
    return {key: np.ascontiguousarray(values).view(float) for key, values in columns.items()}


def _in_gym(planner: Planner, seed: int) -> list[Columns]:
    """One episode, or none if it fails."""
    env, commands, rows = PushTEnv(), deque[complex](), []
    state = env.reset(seed=seed)[0]
    for _ in range(_TICKS):
        turn = np.exp(1j * state[4])
        seen = (complex(*state[:2]), complex(*state[2:4]) + CENTRE * turn, turn)
        commands = commands or deque(planner.plan(*seen))
        rows.append((command := commands.popleft(), *seen))
        state, _, succeeded, _, _ = env.step(np.array([command.real, command.imag]))
        if succeeded:
            return [_episode(np.array(rows))]
    return []


def _simulated(
    planner: Planner, physics: Physics, count: int, jitter: float, rng: np.random.Generator
) -> list[Columns]:
    """At most `count` episodes, which start as gym-pusht's do."""
    pusher, place = (rng.uniform(low, high, (count, 2)) @ [1, 1j] for low, high in ((50, 450), (100, 400)))
    turn = np.exp(2j * np.pi * rng.random(count))
    scenes = Scenes(physics, pusher, np.zeros_like(pusher), place + CENTRE, turn)
    own = (pusher - scenes.place) / turn
    running = abs(nearest(own) - own) > PUSHER_RADIUS
    queues, rows, lengths = [deque[complex]() for _ in range(count)], list[np.ndarray](), np.zeros(count, int)
    while running.any() and len(rows) < _TICKS:
        seen, commands = np.stack([scenes.pusher, scenes.place, scenes.turn], 1), scenes.pusher.copy()
        for scene in np.flatnonzero(running):
            queues[scene] = queues[scene] or deque(planner.plan(*seen[scene]))
            commands[scene] = queues[scene].popleft()
        rows.append(np.c_[commands + rng.normal(0, jitter, (count, 2)) @ [1, 1j], seen])
        scenes.step(commands)
        arrived = running & (error(scenes.place, scenes.turn) < _THERE)
        lengths[arrived], running = len(rows), running & ~arrived
    table = np.array(rows)
    return [_episode(table[:length, scene]) for scene, length in enumerate(lengths) if length]
