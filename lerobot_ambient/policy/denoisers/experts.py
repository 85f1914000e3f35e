"""A mixture of experts with a router for each task, as a Transformer's feed-forward block."""

from collections.abc import Callable, Collection
from contextlib import nullcontext
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..precision import exact
from .routers import RouterPlan

_MEMORY = 100  # batches: a plain average up to here, with no loss yet, and then a moving one
_FLOOR = 1e-4  # under the logarithms


@dataclass
class Routing:
    """One pass over items that are sorted by task: `counts[i]` of them have `tasks[i]`.

    Attributes:
        chances: From each layer, (N, tokens, experts). Zero for an expert that a task cannot reach.
    """

    tasks: list[int]
    counts: list[int]
    chances: list[Tensor] = field(default_factory=list)


class Experts(nn.Module):
    """`usage` (tasks, experts) is each task's running mean of its chances, over `batches` (tasks,)."""

    usage: Tensor
    batches: Tensor

    def __init__(
        self, width: int, plans: Collection[RouterPlan], top_k: int, expert: Callable[[], nn.Module]
    ) -> None:
        """`plans` has one for each task."""
        super().__init__()
        self.top_k = top_k
        self.experts = nn.ModuleList(expert() for _ in range(max(plan.reach for plan in plans)))
        self.routers = nn.ModuleList(plan.build(width) for plan in plans)
        self.register_buffer("usage", torch.zeros(len(plans), len(self.experts)))
        self.register_buffer("batches", torch.zeros(len(plans)))

    def forward(self, tokens: Tensor, routing: Routing) -> Tensor:
        """(N, tokens, width) -> the same: the `top_k` experts' outputs, weighted by their chances."""
        with exact(tokens.device):  # rounding would tie the chances
            own = [
                self.routers[task](part.to(self.usage.dtype)).softmax(2)
                for task, part in zip(routing.tasks, tokens.split(routing.counts), strict=True)
            ]
        chances = torch.cat([functional.pad(p, (0, len(self.experts) - p.shape[2]), value=-1) for p in own])
        routing.chances.append(chances.clamp(min=0))
        gates, chosen = chances.flatten(0, 1).topk(self.top_k)

        # Each expert runs once, on the tokens that chose it.
        chosen, order = chosen.flatten().sort(stable=True)
        used, counts = (part.tolist() for part in chosen.unique_consecutive(return_counts=True))
        inputs = tokens.flatten(0, 1).index_select(0, order // self.top_k).split(counts)
        # A CPU compiles a bfloat16 kernel for each shape, and an expert's share of the tokens keeps changing.
        with exact(tokens.device) if tokens.is_cpu else nullcontext():
            outputs = torch.cat(
                [self.experts[expert](part) for expert, part in zip(used, inputs, strict=True)]
            )
        outputs = outputs.index_select(0, order.argsort()).unflatten(0, gates.shape)
        return (gates[..., None] * outputs).sum(1).view_as(tokens)

    def learn_information(self, routing: Routing, chances: Tensor) -> Tensor:
        """Count a training batch, and estimate `information` with its gradient.

        A batch may lack some tasks, so the logarithm comes from the running table, which keeps them all.
        """
        shares = torch.stack([part.mean((0, 1)) for part in chances.split(routing.counts)])
        with torch.no_grad():
            self.batches[routing.tasks] += 1
            batches = self.batches[routing.tasks, None]
            rates = 1 / batches.clamp(max=_MEMORY)
            self.usage[routing.tasks] = self.usage[routing.tasks].lerp(shares, rates)
        return (shares * self._surprise()[routing.tasks] * (batches > _MEMORY)).sum(1).mean()

    def information(self) -> Tensor:
        """The mutual information, in nats, of the expert and the task, with all tasks equally likely."""
        return (self.usage * self._surprise()).sum() / (self.batches > 0).sum().clamp(min=1)

    def _surprise(self) -> Tensor:
        """log P(expert | task) - log P(expert), (tasks, experts)."""
        overall = self.usage.sum(0) / (self.batches > 0).sum().clamp(min=1)
        return (self.usage + _FLOOR).log() - (overall + _FLOOR).log()
