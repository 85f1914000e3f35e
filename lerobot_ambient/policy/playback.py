"""From plans to commands: each chunk continues those already sent, however LeRobot merges them."""

import math
import time
from collections import deque
from collections.abc import Callable

import torch
from torch import Tensor

from ..limits import CommandLimits

# The commands (B, P, A) with which a chunk should begin, or None -> a chunk (B, H, A) for one observation.
Planner = Callable[[Tensor | None], Tensor]

_RECALLED = 6  # chunks; trained real-time chunking may discard five in a row


class Playback:
    """One method for each way of running. All return bounded chunks (B, H, A) of absolute actions."""

    def __init__(self, limits: CommandLimits, steps: int, overlap: int, fps: float) -> None:
        """`steps` of a chunk are executed, where not all are; `overlap` more fade into the next."""
        self.limits, self.steps, self.overlap, self.fps = limits, steps, overlap, fps
        self.clock = time.monotonic
        self.sent: deque[tuple[Tensor, float]] = deque(maxlen=_RECALLED)  # with when each was asked for
        self.latency = 0.0  # seconds, of the last chunk
        self.queue_ends = 0.0

    def alone(self, plan: Planner, state: Tensor | None, at_rest: bool = False) -> Tensor:
        """A chunk that follows no other."""
        chunk = self.limits.in_range(plan(None))
        first = self.limits.opening(chunk[:, 0], state, at_rest)
        return self.limits.paced(torch.cat([first[:, None], chunk[:, 1:]], 1), None)

    def synchronous(self, plan: Planner, state: Tensor | None) -> Tensor:
        """The last chunk's `steps` have all been sent."""
        if not self.sent:
            return self._kept(self.alone(plan, state, at_rest=True), 0)
        last = self.sent[-1][0]
        return self._kept(
            self.limits.paced(self._joined(plan, last[:, self.steps :], 0), last[:, self.steps - 1]), 0
        )

    def real_time(self, plan: Planner, state: Tensor | None, prefix: Tensor | None, delay: int) -> Tensor:
        """The arm is executing `prefix` (B, P, A), and switches to this chunk after about `delay` steps."""
        asked = self.clock()
        if prefix is None:
            return self._kept(self.alone(plan, state, at_rest=True), asked)
        old = self._whole(prefix, asked)
        chunk = self._joined(plan, old, max(1, delay))
        # The switch may come later than foreseen, and must not be a jump then either.
        late = max(2 * delay, prefix.shape[1] + int((self.clock() - asked) * self.fps))
        return self._kept(
            self.limits.paced(chunk, None, shifted(old, -1, min(late, old.shape[1]) + 1)[..., None]), asked
        )

    def appended(self, plan: Planner, state: Tensor | None) -> Tensor:
        """This chunk's `steps` will be queued behind the last one's, some of which are still to be sent."""
        asked = self.clock()
        if not self.sent:
            chunk = self.alone(plan, state, at_rest=True)
        else:
            last = self.sent[-1][0]
            waiting = min(max(round((self.queue_ends - asked) * self.fps), 0), self.steps)
            joined = self._joined(plan, last[:, self.steps - waiting :], waiting)
            chunk = self.limits.paced(shifted(joined, waiting, joined.shape[1]), last[:, self.steps - 1])
        self.queue_ends = max(self.queue_ends, self.clock()) + self.steps / self.fps
        return self._kept(chunk, asked)

    def aligned(self, plan: Planner, state: Tensor | None) -> Tensor:
        """This chunk replaces the last one from its own observation on, a time that only the clock tells."""
        asked = self.clock()
        if not self.sent:
            return self._kept(self.alone(plan, state, at_rest=True), asked)
        last, then = self.sent[-1]
        # The first chunk began at the tick after it arrived; each later one, at its observation.
        began = then + (self.latency + 0.5 / self.fps) * (len(self.sent) == 1)
        gone = min(max(round((asked - began) * self.fps), 0), self.steps)
        chunk = self._joined(plan, last[:, gone:], min(math.ceil(self.latency * self.fps), self.steps // 2))
        rivals = torch.stack([shifted(last, gone - 1 + error, self.steps) for error in (-1, 0, 1)], 3)
        return self._kept(self.limits.paced(chunk, None, rivals), asked)

    def _joined(self, plan: Planner, old: Tensor, fixed: int) -> Tensor:
        """A chunk that repeats `fixed` steps of the old plan (B, P, A), and then fades from it to its own.

        The first steps are inpainted, which keeps the chunk on the same course; the fade removes what kink
        remains. So the network is never *trained* on a prefix, whose jitter would give its source away.
        """
        old = old[:, : fixed + self.overlap]
        chunk = self.limits.in_range(plan(old[:, : max(fixed, round(2 * self.overlap / 3))]))
        size = min(old.shape[1], chunk.shape[1])
        fade = (torch.arange(1, size + 1, device=old.device) - fixed).clamp(min=0) / (
            max(size - fixed, 0) + 1
        )
        return torch.cat([old[:, :size].lerp(chunk[:, :size], fade[:, None]), chunk[:, size:]], 1)

    def _whole(self, prefix: Tensor, now: float) -> Tensor:
        """All that is left of the chunk from which LeRobot cut `prefix`."""
        for chunk, then in reversed(self.sent):
            if len(chunk) == len(prefix):
                size = prefix.shape[1]
                windows = shifted(chunk, 0, chunk.shape[1] + size - 1).unfold(1, size, 1)
                found = (windows == prefix.mT[:, None]).all((0, 2, 3)).nonzero()[:, 0]
                if len(found):  # several places match where the arm stands still
                    return chunk[:, int(found[(found - (now - then) * self.fps).abs().argmin()]) :]
        return prefix

    def _kept(self, chunk: Tensor, asked: float) -> Tensor:
        self.sent.append((chunk.clone(), asked))
        self.latency = self.clock() - asked
        return chunk


def shifted(chunk: Tensor, start: int, size: int) -> Tensor:
    """`size` steps of a chunk (B, H, A) from `start` on; beyond either end it stands still."""
    return chunk[:, torch.arange(start, start + size, device=chunk.device).clamp(0, chunk.shape[1] - 1)]
