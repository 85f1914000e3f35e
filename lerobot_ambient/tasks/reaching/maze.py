"""A 2-D maze, after the paper's. A pose is a point, in metres."""

from functools import cached_property

import cv2
import numpy as np

from .. import MazeEnvConfig
from ..drawing import SIDE, disc
from .world import World, box_distance

SIZE = 5.0
_RESOLUTION = 0.02  # of the clearance map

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
WALLS = (_LINES + 0.08 * np.array([-1, -1, 1, 1])).reshape(-1, 2, 2)  # lower and upper corners


class Maze(World):
    config = MazeEnvConfig
    low, high = np.zeros(2), np.full(2, SIZE)
    speed, tolerance, spacing = 1.0, 0.15, 2 * _RESOLUTION
    margin, berth, edge_ticks = 0.2, 0.4, 1

    def clearance(self, poses: np.ndarray) -> np.ndarray:
        return np.minimum(box_distance(poses, WALLS), np.minimum(poses, SIZE - poses).min(-1))

    def move_clearance(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """To within a cell of the map."""
        cells = np.rint(self.along(a, b).clip(0, SIZE) / _RESOLUTION).astype(int)
        return self._map[cells[..., 0], cells[..., 1]].min(0)

    def draw_problem(self, rng: np.random.Generator) -> np.ndarray:
        """Clear of the walls, and at least two metres apart."""
        while True:
            ends = rng.uniform(0, SIZE, (2, 2))
            if self.clearance(ends).min() > self.margin + 0.1 and np.linalg.norm(ends[0] - ends[1]) > 2:
                return ends

    def picture(self, pose: np.ndarray, goal: np.ndarray) -> np.ndarray:
        picture = self._background.copy()
        disc(picture, goal / SIZE, 2, (40, 160, 70))
        disc(picture, pose / SIZE, 2, (40, 90, 220))
        return picture

    @cached_property
    def _map(self) -> np.ndarray:
        """`clearance` on a grid, (x cells, y cells)."""
        axis = np.arange(0, SIZE + _RESOLUTION / 2, _RESOLUTION)
        return self.clearance(np.stack(np.meshgrid(axis, axis, indexing="ij"), -1))

    @cached_property
    def _background(self) -> np.ndarray:
        free = cv2.resize(np.where(self._map.T > 0, 255, 60).astype(np.uint8), (SIDE, SIDE))
        return np.repeat(free[::-1, :, None], 3, 2)


MAZE = Maze()
