"""The flags of `--policy.type=ambient_diffusion`."""

import logging
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

from lerobot.configs import NormalizationMode, PreTrainedConfig
from lerobot.optim import AdamWConfig
from lerobot.optim.schedulers import CosineAnnealingWithWarmupSchedulerConfig

from ..actions import MAX_DEFAULT_CHUNK
from ..errors import AmbientError, refuse, too_small
from ..profile import Profile
from .denoisers import DenoiserConfig, MlpConfig, UnetConfig
from .encoders import EncoderConfig, RgbConfig
from .parents import inheritance

CHECKPOINT_VERSION = 4
_FORMAT_1_ENCODER = {"min_cells": 0, "frozen_stride": 0, "fold_norms": False, "keypoint_gain": 1.0}
TAGS = ("lerobot-ambient", "diffusion-policy")


@PreTrainedConfig.register_subclass("ambient_diffusion")
@dataclass
class AmbientDiffusionConfig(PreTrainedConfig):
    """Ambient Diffusion Policy. On a plain dataset it is an ordinary diffusion policy.

    Attributes:
        n_obs_steps: Frames seen. With more than one, a chunk begins at the oldest.
        chunk_size: Actions predicted at once. By default the mixture's, or about 1.6 seconds.
        n_action_steps: Actions executed before the next prediction. By default a quarter of a chunk.
        n_overlap_steps: Unexecuted actions of one chunk that the next fades in from. By default 3/16
            of a chunk; 0 makes chunks independent.
        rtc_training_max_delay: The longest delay, in steps, that trained real-time chunking accepts.
        rollout_fps: Confirms a rollout at another rate than training's.
        num_inference_steps: Solver steps. One is added for each target-only band of levels that they miss.
        temperature: Scales the noise from which a chunk is drawn. At 1 it varies as the demonstrations do.
        condition_dim: Size of the encoded observation.
        task_conditioning: Whether the policy is told the task's text. It then runs only tasks it has learnt.
        tasks: The texts that it has learnt. Taken from the training data.
        bfloat16: Whether training, and the cameras' backbone, use bfloat16 on hardware that has it.
        levels_per_item: Noise levels drawn in a step, for each item of the batch. By default 2, or 8
            with cameras, which cost far more than a level.
        min_levels: The fewest levels drawn in a step, which steadies small batches.
        loss: `denoising`, or `ambient` for the paper's loss on suboptimal data above its `sigma_min`.
        ambient_buffer: With the ambient loss, a chunk trains only where the root of its weight is below this.
        optimizer_lr: AdamW's. By default the denoiser's.
        optimizer_betas: Likewise.
        profile: The action coding, command limits and observation scale. Taken from the training data.
        format_version: Of the checkpoint.
    """

    chunk_size: int | None = None
    n_action_steps: int | None = None
    n_overlap_steps: int | None = None
    rtc_training_max_delay: int | None = None
    rollout_fps: float | None = None
    num_inference_steps: int = 6
    temperature: float = 1.0

    encoder: EncoderConfig = field(default_factory=RgbConfig)
    denoiser: DenoiserConfig = field(default_factory=MlpConfig)
    condition_dim: int = 256
    task_conditioning: bool = False
    tasks: list[str] = field(default_factory=list)
    bfloat16: bool = True

    levels_per_item: int | None = None
    min_levels: int = 64
    loss: str = "denoising"
    ambient_buffer: float = 4.0

    optimizer_lr: float | None = None
    optimizer_lr_backbone: float = 2e-4
    optimizer_betas: tuple[float, float] | None = None
    optimizer_weight_decay: float = 1e-2
    scheduler_warmup_steps: int = 100

    # The policy scales for itself, by `profile`: relative actions need the raw state, and LeRobot's
    # normaliser would take a new dataset's statistics on fine-tuning.
    normalization_mapping: dict[str, NormalizationMode] = field(default_factory=dict)
    action_feature_names: list[str] | None = None
    profile: Profile | None = None
    format_version: int = CHECKPOINT_VERSION

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            self._complete()
            self._validate()
        except AmbientError as error:
            logging.error(error)  # LeRobot's parser says only that the class could not be built
            raise

    def _complete(self) -> None:
        if self.format_version == 1:  # it lacks these fields, and its weights were trained without them
            self.encoder = replace(self.encoder, **_FORMAT_1_ENCODER)
            self.bfloat16 = False
        if self.format_version < 4 and isinstance(self.denoiser, UnetConfig):  # likewise
            self.denoiser = replace(self.denoiser, spectral=False)
        self.format_version = max(self.format_version, CHECKPOINT_VERSION)
        # Here, since LeRobot shapes the dataset's items by these fields before it builds the policy.
        if self.pretrained_path and self.profile is None:
            kept, offered = inheritance(self.pretrained_path, self.pretrained_revision)
            unset = {
                name: value
                for name, value in offered.items()
                if getattr(self, name) == getattr(type(self), name)
            }
            kept["denoiser"] = self.denoiser.inheriting(kept["denoiser"])
            for name, value in (kept | unset).items():
                setattr(self, name, value)
        if self.optimizer_lr is None:
            self.optimizer_lr = self.denoiser.lr
        self.task_conditioning |= self.denoiser.routes_tasks
        self.tags: list[str] | None = list(dict.fromkeys([*(self.tags or ()), *TAGS]))

    def _validate(self) -> None:
        counts = ("n_obs_steps", "chunk_size", "n_action_steps", "num_inference_steps", "condition_dim")
        least = {"n_overlap_steps": 0, "min_levels": 0, "levels_per_item": 1} | dict.fromkeys(counts, 1)
        problems = too_small(self, "", **least) + self.encoder.problems() + self.denoiser.problems()
        if self.format_version > CHECKPOINT_VERSION:
            problems.append(f"This checkpoint has format {self.format_version}. Upgrade lerobot-ambient.")
        if self.tasks and not self.task_conditioning:
            problems.append("The checkpoint was trained with task_conditioning, so it cannot do without.")
        if self.loss not in ("denoising", "ambient"):
            problems.append(f"loss must be 'denoising' or 'ambient'; got {self.loss!r}.")
        if not 0 <= self.temperature <= 1:
            problems.append(f"temperature must be in [0, 1]; got {self.temperature}.")
        if not self.ambient_buffer > 1:
            problems.append(f"ambient_buffer must be above 1; got {self.ambient_buffer}.")
        if any(mode != NormalizationMode.IDENTITY for mode in self.normalization_mapping.values()):
            problems.append("The policy scales its own inputs: leave normalization_mapping empty.")
        refuse(problems)

    def settle(self, size: int) -> None:
        """Fill in the defaults that depend on the data: on its cameras, and on the size of a chunk."""
        if self.chunk_size not in (None, size):
            raise AmbientError(
                f"The checkpoint predicts chunks of {size} steps; got chunk_size={self.chunk_size}."
            )
        self.chunk_size = size
        self.n_action_steps = self.n_action_steps or max(1, size // 4)
        if self.n_action_steps > size:
            raise AmbientError(
                f"n_action_steps must not exceed chunk_size, {size}; got {self.n_action_steps}."
            )
        if self.n_obs_steps > size:
            raise AmbientError(f"n_obs_steps must not exceed chunk_size, {size}; got {self.n_obs_steps}.")
        self.levels_per_item = self.levels_per_item or (8 if self.image_features else 2)
        if self.n_overlap_steps is None:
            self.n_overlap_steps = 3 * size // 16
        if self.rtc_training_max_delay is None:
            # Any delay can be inpainted; this is the most that LeRobot admits at its default horizon of 10.
            self.rtc_training_max_delay = min(10, size - 10) if size > 10 else size // 2

    def _save_pretrained(self, save_directory: Path) -> None:
        saved = copy(self)
        saved.rollout_fps = None  # it confirms one run
        if self.pretrained_path and Path(self.pretrained_path).exists():
            saved.pretrained_path = None  # a local path is nobody else's business
        PreTrainedConfig._save_pretrained(saved, save_directory)

    def validate_features(self) -> None:
        if self.action_feature is None:
            raise AmbientError(
                "The dataset has no feature named 'action'. Map its keys with `lerobot-ambient mix`."
            )
        if not self.input_features:
            raise AmbientError("The dataset has no state, environment state or RGB camera to act on.")

    def get_optimizer_preset(self) -> AdamWConfig:
        return AdamWConfig(
            lr=cast(float, self.optimizer_lr),
            betas=self.optimizer_betas or self.denoiser.betas,
            weight_decay=self.optimizer_weight_decay,
            grad_clip_norm=1.0,
            fused=True,
        )

    def get_scheduler_preset(self) -> CosineAnnealingWithWarmupSchedulerConfig:
        return CosineAnnealingWithWarmupSchedulerConfig(num_warmup_steps=self.scheduler_warmup_steps)

    @property
    def observation_delta_indices(self) -> list[int] | None:
        return list(range(1 - self.n_obs_steps, 1)) if self.n_obs_steps > 1 else None

    @property
    def action_delta_indices(self) -> list[int]:
        # LeRobot asks before the policy has seen the data, and so before it has adopted a chunk size.
        return [step + 1 - self.n_obs_steps for step in range(self.chunk_size or MAX_DEFAULT_CHUNK)]

    @property
    def reward_delta_indices(self) -> None:
        return None
