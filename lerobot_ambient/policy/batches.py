"""Keeping count of the batches that LeRobot's trainer hands over one at a time."""

import math

import torch
from torch import Tensor

from ..errors import AmbientError

MIN_SURVIVAL = 0.9  # of the scarcest levels; a batch size that keeps fewer is refused
_PATIENCE = 30  # batches in a row; by chance, at MIN_SURVIVAL, once in 1e30


def smallest_batch(share: float) -> int:
    """The batch size at which a level open to `share` of the items survives `MIN_SURVIVAL` of the time."""
    return 1 if share >= MIN_SURVIVAL else math.ceil(math.log(1 - MIN_SURVIVAL) / math.log(1 - share))


class BatchGuard:
    """Stops a run whose batches would starve the levels that only target data admits."""

    def __init__(self, share: float, resumed: bool) -> None:
        self.share = share
        self.largest = self.starved = 0
        self.excused = resumed  # a resumed run may begin with an epoch's last, short batch

    def check(self, windows: Tensor) -> None:
        """Look at one training batch's windows (B, 2)."""
        self.largest = max(self.largest, len(windows))
        if self.largest < (needed := smallest_batch(self.share)) and not self.excused:
            raise AmbientError(
                f"Some noise levels are open to only {self.share:.1%} of the mixture, so a batch of "
                f"{self.largest} would drop them {(1 - self.share) ** self.largest:.0%} of the time. "
                f"Use --batch_size={needed} or more, or mix with a larger target_share."
            )
        self.excused = False

        # The mixture's share is not the run's, where --dataset.episodes picks among them.
        self.starved = self.starved + 1 if windows[:, 1].max() < windows[:, 0].min() else 0
        if self.starved >= _PATIENCE:
            raise AmbientError(
                f"{_PATIENCE} batches in a row held no target item, so some noise levels never train. "
                "Keep target episodes in --dataset.episodes."
            )


class HeldOutMean:
    """LeRobot averages held-out losses over batches, however few target items each holds, or none.

    `add` returns what a batch must report for that average to be the mean over all target items.
    """

    def __init__(self) -> None:
        self.batches = self.items = 0
        self.mean: Tensor | float = 0.0

    def add(self, loss: Tensor, items: int) -> Tensor:
        before = self.batches * self.mean
        self.batches += 1
        self.items += items
        self.mean = self.mean + (loss.detach() - self.mean) * items / max(self.items, 1)
        return torch.as_tensor(self.batches * self.mean - before)


def batch_figures(losses: Tensor, is_target: Tensor, levels: int) -> dict[str, float]:
    """Loss and share of the levels drawn, for target and suboptimal data, and the share dropped."""
    figures = {}
    for name, mask in (("target", is_target), ("suboptimal", ~is_target)):
        total, count = torch.stack([(losses * mask).sum(), mask.sum()]).tolist()
        figures[f"share_{name}"] = count / levels
        if count:
            figures[f"loss_{name}"] = total / count
    return figures | {"dropped_levels": 1 - len(losses) / levels}
