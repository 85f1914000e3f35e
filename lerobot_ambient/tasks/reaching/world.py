"""What the planners and the environment need to know of a place. A pose has D dimensions."""

import abc

import numpy as np

from .. import PositionEnvConfig


class World(abc.ABC):
    """Attributes:
    config: Names the task, and a pose's dimensions, which range from `low` to `high`.
    speed: Of both demonstrators, in the pose's units a second.
    tolerance: How near to the goal counts as there, in the same units.
    spacing: Of the poses that are checked along a move, likewise.
    margin: The metres that the sampling planner keeps from obstacles.
    berth: The metres that the optimiser seeks.
    edge_ticks: The longest edge of the sampling planner's tree, in ticks of travel.
    """

    config: type[PositionEnvConfig]
    low: np.ndarray
    high: np.ndarray
    speed: float
    tolerance: float
    spacing: float
    margin: float
    berth: float
    edge_ticks: int

    @abc.abstractmethod
    def clearance(self, poses: np.ndarray) -> np.ndarray:
        """Signed distance (...) from poses (..., D) to the nearest obstacle; negative inside one."""

    @abc.abstractmethod
    def draw_problem(self, rng: np.random.Generator) -> np.ndarray:
        """A start and a goal (2, D)."""

    @abc.abstractmethod
    def picture(self, pose: np.ndarray, goal: np.ndarray) -> np.ndarray:
        """RGB, (height, width, 3)."""

    def along(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Poses (samples, ..., D) on the moves from a to b, each (..., D)."""
        return np.linspace(a, b, int(np.linalg.norm(b - a, axis=-1).max() / self.spacing) + 2)

    def move_clearance(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Least clearance (...) on the moves from a to b, each (..., D)."""
        return self.clearance(self.along(a, b)).min(0)


def box_distance(points: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Signed distance (...) from points (..., K) to the nearest of boxes (boxes, 2, K), given by corners."""
    # An axis at a time: NumPy is slow to reduce over a short last axis.
    squares, deepest = np.zeros(1), np.full(1, -np.inf)
    for axis in range(points.shape[-1]):
        values = points[..., axis].ravel()
        outside = np.maximum(boxes[:, :1, axis] - values, values - boxes[:, 1:, axis])
        squares, deepest = squares + np.maximum(outside, 0) ** 2, np.maximum(deepest, outside)
    return (np.sqrt(squares) + np.minimum(deepest, 0)).min(0).reshape(points.shape[:-1])
