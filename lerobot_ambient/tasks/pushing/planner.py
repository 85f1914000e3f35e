"""Push by push to the goal: each is the one that gains most for its time, in the planner's own physics."""

import numpy as np

from .physics import CENTRE, PUSHER_RADIUS, Physics, Scenes, nearest

GOAL_TURN = np.exp(1j * np.pi / 4)
GOAL_PLACE = 256 + 256j + CENTRE * GOAL_TURN
_RADIUS = 50.0  # at which a turn of the block counts as a distance
_STANDOFF = PUSHER_RADIUS + 12  # of the pusher's centre from the block, between pushes
_TRAVEL, _PUSH = 14.0, 9.0  # pixels a tick
_LONGEST = 90  # pixels of one push

# Where the block may be pushed, and its inward normal there; the left half mirrors the right.
_RIGHT = np.array([[48, 1j], [60 + 15j, -1], [48 + 30j, -1j], [15 + 62j, -1], [15 + 108j, -1]])
_POINTS, _NORMALS = np.r_[_RIGHT, -_RIGHT.conj(), [[0, 1j], [120j, -1j]]].T - [[CENTRE], [0]]
_CORNERS = np.array([60, 60 + 30j, 15 + 120j]) + 0.8 * _STANDOFF * np.array([1 - 1j, 1 + 1j, 1 + 1j]) - CENTRE
_NODES = np.r_[_POINTS - _STANDOFF * _NORMALS, _CORNERS, -_CORNERS.conj()]


def error(place: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """How far blocks are from the goal, in pixels."""
    return np.hypot(abs(place - GOAL_PLACE), _RADIUS * np.angle(turn / GOAL_TURN))


def _straight(starts: np.ndarray) -> np.ndarray:
    """The distance (..., nodes) from points (...) to each node, or infinity if the block is in the way."""
    points = starts[..., None] + np.linspace(0, 1, 16)[1:, *[None] * (starts.ndim + 1)] * (
        _NODES - starts[..., None]
    )
    free = abs(nearest(points) - points).min(0) > PUSHER_RADIUS + 4
    return np.where(free, abs(_NODES - starts[..., None]), np.inf)


class Planner:
    def __init__(self, physics: Physics) -> None:
        # The shortest ways round the block, from node to node.
        self.way = _straight(_NODES)
        self.next = np.tile(np.arange(len(_NODES)), (len(_NODES), 1))
        for via in range(len(_NODES)):
            detour = self.way[:, via, None] + self.way[via]
            self.next = np.where(detour < self.way - 1e-6, self.next[:, via, None], self.next)
            self.way = np.minimum(self.way, detour)

        # What each push does to the block, pixel by pixel. Friction allows slanted pushes too.
        slants = np.unique(np.exp(0.75j * np.arctan(physics.friction) * np.array([-1, 0, 1])))
        self.contact = np.repeat(np.arange(len(_POINTS)), len(slants))
        self.touch = (_POINTS - physics.reach * _NORMALS)[self.contact]
        self.heading = np.outer(_NORMALS, slants).ravel()
        rest = np.zeros_like(self.touch)
        scenes, outcomes = Scenes(physics, self.touch, rest, rest.copy(), rest + 1), []
        for _ in range(_LONGEST):
            scenes.move(self.heading)
            outcomes.append((scenes.place.copy(), scenes.turn.copy()))
        self.shift, self.rotation = np.array(outcomes).swapaxes(0, 1)  # each (lengths, pushes)

    def plan(self, pusher: complex, place: complex, turn: complex) -> np.ndarray:
        """The commands (ticks,) that go to the next push and make it."""
        here = np.array((pusher - place) / turn)
        away = here - nearest(here)
        clear = here + away * (max(_STANDOFF / (abs(away) + 1e-9), 1) - 1)
        ways = np.minimum(_straight(clear), 1e3 + abs(_NODES - clear))[:, None] + self.way

        left = error(place + turn * self.shift, turn * self.rotation)
        length = left.argmin(0) + 1
        ticks = ways.min(0)[self.contact] / _TRAVEL + length / _PUSH + 10
        push = ((error(np.array(place), np.array(turn)) - left.min(0)) / ticks).argmax()

        last = self.contact[push]
        route = [ways[:, last].argmin()]
        while route[-1] != last:
            route.append(self.next[route[-1], last])
        points = np.r_[here, clear, _NODES[route], self.touch[push]]
        points = np.r_[points, points[-1] + length[push] * self.heading[push]]
        along = np.r_[0, abs(np.diff(points)).cumsum()]
        gone = [0.0]
        while (rest := along[-1] - gone[-1]) > 0:
            top = _PUSH if gone[-1] > along[-3] else _TRAVEL
            gone.append(gone[-1] + min(top, 0.4 * rest + 0.5))
        return place + turn * np.interp([*gone[1:], gone[-1]], along, points)
