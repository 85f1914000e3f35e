"""Sparse Diffusion Policy (arXiv 2407.01531): the Transformer, with experts that each task routes among."""

import logging
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...errors import AmbientError
from ...profile import Profile
from .base import Condition, Denoiser, DenoiserConfig, Sizes
from .experts import Experts, Routing
from .stages import Stage, last_to_change, plan_routers
from .transformer import Transformer, TransformerConfig, feed_forward

MAX_ROUTERS = 1000  # tasks; each in a batch costs a small pass in every layer


@DenoiserConfig.register_subclass("sparse_experts")
@dataclass
class SparseConfig(TransformerConfig):
    """Attributes:
    experts: In each layer of a new policy. Two of them hold as many weights as the dense block.
    top_k: Experts computed for a token.
    information_weight: Of the loss that makes tasks use different experts.
    new_experts: For one fine-tuning: how many to add to each layer. By default twice `top_k`, where the
        rest is frozen. With 0, only routers train.
    freeze: For one fine-tuning: whether all else stays as it is. By default it does, unless the data
        holds every known task.
    stages: The trainings so far. Taken from the training data.
    """

    routes_tasks: ClassVar[bool] = True

    experts: int = 8
    top_k: int = 2
    information_weight: float = 5e-4
    new_experts: int | None = None
    freeze: bool | None = None
    stages: list[Stage] = field(default_factory=list)

    def problems(self) -> list[str]:
        problems = super().problems() + self.too_small(
            top_k=1, experts=self.top_k, new_experts=0, information_weight=0
        )
        if self.stages and self.experts != self.stages[0].experts:
            problems.append("A checkpoint's denoiser.experts is fixed. Add to it with denoiser.new_experts.")
        return problems

    def inheriting(self, parent: DenoiserConfig) -> DenoiserConfig:
        if not isinstance(parent, SparseConfig):
            raise AmbientError("Only a sparse_experts checkpoint can be fine-tuned as sparse_experts.")
        return replace(parent, new_experts=self.new_experts, freeze=self.freeze)

    def adopt(self, tasks: list[str], parent: Profile | None) -> None:
        known, asked = plan_routers(self.stages).keys(), (self.new_experts, self.freeze) != (None, None)
        if (count := len(known | set(tasks))) > MAX_ROUTERS:
            raise AmbientError(f"sparse_experts takes at most {MAX_ROUTERS:,} tasks; got {count:,}.")
        if not self.stages:
            if asked:
                raise AmbientError(
                    "denoiser.new_experts and denoiser.freeze are for fine-tuning: add --policy.path."
                )
            self.stages = [Stage(tasks, self.experts, frozen=False)]
        elif asked or set(tasks) != set(self.stages[-1].tasks):  # otherwise the last one goes on, or resumes
            frozen = (asked or not known <= set(tasks)) if self.freeze is None else self.freeze
            added = 2 * self.top_k * frozen if self.new_experts is None else self.new_experts
            *earlier, last = self.stages
            self.stages = [
                *earlier,
                replace(last, profile=parent),
                Stage(tasks, last.experts + added, frozen),
            ]
            logging.info(
                f"Adding {added} experts to each layer. "
                + ("All but those and the data's routers is frozen." if frozen else "Every weight trains.")
            )
        # They are spent: stored in the checkpoint, they would decide the next fine-tuning too.
        self.new_experts = self.freeze = None

    def profile_for(self, tasks: Collection[str]) -> Profile | None:
        return last_to_change(self.stages, tasks).profile

    def build(self, sizes: Sizes) -> Denoiser:
        return SparseTransformer(self, sizes)


class SparseTransformer(Transformer):
    def __init__(self, config: SparseConfig, sizes: Sizes) -> None:
        *earlier, stage = config.stages
        plans = plan_routers(config.stages)
        expert = partial(feed_forward, config.width, 2 * config.width, config.dropout)
        blocks = [Experts(config.width, plans.values(), config.top_k, expert) for _ in range(config.depth)]
        super().__init__(config, sizes, blocks)
        self.blocks, self.weight, self.frozen = blocks, config.information_weight, stage.frozen
        if earlier:
            self.parent_shape = (len(plan_routers(earlier)), earlier[-1].experts)
            self.register_load_state_dict_pre_hook(SparseTransformer._grow)
        if self.frozen:
            self.requires_grad_(False)
            for block in blocks:
                block.experts[earlier[-1].experts :].requires_grad_()
                for text, router in zip(plans, block.routers, strict=True):
                    for name, weight in router.named_parameters():
                        weight.requires_grad_(text in stage.tasks and not name.startswith("earlier."))

    def _grow(self, weights: dict[str, Tensor], prefix: str, *_: Any) -> None:
        """Let the stage before load: what it has fills the corner of each tensor, and the rest is new."""
        if getattr(weights.get(f"{prefix}layers.0.block.usage"), "shape", None) != self.parent_shape:
            return
        for name, fresh in self.state_dict(prefix=prefix).items():
            if ".block." in name:
                grown = fresh.clone()
                original = re.sub(r"\d+\.earlier\.", "", name)  # of a new blend's copy
                if (old := weights.get(name, weights.get(original))) is not None:
                    grown[tuple(map(slice, old.shape))] = old
                weights[name] = grown

    def _route(self, noisy: Tensor, angle: Tensor, condition: Condition) -> tuple[Tensor, Routing, Tensor]:
        """The velocity, the routing, and the place (N,) of each item in that."""
        places, order = condition.task.sort(stable=True)
        routing = Routing(*(part.tolist() for part in places.unique_consecutive(return_counts=True)))
        inputs, back = (
            (part.index_select(0, order) for part in (noisy, angle, condition.vector)),
            order.argsort(),
        )
        return self.decode(*inputs, routing).index_select(0, back), routing, back

    def forward(self, noisy: Tensor, angle: Tensor, condition: Condition) -> Tensor:
        return self._route(noisy, angle, condition)[0]

    def penalised(self, noisy: Tensor, angle: Tensor, condition: Condition) -> tuple[Tensor, Tensor | float]:
        if not len(noisy):  # no item admitted any level, so there is nothing to route
            return noisy + 0 * sum(weight.sum() for weight in self.parameters()), 0.0
        velocity, routing, _ = self._route(noisy, angle, condition)
        if not self.training:
            return velocity, 0.0
        layers = zip(self.blocks, routing.chances, strict=True)
        return velocity, -self.weight * sum(block.learn_information(routing, own) for block, own in layers)

    def figures(self) -> dict[str, float]:
        return {
            "expert_information": torch.stack([block.information() for block in self.blocks]).mean().item()
        }

    def expert_shares(self, noisy: Tensor, angle: Tensor, condition: Condition) -> Tensor:
        """The share of each item's tokens that is sent to each expert, (N, layers, experts)."""
        _, routing, back = self._route(noisy, angle, condition)
        chances = torch.stack(routing.chances, 1)[back]
        return torch.zeros_like(chances).scatter(3, chances.topk(self.blocks[0].top_k).indices, 1).mean(2)
