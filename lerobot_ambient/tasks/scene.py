"""A ray-traced RGB-D camera over boxes on a table. Lengths are in metres, with z up from the table."""

import math
from collections.abc import Iterable

import numpy as np

SIDE = 64
FOV = 58.0  # degrees, as a RealSense's
EYE, PITCH = np.array([0.0, -0.12, 0.42]), math.radians(72)
_SHADES = np.array([0.6, 0.75, 1.0])  # of the faces across x, y and z
_FOCUS = SIDE / 2 / math.tan(math.radians(FOV) / 2)
# Rows: the picture's right, its down, and the way that the camera looks.
AXES = np.array([[1, 0, 0], [0, -math.sin(PITCH), -math.cos(PITCH)], [0, math.cos(PITCH), -math.sin(PITCH)]])
_ACROSS = (np.arange(SIDE) - (SIDE - 1) / 2) / _FOCUS
_RAYS = np.stack([*np.meshgrid(_ACROSS, _ACROSS), np.ones((SIDE, SIDE))], -1) @ AXES
_CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T

Box = tuple[np.ndarray, np.ndarray, np.ndarray]  # its lowest corner, its highest, and its colour


def blank() -> tuple[np.ndarray, np.ndarray]:
    return np.zeros((SIDE, SIDE, 3), np.uint8), np.full((SIDE, SIDE), np.inf, np.float32)


def render(boxes: Iterable[Box], over: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Colour (SIDE, SIDE, 3) and depth (SIDE, SIDE), of boxes in front of the camera, over earlier ones."""
    colours, depths = (frame.copy() for frame in over)
    for low, high, colour in boxes:
        corners = (np.where(_CORNERS, high, low) - EYE) @ AXES.T
        pixels = corners[:, 1::-1] / corners[:, 2:].clip(0.01) * _FOCUS + SIDE / 2
        (top, left), (bottom, right) = np.clip([pixels.min(0), pixels.max(0) + 1], 0, SIDE).astype(int)
        part = np.s_[top:bottom, left:right]
        one, other = (low - EYE) / _RAYS[part], (high - EYE) / _RAYS[part]
        entries = np.minimum(one, other)
        depth = entries.max(-1)
        hit = (depth < np.maximum(one, other).min(-1)) & (depth < depths[part])
        depths[part][hit] = depth[hit]
        colours[part][hit] = _SHADES[entries[hit].argmax(-1), None] * colour
    return colours, depths
