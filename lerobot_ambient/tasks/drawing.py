"""The tasks' small pictures. A place is (x, y) in the unit square, with y upwards."""

import cv2
import numpy as np
from gymnasium.spaces import Box

SIDE = 96
PICTURES = Box(0, 255, (SIDE, SIDE, 3), np.uint8)
_BITS = 4  # of a pixel's fractions, so that a picture shows a place more finely than its grid

Colour = tuple[int, int, int]


def blank() -> np.ndarray:
    return np.full(PICTURES.shape, 255, np.uint8)


def _fixed(places: np.ndarray) -> np.ndarray:
    return ((places * (1, -1) + (0, 1)) * (SIDE << _BITS)).astype(np.int32)


def disc(picture: np.ndarray, place: np.ndarray, radius: int, colour: Colour, filled: bool = True) -> None:
    """`radius` is in pixels."""
    centre = _fixed(place).tolist()
    cv2.circle(picture, centre, radius << _BITS, colour, -1 if filled else 1, cv2.LINE_AA, _BITS)


def polygon(picture: np.ndarray, corners: np.ndarray, colour: Colour) -> None:
    """Convex, with corners (N, 2)."""
    cv2.fillConvexPoly(picture, _fixed(corners), colour, cv2.LINE_AA, _BITS)


def line(picture: np.ndarray, places: np.ndarray, width: int, colour: Colour) -> None:
    """Through places (N, 2); `width` is in pixels."""
    cv2.polylines(picture, [_fixed(places)], False, colour, width, cv2.LINE_8, _BITS)
