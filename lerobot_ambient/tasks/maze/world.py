"""The maze's geometry, in metres: walls, clearance, and where episodes start and end."""

from functools import cache

import numpy as np

TASK = "Reach the goal without touching a wall."
SIZE = 5.0
FPS = 10
SPEED = 1.0  # of both demonstrators, in metres a second
GOAL_RADIUS = 0.15
MARGIN = 0.2  # the demonstrators keep this far from walls
RESOLUTION = 0.02  # of the clearance map

# Centre lines (x0, y0, x1, y1) of the inner walls.
_LINES = np.array(
    [
        [1.25, 1.25, 1.25, 3.75],
        [1.25, 3.75, 2.5, 3.75],
        [0.0, 2.5, 1.25, 2.5],
        [2.5, 0.0, 2.5, 2.5],
        [2.5, 2.5, 3.75, 2.5],
        [3.75, 3.75, 5.0, 3.75],
        [3.75, 1.25, 5.0, 1.25],
    ]
)
WALLS = _LINES + 0.08 * np.array([-1, -1, 1, 1])  # (walls, 4): lower and upper corners


def clearance(points: np.ndarray) -> np.ndarray:
    """Signed distance (...) from points (..., 2) to the nearest wall; negative inside one."""
    outside = np.maximum(WALLS[:, :2] - points[..., None, :], points[..., None, :] - WALLS[:, 2:])
    to_walls = np.linalg.norm(np.maximum(outside, 0), axis=-1) + np.minimum(outside.max(-1), 0)
    return np.minimum(to_walls.min(-1), np.minimum(points, SIZE - points).min(-1))


@cache
def clearance_map() -> np.ndarray:
    """`clearance` on a grid, (x cells, y cells)."""
    axis = np.arange(0, SIZE + RESOLUTION / 2, RESOLUTION)
    return clearance(np.stack(np.meshgrid(axis, axis, indexing="ij"), -1))


def segment_clearance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Least clearance (...) along the segments from a to b, each (..., 2), to within a grid cell."""
    samples = int(np.linalg.norm(b - a, axis=-1).max() / (2 * RESOLUTION)) + 2
    points = np.clip(np.linspace(a, b, samples), 0, SIZE)
    cells = np.rint(points / RESOLUTION).astype(int)
    return clearance_map()[cells[..., 0], cells[..., 1]].min(0)


def draw_problem(rng: np.random.Generator) -> np.ndarray:
    """A start and a goal (2, 2), clear of the walls and at least two metres apart."""
    while True:
        ends = rng.uniform(0, SIZE, (2, 2))
        if clearance(ends).min() > MARGIN + 0.1 and np.linalg.norm(ends[0] - ends[1]) > 2:
            return ends
