"""Ambient Diffusion Policy (arXiv 2606.12365) behind LeRobot's policy interface."""

from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import torch
from lerobot.datasets import LeRobotDatasetMetadata
from lerobot.distributed import is_main_process
from lerobot.policies import PreTrainedPolicy
from lerobot.utils.constants import ACTION, OBS_STATE
from torch import Tensor

from ..actions import ACTION_MASK
from ..errors import AmbientError, refuse
from ..noise import IS_TARGET, WINDOW, buffered, to_angle
from ..profile import Profile
from .adoption import adopt
from .batches import BatchGuard, HeldOutMean, batch_figures
from .configuration_ambient_diffusion import AmbientDiffusionConfig
from .denoisers import Condition, Sizes
from .denoisers.stock import rename_stock_weights
from .encoders.task import TaskCodes, task_places, task_texts
from .fitness import check_launch, is_simulated, state_order, state_problems
from .objective import (
    Draw,
    ambient_regression,
    draw_levels,
    network_terms,
    ordinary_regression,
    pick_items,
)
from .page import PAGE_NAME, policy_page
from .playback import Planner, Playback, shifted
from .precision import fast_layers

if TYPE_CHECKING:
    from lerobot.inference import ChunkPolicySpec, FeatureSpec


class AmbientDiffusionPolicy(PreTrainedPolicy):
    """Takes raw observations and returns raw, absolute actions. B is the batch, H a chunk, A an action."""

    config_class = AmbientDiffusionConfig
    name = "ambient_diffusion"
    config: AmbientDiffusionConfig

    def __init__(
        self, config: AmbientDiffusionConfig, dataset_meta: LeRobotDatasetMetadata | None = None, **_: Any
    ) -> None:
        super().__init__(config)
        parent, inherited = config.profile, len(config.tasks)
        if dataset_meta is not None:
            adopt(config, dataset_meta)
        if config.profile is None or not config.profile.fps:
            raise AmbientError(
                "A new policy takes its action coding from the data: pass dataset_meta=dataset.meta."
            )
        if config.task_conditioning and not config.tasks:
            raise AmbientError(
                "The checkpoint was trained without task_conditioning. Fine-tune it to add that."
            )
        self.profile = profile = config.profile
        size = profile.coding.chunk_size
        config.settle(size)
        self._on_robot, self._simulated = check_launch(config, profile), is_simulated()
        self._started = self._simulated  # whether a first state needs no more checking
        self.state_order = state_order(profile) if self._on_robot else None

        self.conditioner = config.denoiser.build_conditioner(
            profile,
            config.encoder,
            config.input_features or {},
            config.condition_dim,
            config.n_obs_steps,
            download=parent is None,
        )
        self.denoiser = config.denoiser.build(
            Sizes(size, len(profile.coding.scale), self.conditioner.size, config.n_obs_steps)
        )
        if self.denoiser.frozen:
            self.conditioner.freeze()
        self._tasks = {text: place for place, text in enumerate(config.tasks)}
        coded = config.tasks and not config.denoiser.routes_tasks
        self.task_codes = TaskCodes(len(config.tasks), self.conditioner.size, inherited) if coded else None
        self.register_load_state_dict_pre_hook(rename_stock_weights)
        self._guard = BatchGuard(profile.scarcest_share, resumed=parent is not None)
        self._held_out = HeldOutMean()
        self._merge: Callable[..., Tensor] = Playback.alone  # how plain chunks follow each other
        # Until its first update a fine-tuned policy is its parent, limits and solver steps included.
        self._latest = parent or profile
        self._use(self._latest)
        self.reset()

    def _use(self, profile: Profile) -> None:
        self._in_use, self.coding = profile, profile.coding
        self.conditioner.use(profile)
        self.denoiser.use(profile, self.config.num_inference_steps)

    def suit(self, batch: dict[str, Any]) -> None:
        """Take the scales and limits of the batch's tasks, which a fine-tuning may have frozen."""
        profile = self.config.denoiser.profile_for(task_texts(batch)) or self._latest
        if profile is not self._in_use:
            self._use(profile)
            self.playback.limits = profile.limits

    @classmethod
    def from_pretrained(cls, *args: Any, strict: bool = True, **kwargs: Any) -> Self:
        """As LeRobot's, except that a weight that does not load is an error."""
        return super().from_pretrained(*args, strict=strict, **kwargs)

    def _save_pretrained(self, save_directory: Path) -> None:
        super()._save_pretrained(save_directory)
        if is_main_process():
            (save_directory / PAGE_NAME).write_text(policy_page(self.config, self.profile), encoding="utf-8")

    def get_optim_params(self) -> list[dict[str, Any]]:
        pretrained = self.conditioner.pretrained_parameters()
        spared = self.denoiser.undecayed_parameters()
        apart = {*pretrained, *spared}
        groups: list[dict[str, Any]] = [
            {"params": [p for p in self.parameters() if p not in apart]},
            {"params": pretrained, "lr": self.config.optimizer_lr_backbone},
            {"params": spared, "weight_decay": 0.0},
        ]
        return [group for group in groups if group["params"]]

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
            self._latest = self.profile
        else:
            windows = torch.where(is_target[:, None], 0, windows.new_tensor([1, 0]))
            generator = torch.Generator().manual_seed(self._held_out.batches if IS_TARGET in batch else 0)

        self.suit(batch)
        levels = max((self.config.levels_per_item or 1) * count, self.config.min_levels)
        admitting = (
            buffered(windows, self.config.ambient_buffer) if self.config.loss == "ambient" else windows
        )
        draw = pick_items(admitting, draw_levels(levels, generator).to(device), generator)
        losses, penalty = self._losses(batch, windows, draw, generator)
        # Divided by the levels drawn: dividing by those kept would favour the sources of lean batches.
        parts = losses.new_zeros(count).index_add(0, draw.item, losses) * (count / levels) + penalty

        figures = batch_figures(losses.detach(), is_target[draw.item], levels) | self.denoiser.figures()
        if reduction == "none":
            return parts, figures
        if not self.training and IS_TARGET in batch:
            return self._held_out.add(parts.mean(), int(is_target.sum())), figures
        return parts.mean(), figures

    def _losses(
        self, batch: dict[str, Tensor], windows: Tensor, draw: Draw, generator: torch.Generator | None
    ) -> tuple[Tensor, Tensor | float]:
        """The mean squared error (N,) at each level drawn, and the networks' own terms."""
        actions = batch[ACTION][:, : self.coding.chunk_size].float()
        clean = self.coding.encode(actions, self.coding.anchors(self._state(batch)).to(actions))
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
        angle = to_angle(draw.sigma)
        with fast_layers(clean.device, self.config.bfloat16):
            # An observation is encoded once, however many levels picked it.
            predicted, penalty = self.denoiser.penalised(
                noisy, angle, self.condition(batch).select(draw.item).at(angle)
            )
        error = (predicted - velocity) * self.denoiser.error_weight(angle[:, None, None])
        return (error**2 * present).mean((1, 2)), penalty + self.conditioner.take_penalty()

    def condition(self, batch: dict[str, Any]) -> Condition:
        """What the denoiser is told of the observations and their tasks."""
        places = task_places(self._tasks, task_texts(batch)) if self._tasks else [0]
        seen = self.conditioner(batch)
        task = torch.tensor(places, device=seen.device).expand(seen.shape[-2])
        bounds = to_angle(seen.new_tensor(self.config.encoder.bounds)) if seen.ndim == 3 else None
        return Condition(seen + self.task_codes(task) if self.task_codes else seen, task, bounds)

    def _state(self, batch: dict[str, Tensor]) -> Tensor | None:
        """The current state (B, S), where there is one."""
        if (state := batch.get(OBS_STATE)) is None or not self.profile.limits.state_low:
            return None
        return state.reshape(len(state), -1, len(self.profile.limits.state_low))[:, -1].float()

    def offline(self) -> Self:
        """For predictions that no arm will get: a first state far from the demonstrations is no error."""
        self._simulated = self._started = True
        return self

    def reset(self) -> None:
        self._history: deque[dict[str, Tensor]] = deque(maxlen=self.config.n_obs_steps)
        # A rollout keeps its robot, and a correction may well leave it far from the demonstrations.
        self._started &= self._simulated or (self._on_robot and self._merge is not Playback.aligned)
        self.drop_queued_actions()

    def drop_queued_actions(self) -> None:
        # Someone else may have moved the arm, so the rest of the plan is stale too.
        config = self.config
        self._action_queue: deque[Tensor] = deque()
        self.playback = Playback(
            self._in_use.limits,
            config.n_action_steps or 1,
            config.n_overlap_steps or 0,
            config.rollout_fps or self.profile.fps,
        )

    def supports_rtc(self) -> bool:
        return True

    def chunk_inference_spec(self) -> "ChunkPolicySpec":
        """LeRobot's asynchronous engines ask this first. Its local one appends plain chunks to a queue."""
        from lerobot.inference import ChunkPolicySpec, ExecutionMode  # late: training has no use for it

        self._merge, delay = Playback.appended, self.config.rtc_training_max_delay or 0
        modes = tuple(mode for mode in ExecutionMode if delay or mode is not ExecutionMode.RTC_TRAINED)
        return ChunkPolicySpec(self.coding.chunk_size, self.playback.steps, modes, training_max_delay=delay)

    def validate_chunk_input_features(self, features: tuple["FeatureSpec", ...]) -> None:
        """Only the policy server asks this. Its clients align plain chunks with their observations."""
        super().validate_chunk_input_features(features)
        self._merge = Playback.aligned

    @torch.no_grad()
    def select_action(self, batch: dict[str, Tensor], noise: Tensor | None = None) -> Tensor:
        """The next action (B, A). Each chunk starts from where the last one was heading."""
        if (frames := self.config.n_obs_steps) > 1:
            seen = {key: batch[key] for key in self.config.input_features or {}}
            self._history.extend([seen] * (1 if self._history else frames))
        if not self._action_queue:
            if frames > 1:
                batch = batch | {key: torch.stack([frame[key] for frame in self._history], 1) for key in seen}
            chunk = self.playback.synchronous(*self._planner(batch, noise))
            self._action_queue.extend(chunk[:, : self.playback.steps].unbind(1))
        return self._action_queue.popleft()

    @torch.no_grad()
    def predict_action_chunk(
        self,
        batch: dict[str, Tensor],
        noise: Tensor | None = None,
        inference_delay: int | None = None,
        prev_chunk_left_over: Tensor | None = None,
        **_: Any,
    ) -> Tensor:
        """A whole chunk (B, H, A) for one observation, from `noise` (B, H, A) if it is given.

        Args:
            inference_delay: For real-time chunking, the steps that will pass before this chunk takes over.
            prev_chunk_left_over: (P, A) or (B, P, A), the actions that are being executed meanwhile.
        """
        plan, state = self._planner(batch, noise)
        if (prefix := prev_chunk_left_over) is not None:
            prefix = prefix.reshape(-1, *prefix.shape[-2:]).float() if prefix.numel() else None
        if inference_delay is not None or prefix is not None:
            return self.playback.real_time(plan, state, prefix, inference_delay or 0)
        return (self._merge if noise is None else Playback.alone)(self.playback, plan, state)

    def _planner(self, batch: dict[str, Any], noise: Tensor | None) -> tuple[Planner, Tensor | None]:
        """What plans from this observation, and its state, which is checked if it is the first."""
        if self.state_order:
            batch = batch | {OBS_STATE: batch[OBS_STATE][..., self.state_order]}
        state = self._state(batch)
        # The policy server warms up on zeros, and on a task of its own.
        served = self._merge is Playback.aligned
        if served and self._tasks and batch.get("task") in ("warmup", ["warmup"]):
            batch = batch | {"task": self.config.tasks[:1]}
        self.suit(batch)
        if not self._started and state is not None and (state.any() or not served):
            refuse(state_problems(self._in_use, state))
            self._started = True
        return partial(self._plan, batch, noise), state

    def _plan(self, batch: dict[str, Tensor], noise: Tensor | None, held: Tensor | None) -> Tensor:
        """An unbounded chunk (B, H, A) that begins near `held` (B, P, A). Every mode decodes here."""
        with fast_layers(next(self.parameters()).device, self.config.bfloat16):
            condition = self.condition(batch)
        size = self.coding.chunk_size
        anchors = self.coding.anchors(self._state(batch)).to(condition.vector.device)
        if noise is None:
            noise = torch.randn(len(condition.task), size, anchors.shape[1], device=anchors.device)
            noise *= self.config.temperature
        past = self.config.n_obs_steps - 1  # with a history, the network's chunk begins at the oldest frame
        if held is not None and held.shape[1]:
            held = self.coding.encode(shifted(held, -past, min(held.shape[1] + past, size)), anchors)
        chunk = self.coding.decode(self.denoiser.sample(noise, condition, held), anchors)
        if not chunk.isfinite().all():
            raise AmbientError(
                "The policy predicted NaN or infinity, so no command was sent. Check its weights and inputs."
            )
        return shifted(chunk, past, size)
