"""Bounds on commands, taken from the demonstrations."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .columns import starts_of

RANGE_MARGIN = 0.05  # of the demonstrated range, on each side
MOVE_MARGIN = 1.5  # times the largest demonstrated move


def extremes(actions: np.ndarray, anchors: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """(episodes, 4, A): minus the least action, the greatest, the largest step, and the largest lead.

    Args:
        actions: (rows, A), episodes of `lengths` end to end.
        anchors: (rows, A), the state to which each action is relative.
    """
    starts = starts_of(lengths)
    steps = np.abs(np.diff(actions, axis=0, prepend=actions[:1]))
    steps[starts] = 0
    measures = (-actions, actions, steps, np.abs(actions - anchors))
    return np.stack([np.fmax.reduceat(values, starts) for values in measures], 1)


@dataclass
class CommandLimits:
    """For each action dimension, in its own units.

    Attributes:
        low, high: The range of a command.
        step: How far a command may be from the one before it.
        lead: How far a first command may be from its anchor: the joint's position, or zero if it has none.
    """

    low: list[float]
    high: list[float]
    step: list[float]
    lead: list[float]

    @classmethod
    def fit(cls, target: np.ndarray, suboptimal: np.ndarray | None = None) -> "CommandLimits":
        """From the `extremes` of target episodes, widened by what is usual among suboptimal ones."""
        most = np.nanmax(target, 0).astype(float)
        if suboptimal is not None and len(suboptimal) > 1:
            # Neither the most extreme episode, nor any beyond the target's range again, sets a limit.
            known = np.where(np.isnan(suboptimal), most, suboptimal)
            usual = np.quantile(known, 0.98, axis=0, method="lower")
            most = np.clip(usual, most, most + (most[0] + most[1]))
        low, high = -most[0], most[1]
        margin = RANGE_MARGIN * (high - low)
        return cls((low - margin).tolist(), (high + margin).tolist(), *(MOVE_MARGIN * most[2:]).tolist())

    def union(self, other: "CommandLimits") -> "CommandLimits":
        upper = np.maximum([self.high, self.step, self.lead], [other.high, other.step, other.lead])
        return CommandLimits(np.minimum(self.low, other.low).tolist(), *upper.tolist())

    def apply(self, chunk: Tensor, anchors: Tensor, previous: Tensor | None) -> Tensor:
        """Bound a chunk (B, H, A), given its anchors (B, A) and, if known, the command (B, A) before it."""
        low, high, step, lead = chunk.new_tensor([self.low, self.high, self.step, self.lead])
        last, reach = (anchors, lead) if previous is None else (previous, step)
        commands = []
        for command in chunk.clamp(low, high).unbind(1):
            last, reach = command.clamp(last - reach, last + reach), step
            commands.append(last)
        return torch.stack(commands, 1)
