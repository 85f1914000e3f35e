"""Ambient Diffusion Policy (arXiv 2606.12365) behind LeRobot's policy interface."""

from collections import deque
from typing import Any, Self

import torch
from lerobot.datasets import LeRobotDatasetMetadata
from lerobot.policies import PreTrainedPolicy
from lerobot.utils.constants import ACTION, OBS_STATE
from torch import Tensor

from ..actions import ACTION_MASK
from ..errors import AmbientError
from ..noise import IS_TARGET, WINDOW, buffered, to_angle
from .adoption import adopt
from .batches import BatchGuard, HeldOutMean
from .configuration_ambient_diffusion import AmbientDiffusionConfig
from .encoders.conditioner import Conditioner
from .objective import (
    Draw,
    ambient_regression,
    draw_levels,
    network_terms,
    ordinary_regression,
    pick_items,
)
from .solver import solve, solver_angles


class AmbientDiffusionPolicy(PreTrainedPolicy):
    """Takes raw observations and returns raw, absolute actions. B is the batch, H a chunk, A an action."""

    config_class = AmbientDiffusionConfig
    name = "ambient_diffusion"
    config: AmbientDiffusionConfig

    def __init__(
        self, config: AmbientDiffusionConfig, dataset_meta: LeRobotDatasetMetadata | None = None, **_: Any
    ) -> None:
        super().__init__(config)
        is_new = config.profile is None
        if is_new and config.pretrained_path:
            raise AmbientError(
                "--policy.pretrained_path ignores the checkpoint's architecture and action coding. "
                f"Use --policy.path={config.pretrained_path}, without --policy.type."
            )
        if dataset_meta is not None:
            adopt(config, dataset_meta)
        if config.profile is None:
            raise AmbientError(
                "A new policy takes its action coding from the data: pass dataset_meta=dataset.meta."
            )
        self.coding, self.limits = config.profile.coding, config.profile.limits

        size = self.coding.chunk_size
        if config.chunk_size not in (None, size):
            raise AmbientError(
                f"The checkpoint predicts chunks of {size} steps; got chunk_size={config.chunk_size}."
            )
        config.chunk_size = size
        config.n_action_steps = config.n_action_steps or max(1, size // 4)
        config.n_overlap_steps = 3 * size // 16 if config.n_overlap_steps is None else config.n_overlap_steps
        if config.n_action_steps > size:
            raise AmbientError(
                f"n_action_steps must not exceed chunk_size, {size}; got {config.n_action_steps}."
            )

        cameras = (
            config.encoder.build(config.image_features, download=is_new) if config.image_features else None
        )
        self.conditioner = Conditioner(config.profile.mean, config.profile.std, cameras, config.condition_dim)
        self.denoiser = config.denoiser.build(size, len(self.coding.scale), config.condition_dim)
        self._angles = solver_angles(config.num_inference_steps, config.profile.closed_bands)
        self._guard = BatchGuard(config.profile.scarcest_share, resumed=not is_new)
        self._held_out = HeldOutMean()
        self.reset()

    @classmethod
    def from_pretrained(cls, *args: Any, strict: bool = True, **kwargs: Any) -> Self:
        """As LeRobot's, except that a weight that does not load is an error."""
        return super().from_pretrained(*args, strict=strict, **kwargs)

    def get_optim_params(self) -> list[dict[str, Any]]:
        pretrained = self.conditioner.cameras.pretrained_parameters() if self.conditioner.cameras else []
        known = set(pretrained)
        groups: list[dict[str, Any]] = [{"params": [p for p in self.parameters() if p not in known]}]
        if pretrained:
            groups.append({"params": pretrained, "lr": self.config.optimizer_lr_backbone})
        return groups

    def train(self, mode: bool = True) -> Self:
        if mode != self.training:
            self._held_out = HeldOutMean()
        return super().train(mode)

    def forward(self, batch: dict[str, Tensor], reduction: str = "mean") -> tuple[Tensor, dict[str, float]]:
        """The loss, a scalar or with `reduction="none"` each item's part (B,), and figures for the log.

        In evaluation mode only target items count, and the noise is fixed.
        """
        count, device = len(batch[ACTION]), batch[ACTION].device
        windows = batch.get(WINDOW, torch.zeros(count, 2, device=device))
        is_target = batch.get(IS_TARGET, (windows == 0).all(1))
        generator = None
        if self.training:
            self._guard.check(windows)
        else:
            windows = torch.where(is_target[:, None], 0, windows.new_tensor([1, 0]))
            generator = torch.Generator().manual_seed(self._held_out.batches if IS_TARGET in batch else 0)

        levels = max(self.config.levels_per_item * count, self.config.min_levels)
        admitting = (
            buffered(windows, self.config.ambient_buffer) if self.config.loss == "ambient" else windows
        )
        draw = pick_items(admitting, draw_levels(levels, generator).to(device), generator)
        losses = self._losses(batch, windows, draw, generator)
        # Divided by the levels drawn: dividing by those kept would favour the sources of lean batches.
        parts = losses.new_zeros(count).index_add(0, draw.item, losses) * (count / levels)

        figures = _figures(losses.detach(), is_target[draw.item], levels)
        if reduction == "none":
            return parts, figures
        if not self.training and IS_TARGET in batch:
            return self._held_out.add(parts.mean(), int(is_target.sum())), figures
        return parts.mean(), figures

    def _losses(
        self, batch: dict[str, Tensor], windows: Tensor, draw: Draw, generator: torch.Generator | None
    ) -> Tensor:
        """The mean squared error (N,) at each level drawn."""
        clean = self.coding.encode(batch[ACTION][:, : self.coding.chunk_size].float(), self._anchors(batch))
        present = batch[ACTION_MASK][:, None] if ACTION_MASK in batch else torch.ones_like(clean[:, :1])
        clean, present = (clean * present)[draw.item], present[draw.item]
        sigma = draw.sigma[:, None, None]

        def noise() -> Tensor:
            return torch.randn(clean.shape, generator=generator).to(clean.device)

        if self.config.loss == "ambient":
            floor = windows[draw.item, :1, None]
            locality = sigma < windows[draw.item, 1:, None]  # below sigma_max the ordinary loss holds
            regression = ambient_regression(clean, sigma, torch.where(locality, 0, floor), noise(), noise())
        else:
            regression = ordinary_regression(clean, sigma, noise())
        noisy, velocity = network_terms(regression, sigma)
        # An observation is encoded once, however many levels picked it.
        condition = self.conditioner(batch).index_select(0, draw.item)
        predicted = self.denoiser(noisy, to_angle(draw.sigma), condition)
        return ((predicted - velocity) ** 2 * present).mean((1, 2))

    def _anchors(self, batch: dict[str, Tensor]) -> Tensor:
        return self.coding.anchors(batch.get(OBS_STATE)).to(self.conditioner.mean.device, torch.float32)

    def reset(self) -> None:
        self._action_queue: deque[Tensor] = deque()
        self._left_over: Tensor | None = None  # (B, steps, A): the last command sent, then those planned

    def drop_queued_actions(self) -> None:
        self.reset()  # someone else may have moved the arm, so the rest of the plan is stale too

    @torch.no_grad()
    def select_action(self, batch: dict[str, Tensor], noise: Tensor | None = None) -> Tensor:
        """The next action (B, A). Each chunk starts from where the last one was heading."""
        if not self._action_queue:
            steps, overlap = self.config.n_action_steps or 1, self.config.n_overlap_steps or 0
            if self._left_over is None:
                chunk = self._plan(batch, noise)
            else:
                chunk = self._plan(batch, noise, self._left_over[:, 1 : 1 + overlap], self._left_over[:, 0])
            self._action_queue.extend(chunk[:, :steps].unbind(1))
            self._left_over = chunk[:, steps - 1 :]
        return self._action_queue.popleft()

    @torch.no_grad()
    def predict_action_chunk(self, batch: dict[str, Tensor], noise: Tensor | None = None) -> Tensor:
        """A whole chunk (B, H, A) for one observation, from `noise` (B, H, A) if it is given."""
        return self._plan(batch, noise)

    def _plan(
        self,
        batch: dict[str, Tensor],
        noise: Tensor | None,
        overlap: Tensor | None = None,
        previous: Tensor | None = None,
    ) -> Tensor:
        """A bounded chunk (B, H, A) that fades in from `overlap` (B, P, A) and follows `previous` (B, A)."""
        condition, anchors = self.conditioner(batch), self._anchors(batch)
        if noise is None:
            noise = torch.randn(
                len(condition), self.coding.chunk_size, anchors.shape[1], device=anchors.device
            )
        coded = solve(
            lambda noisy, angle: self.denoiser(noisy, angle, condition),
            noise,
            self._angles,
            None if overlap is None else self.coding.encode(overlap, anchors),
        )
        chunk = self.coding.decode(coded, anchors)
        if not chunk.isfinite().all():
            raise AmbientError(
                "The policy predicted NaN or infinity, so no command was sent. Check its weights and inputs."
            )
        return self.limits.apply(chunk, anchors, previous)


def _figures(losses: Tensor, is_target: Tensor, levels: int) -> dict[str, float]:
    """Loss and share of the levels drawn, for target and suboptimal data, and the share dropped."""
    figures = {}
    for name, mask in (("target", is_target), ("suboptimal", ~is_target)):
        total, count = torch.stack([(losses * mask).sum(), mask.sum()]).tolist()
        figures[f"share_{name}"] = count / levels
        if count:
            figures[f"loss_{name}"] = total / count
    return figures | {"dropped_levels": 1 - len(losses) / levels}
