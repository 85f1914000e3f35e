"""Quasi-static pushing of gym-pusht's T. Points are complex, in pixels; N scenes run at once."""

from dataclasses import dataclass

import numpy as np

PUSHER_RADIUS = 15.0
CENTRE = 45j  # the block's centre of mass in gym-pusht's frame of it, and the origin of its own frame here
_BOXES = np.array([[-60, 60 + 30j], [-15 + 30j, 15 + 120j]]) - CENTRE  # the bar's and the stem's corners
_STIFFNESS, _DAMPING, _SUBSTEPS, _DT = 100, 20, 10, 0.01  # of gym-pusht's pusher


@dataclass(frozen=True)
class Physics:
    """Attributes:
    friction: Between the pusher and the block.
    gyration: The block's radius of gyration. The larger, the less it turns.
    reach: How near the pusher's centre comes to the block. Below the pusher's radius, it sinks in.
    """

    friction: float
    gyration: float
    reach: float = PUSHER_RADIUS


GYM_PUSHT = Physics(friction=0.0, gyration=3000**0.5)
OTHER = Physics(friction=0.3, gyration=48.0, reach=9.0)


def nearest(points: np.ndarray) -> np.ndarray:
    """The block's nearest point to each of `points`, all in its own frame."""
    bar, stem = (
        points.real.clip(low.real, high.real) + 1j * points.imag.clip(low.imag, high.imag)
        for low, high in _BOXES
    )
    return np.where(abs(bar - points) < abs(stem - points), bar, stem)


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a.conj() * b).imag


@dataclass
class Scenes:
    """Each (N,): the pusher and its velocity, and the block's place and its turn, of modulus 1."""

    physics: Physics
    pusher: np.ndarray
    velocity: np.ndarray
    place: np.ndarray
    turn: np.ndarray

    def step(self, commands: np.ndarray) -> None:
        """A tick, in which the pusher is drawn towards `commands` (N,)."""
        for _ in range(_SUBSTEPS):
            self.velocity += (_STIFFNESS * (commands - self.pusher) - _DAMPING * self.velocity) * _DT
            self.move(self.velocity * _DT)

    def move(self, shift: np.ndarray) -> None:
        """Shift the pusher a little, and the block out of its way."""
        self.pusher = self.pusher + shift
        own = (self.pusher - self.place) / self.turn
        contact = nearest(own)
        gap = abs(contact - own)
        hit = np.flatnonzero((gap < self.physics.reach) & (gap > 0))
        # In the contact's frame, the real axis points into the block.
        normal, depth = ((contact - own)[hit] / gap[hit]), self.physics.reach - gap[hit]
        lever, inertia = contact[hit] / normal, self.physics.gyration**2
        # The force under which the contact would stick; outside the friction cone it slides.
        wanted = depth + 1j * (shift[hit] / self.turn[hit] / normal).imag
        sticking = wanted - 1j * lever * _cross(lever, wanted) / (inertia + abs(lever) ** 2)
        limit = self.physics.friction
        force = 1 + 1j * (sticking.imag / sticking.real.clip(1e-9)).clip(-limit, limit)
        force *= depth / (1 - lever.imag * _cross(lever, force) / inertia).clip(0.2)
        rotation = np.exp(1j * _cross(lever, force) / inertia)
        self.place[hit] += self.turn[hit] * (force * normal)
        self.turn[hit] *= rotation
