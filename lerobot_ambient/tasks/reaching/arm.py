"""A seven-joint arm on a table, among two pillars and a beam. A pose is its joint angles, in radians."""

import math
from functools import cached_property, lru_cache

import cv2
import numpy as np

from .. import ArmEnvConfig
from ..drawing import blank, line, polygon
from .world import World, box_distance

# Lower and upper corners, in metres. The arm stands at the origin and faces along x.
OBSTACLES = np.array(
    [
        [[0.38, -0.42, 0.0], [0.62, -0.26, 0.80]],
        [[0.38, 0.26, 0.0], [0.62, 0.42, 0.80]],
        [[0.58, -0.26, 0.50], [0.80, 0.26, 0.60]],
    ]
)
_SHOULDER, _UPPER_ARM, _FOREARM, _HAND, _PALM = 0.34, 0.4, 0.4, 0.15, 0.07
_THICKNESS = 0.04  # the links' radius


def skeleton(poses: np.ndarray) -> np.ndarray:
    """(6, ..., 3) for poses (..., 7): the shoulder, elbow, wrist, the hand's middle, and its two sides.

    The joints turn about their link and across it by turns.
    """
    shape = (3, *poses.shape[:-1])
    x, y, z = (np.broadcast_to(axis.reshape(3, *[1] * (poses.ndim - 1)), shape) for axis in np.eye(3))
    cos, sin = (np.moveaxis(function(poses), -1, 0) for function in (np.cos, np.sin))
    points = [_SHOULDER * z]
    for joint, length in ((0, _UPPER_ARM), (2, _FOREARM), (4, _HAND)):
        x, y = cos[joint] * x + sin[joint] * y, cos[joint] * y - sin[joint] * x
        z, x = cos[joint + 1] * z + sin[joint + 1] * x, cos[joint + 1] * x - sin[joint + 1] * z
        points.append(points[-1] + length * z)
    side = _PALM * (cos[6] * y - sin[6] * x)
    return np.moveaxis(np.array([*points, points[-1] - side, points[-1] + side]), 1, -1)


def _between(first: int, second: int, shares: tuple[float, ...]) -> list[np.ndarray]:
    return [(1 - share) * np.eye(6)[first] + share * np.eye(6)[second] for share in shares]


# The spheres that stand in for the links, as mixtures (spheres, 6) of the skeleton's points.
_SPHERES = np.array(
    _between(0, 1, (0.75, 1))
    + _between(1, 2, (0.2, 0.4, 0.6, 0.8, 1))
    + _between(2, 3, (0.5,))
    + _between(4, 5, (0, 0.5, 1))
)


class Arm(World):
    config = ArmEnvConfig
    low = np.array([-1.4, -0.6, -0.6, 0.3, -0.8, -0.8, -0.8])
    high = np.array([1.4, 1.2, 0.6, 2.2, 0.8, 0.8, 0.8])
    speed, tolerance, spacing = 1.0, 0.2, 0.05
    margin, berth, edge_ticks = 0.04, 0.1, 2

    def clearance(self, poses: np.ndarray) -> np.ndarray:
        centres = np.tensordot(_SPHERES, skeleton(poses), 1)
        return np.minimum(box_distance(centres, OBSTACLES), centres[..., 2]).min(0) - _THICKNESS

    def draw_problem(self, rng: np.random.Generator) -> np.ndarray:
        """Clear of the obstacles, and with one of them in the way of the straight move."""
        while True:
            ends = rng.uniform(self.low, self.high, (2, 24, 7))
            ends = ends[:, self.clearance(ends).min(0) > 1.5 * self.margin]
            blocked = self.clearance(np.linspace(ends[0], ends[1], 8)).min(0) < 0
            if blocked.any():
                return ends[:, blocked.argmax()]

    def picture(self, pose: np.ndarray, goal: np.ndarray) -> np.ndarray:
        picture = self._background.copy()
        line(picture, _outline(tuple(goal)), 2, (150, 215, 160))
        line(picture, _outline(tuple(pose)), 2, (40, 90, 220))
        return picture

    @cached_property
    def _background(self) -> np.ndarray:
        picture = blank()
        for box, grey in zip(OBSTACLES, (150, 150, 110), strict=True):
            corners = np.stack(np.meshgrid(*box.T), -1).reshape(-1, 3)
            polygon(picture, cv2.convexHull(_seen(corners).astype(np.float32))[:, 0], (grey, grey, grey))
        return picture


def _seen(points: np.ndarray) -> np.ndarray:
    """Places (..., 2) in the picture, which looks down over the arm's shoulder."""
    tilt = math.radians(35)
    return points @ np.array([[0, math.sin(tilt)], [-1, 0], [0, math.cos(tilt)]]) / 1.7 + (0.5, 0.15)


@lru_cache(256)  # a goal is drawn at every tick
def _outline(pose: tuple[float, ...]) -> np.ndarray:
    return _seen(np.r_[np.zeros((1, 3)), skeleton(np.array(pose))])


ARM = Arm()
