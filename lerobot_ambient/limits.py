"""Bounds on commands and on the first state, taken from the demonstrations."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from .columns import pick_joints, starts_of

RANGE_MARGIN = 0.05  # of the demonstrated range, on each side
MOVE_MARGIN = 1.5  # times the largest demonstrated move
_FAR = (0.25, 0.2)  # beyond a state's range: shares of its own span, and of the widest dimension's


def extremes(actions: np.ndarray, state: np.ndarray, joints: list[int], lengths: np.ndarray) -> np.ndarray:
    """(episodes, 4, A + S): minus the least value, the greatest, the largest step, and the largest lead.

    Args:
        actions, state: (rows, A) and (rows, S), episodes of `lengths` end to end.
        joints: As in `CommandLimits`.
    """
    starts = starts_of(lengths)

    def measure(values: np.ndarray, origin: np.ndarray | int) -> np.ndarray:
        steps = np.abs(np.diff(values, axis=0, prepend=values[:1]))
        steps[starts] = 0
        return np.stack(
            [np.fmax.reduceat(v, starts) for v in (-values, values, steps, np.abs(values - origin))], 1
        )

    positions = pick_joints(torch.tensor(state) if state.size else None, joints).numpy()
    return np.concatenate([measure(actions, positions), measure(state, 0)], 2)


@dataclass
class CommandLimits:
    """In the data's own units.

    Attributes:
        joints: For each action dimension, the state dimension that it commands, or -1.
        low, high: The range of a command.
        step: How far a command may be from the one before it.
        lead: How far a command may be from its joint's position, where the one before it is unknown.
        state_low, state_high: The range of each state dimension.
    """

    joints: list[int]
    low: list[float]
    high: list[float]
    step: list[float]
    lead: list[float]
    state_low: list[float]
    state_high: list[float]

    @classmethod
    def fit(cls, joints: list[int], target: np.ndarray, suboptimal: np.ndarray) -> "CommandLimits":
        """From the `extremes` of target episodes, widened by what is usual among suboptimal ones."""
        most = np.nanmax(target, 0).astype(float)
        if len(suboptimal) > 1:
            # Neither the most extreme episode, nor any beyond the target's range again, sets a limit.
            known = np.where(np.isnan(suboptimal), most, suboptimal)
            usual = np.quantile(known, 0.98, axis=0, method="lower")
            most = np.clip(usual, most, most + (most[0] + most[1]))
        action, state = np.split(most, [len(joints)], axis=1)
        margin = RANGE_MARGIN * (action[0] + action[1])
        # A joint that never moved returns to its place no faster than the slowest other one.
        moves = MOVE_MARGIN * np.where(action[2] > 0, action[2:], min(action[2][action[2] > 0], default=0))
        bounds = (-action[0] - margin, action[1] + margin, *moves, -state[0], state[1])
        return cls(joints, *(values.tolist() for values in bounds))

    def covering(self, other: "CommandLimits", moves: bool = True) -> "CommandLimits":
        """These limits, widened to `other`'s ranges and, with `moves`, to its speeds."""
        lower, upper = ("low", "state_low"), ("high", "state_high", *("step", "lead") * moves)
        wider = {
            name: pick(getattr(self, name), getattr(other, name)).tolist()
            for names, pick in ((lower, np.minimum), (upper, np.maximum))
            for name in names
        }
        joints = [
            ours if ours >= 0 else theirs for ours, theirs in zip(self.joints, other.joints, strict=True)
        ]
        return replace(self, joints=joints, **wider)

    def strangers(self, state: Tensor) -> list[tuple[int, float]]:
        """The dimensions in which some state of (B, S) is far outside its range, each with such a value."""
        low, high = state.new_tensor([self.state_low, self.state_high])
        margin = _FAR[0] * (high - low) + _FAR[1] * (high - low).max()
        far = ~((state >= low - margin) & (state <= high + margin))
        return [
            (place, state[far[:, place], place][0].item()) for place in far.any(0).nonzero()[:, 0].tolist()
        ]

    def in_range(self, chunk: Tensor) -> Tensor:
        return chunk.clamp(*chunk.new_tensor([self.low, self.high]))

    def opening(self, first: Tensor, state: Tensor | None, at_rest: bool) -> Tensor:
        """The bounded form of a command (B, A) that follows none. An arm `at_rest` gets at most a step."""
        step, lead, joints = first.new_tensor([self.step, self.lead, self.joints])
        positions, reach = (
            pick_joints(state, self.joints).to(first),
            torch.minimum(step, lead) if at_rest else lead,
        )
        return torch.where(joints >= 0, first.clamp(positions - reach, positions + reach), first)

    def paced(self, chunk: Tensor, previous: Tensor | None, rivals: Tensor | None = None) -> Tensor:
        """A chunk (B, H, A) in which no command is more than a step from the one before it.

        Args:
            previous: (B, A), the command before the first; None if the first is bounded already.
            rivals: (B, G, A, R), commands that may be sent in place of the one before each of the first G.
        """
        step, commands = chunk.new_tensor(self.step), []
        for place, command in enumerate(chunk.unbind(1)):
            if rivals is not None and place < rivals.shape[1]:
                command = command.clamp(rivals[:, place].amax(2) - step, rivals[:, place].amin(2) + step)
            previous = command if previous is None else command.clamp(previous - step, previous + step)
            commands.append(previous)
        return torch.stack(commands, 1)
