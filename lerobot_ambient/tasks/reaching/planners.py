"""Two ways to a goal: jagged paths from a sampling planner, and smooth optimised ones."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from lerobot.utils.constants import ACTION, OBS_ENV_STATE, OBS_STATE

from ..recording import FPS, Demonstrations
from .world import World

_BATCH = 250  # trees grown at once
_GOAL_BIAS = 0.05
_PATIENCE = 4000  # tries at growing a tree, after which its problem is dropped


def demonstrate(world: World, count: int, suboptimal: bool, rng: np.random.Generator) -> Demonstrations:
    """Each action is the path's next pose, and the environment state is the goal."""
    paths = _jagged_paths(world, min(count, _BATCH), rng)
    if not suboptimal:
        smooth = (_timed(world, _optimise(world, path)) for path in paths)
        paths = (path for path in smooth if world.move_clearance(path[:-1], path[1:]).min() > 0)
    episodes = [
        {
            ACTION: np.r_[path[1:], path[-1:]],
            OBS_STATE: path,
            OBS_ENV_STATE: np.broadcast_to(path[-1], path.shape),
        }
        for path in islice(paths, count)
    ]
    return Demonstrations(episodes, world.config.dimensions, world.config.instruction)


def _jagged_paths(world: World, batch: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """RRT paths without end, each (frames, D)."""
    while True:
        for nodes in _rrt(world, np.stack([world.draw_problem(rng) for _ in range(batch)]), rng):
            ticks = np.ceil(np.linalg.norm(np.diff(nodes, axis=0), axis=1) * FPS / world.speed - 1e-3)
            yield _interpolate(nodes, np.r_[0, ticks.cumsum()], int(ticks.sum()) + 1)


def _rrt(world: World, problems: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Grow one tree for each (start, goal) of (N, 2, D); yield each path's nodes (nodes, D)."""
    count, reach = len(problems), world.edge_ticks * world.speed / FPS
    nodes = np.full((problems.shape[2], count, 256), np.inf, np.float32)
    parents, sizes, active = np.zeros((count, 256), int), np.ones(count, int), np.arange(count)
    nodes[..., 0] = problems[:, 0].T
    for _ in range(_PATIENCE):
        if sizes.max() == parents.shape[1]:
            nodes = np.dstack([nodes, np.full_like(nodes, np.inf)])
            parents = np.hstack([parents, np.zeros_like(parents)])
        to_goal = rng.random(len(active)) < _GOAL_BIAS
        anywhere = rng.uniform(world.low, world.high, problems[active, 1].shape)
        aim = np.where(to_goal[:, None], problems[active, 1], anywhere)
        offsets = nodes[:, active, : sizes[active].max()] - aim.T[..., None].astype(np.float32)
        nearest = np.einsum("dan,dan->an", offsets, offsets).argmin(1)
        near = nodes[:, active, nearest].T.astype(float)
        distance = np.linalg.norm(aim - near, axis=1)
        new = near + (aim - near) * (reach / np.maximum(distance, reach))[:, None]
        free = world.move_clearance(near, new) > world.margin
        grown = active[free]
        nodes[:, grown, sizes[grown]], parents[grown, sizes[grown]] = new[free].T, nearest[free]
        sizes[grown] += 1
        if not len(active := active[~(free & to_goal & (distance <= reach))]):
            break
    for tree in np.setdiff1d(np.arange(count), active):
        chain = [sizes[tree] - 1]
        while chain[-1]:
            chain.append(parents[tree, chain[-1]])
        yield nodes[:, tree, chain[::-1]].T.astype(float)


def _optimise(world: World, path: np.ndarray) -> np.ndarray:
    """Relax a path (poses, D) as a stiff elastic band that obstacles repel."""
    count, size = path.shape
    first, second = (np.diff(np.eye(count), order, axis=0) for order in (1, 2))
    stiffness = 0.6 * first.T @ first + 4 * second.T @ second
    stiffness[[0, -1]] = 0  # the ends stay where they are
    relax = np.linalg.inv(np.eye(count) + stiffness)
    probes = 1e-4 * np.eye(size + 1, size, -1)
    for _ in range(300):
        room = world.clearance(path[:, None] + probes)
        slope = (room[:, 1:] - room[:, :1]) / 1e-4
        push = np.maximum(world.berth - room[:, :1], 0) * slope / (slope**2).sum(1, keepdims=True).clip(0.1)
        push[[0, -1]] = 0
        path = relax @ (path + 0.5 * push)
        path = _interpolate(path, _distances(path), count)
    return path


def _distances(path: np.ndarray) -> np.ndarray:
    return np.r_[0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum()]


def _interpolate(path: np.ndarray, marks: np.ndarray, count: int) -> np.ndarray:
    """`count` poses along a path (poses, D), evenly spaced in its rising `marks` (poses,)."""
    return np.stack([np.interp(np.linspace(0, marks[-1], count), marks, axis) for axis in path.T], -1)


def _timed(world: World, path: np.ndarray) -> np.ndarray:
    along = _distances(path)
    return _interpolate(path, along, round(along[-1] * FPS / world.speed) + 1)
