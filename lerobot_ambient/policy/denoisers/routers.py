"""A task's router: a token -> a logit for each expert that the task can reach."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

_FLOOR = 1e-4  # the chance of an expert that no earlier router would choose


class RouterPlan(NamedTuple):
    """Attributes:
    reach: The experts that it spans.
    blends: For each earlier task whose router it blends: its place, and its reach at the time.
    """

    reach: int
    blends: dict[int, int]

    def build(self, width: int) -> nn.Module:
        return Blend(width, self) if self.blends else _plain(width, self.reach)


def _plain(width: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, width // 4), nn.GELU(), nn.Linear(width // 4, outputs))


class Blend(nn.Module):
    """For a task with no experts of its own: it learns when to act as which earlier task, and a correction.

    A plain router gets a gradient only from the experts that it already chooses, so from a few
    demonstrations it seldom finds the right ones. `earlier` are copies, since the originals may train again.
    """

    def __init__(self, width: int, plan: RouterPlan) -> None:
        super().__init__()
        self.earlier = nn.ModuleDict(
            {str(place): _plain(width, reach) for place, reach in plan.blends.items()}
        )
        self.choice, self.correction = _plain(width, len(plan.blends)), _plain(width, plan.reach)

    def forward(self, tokens: Tensor) -> Tensor:
        """(..., width) -> (..., reach)."""
        logits = self.correction(tokens)
        each = [router(tokens).softmax(-1) for router in self.earlier.values()]
        chances = torch.stack(
            [functional.pad(own, (0, logits.shape[-1] - own.shape[-1])) for own in each], -2
        )
        return ((self.choice(tokens).softmax(-1)[..., None] * chances).sum(-2) + _FLOOR).log() + logits
