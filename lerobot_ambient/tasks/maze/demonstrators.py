"""Two ways through the maze: jagged paths from a sampling planner, and smooth optimised ones."""

import numpy as np

from .world import FPS, MARGIN, SIZE, SPEED, clearance, draw_problem, segment_clearance

_REACH = SPEED / FPS  # an RRT edge is one tick's travel
_BATCH = 250  # trees grown at once


def jagged_paths(count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """RRT paths, each (frames, 2), one node of the tree a tick."""
    problems = np.stack([draw_problem(rng) for _ in range(count)])
    batches = np.split(problems, range(_BATCH, count, _BATCH))
    return [path for batch in batches for path in _rrt(batch, rng)]


def smooth_paths(count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Paths, each (frames, 2), optimised for length, curvature and clearance."""
    return [_timed(_optimise(path)) for path in jagged_paths(count, rng)]


def _rrt(problems: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Grow one tree for each (start, goal) of (N, 2, 2); return each path's nodes (nodes, 2)."""
    count = len(problems)
    nodes = np.full((count, 256), np.inf, np.complex64)  # complex, so that a distance is one abs
    parents = np.zeros((count, 256), int)
    nodes[:, 0] = problems[:, 0] @ [1, 1j]
    sizes = np.ones(count, int)
    active = np.arange(count)
    while len(active):
        if sizes.max() == nodes.shape[1]:
            nodes = np.hstack([nodes, np.full_like(nodes, np.inf)])
            parents = np.hstack([parents, np.zeros_like(parents)])
        to_goal = rng.random(len(active)) < 0.05
        aim = np.where(to_goal[:, None], problems[active, 1], rng.uniform(0, SIZE, (len(active), 2)))
        offsets = nodes[active, : sizes[active].max()] - (aim @ [1, 1j]).astype(np.complex64)[:, None]
        nearest = np.abs(offsets).argmin(1)
        near = _points(nodes[active, nearest])
        distance = np.linalg.norm(aim - near, axis=1)
        new = near + (aim - near) * (_REACH / np.maximum(distance, _REACH))[:, None]
        free = segment_clearance(near, new) > MARGIN
        grown = active[free]
        nodes[grown, sizes[grown]] = new[free] @ [1, 1j]
        parents[grown, sizes[grown]] = nearest[free]
        sizes[grown] += 1
        active = active[~(free & to_goal & (distance <= _REACH))]

    paths = []
    for tree, parent, size in zip(nodes, parents, sizes, strict=True):
        chain = [size - 1]
        while chain[-1]:
            chain.append(parent[chain[-1]])
        paths.append(_points(tree[chain[::-1]]))
    return paths


def _points(values: np.ndarray) -> np.ndarray:
    return np.stack([values.real, values.imag], -1).astype(float)


def _optimise(path: np.ndarray) -> np.ndarray:
    """Relax a path (points, 2) as a stiff elastic band that the walls repel."""
    count = len(path)
    first, second = (np.diff(np.eye(count), order, axis=0) for order in (1, 2))
    stiffness = 0.6 * first.T @ first + 4 * second.T @ second
    stiffness[[0, -1]] = 0  # the ends stay where they are
    relax = np.linalg.inv(np.eye(count) + stiffness)
    probes = 1e-4 * np.array([[0, 0], [1, 0], [0, 1]])
    for _ in range(300):
        room = clearance(path[:, None] + probes)
        push = np.maximum(MARGIN + 0.2 - room[:, :1], 0) * (room[:, 1:] - room[:, :1]) / 1e-4
        push[[0, -1]] = 0
        path = _resample(relax @ (path + 0.5 * push), count)
    return path


def _resample(path: np.ndarray, count: int) -> np.ndarray:
    """`count` points at equal distances along a path (points, 2)."""
    along = np.r_[0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum()]
    at = np.linspace(0, along[-1], count)
    return np.stack([np.interp(at, along, axis) for axis in path.T], -1)


def _timed(path: np.ndarray) -> np.ndarray:
    length = np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
    return _resample(path, round(length * FPS / SPEED) + 1)
