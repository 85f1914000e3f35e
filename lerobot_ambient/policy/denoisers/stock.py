"""The network of a stock `diffusion` checkpoint, whole and with its own sampler, trained under windows."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import draccus
import numpy as np
import torch
from lerobot.configs import PolicyFeature
from lerobot.utils.constants import OBS_ENV_STATE, OBS_STATE
from lerobot.utils.import_utils import require_package
from torch import Tensor, nn

from ...noise import CHUNK_STD, noisy_std, to_sigma
from ...profile import Profile
from ..encoders import EncoderConfig
from ..encoders.conditioner import BaseConditioner
from ..encoders.history import join_frames
from .base import Condition, Denoiser, DenoiserConfig, Sizes

if TYPE_CHECKING:
    from lerobot.policies import DiffusionConfig

_PREFIXES = {"diffusion.unet.": "denoiser.unet.", "diffusion.rgb_encoder.": "conditioner.rgb_encoder."}


def rename_stock_weights(_: nn.Module, weights: dict[str, Tensor], *args: Any) -> None:
    """A hook that lets a policy load a stock checkpoint's weights."""
    for old, new in _PREFIXES.items():
        for key in [key for key in weights if key.startswith(old)]:
            weights[new + key.removeprefix(old)] = weights.pop(key)


@DenoiserConfig.register_subclass("stock")
@dataclass
class StockConfig(DenoiserConfig):
    """Chosen by `--policy.pretrained_path=<a diffusion checkpoint>`, whose `config.json` is `settings`."""

    settings: dict[str, Any] = field(default_factory=dict)

    def parent(self) -> "DiffusionConfig":
        from lerobot.policies import DiffusionConfig  # late: `mix` has no use for any policy

        require_package("diffusers", extra="diffusion")
        return draccus.decode(
            DiffusionConfig, self.settings | {"device": "cpu", "pretrained_backbone_weights": None}
        )

    def build(self, sizes: Sizes) -> Denoiser:
        return StockDenoiser(self.parent(), sizes.condition)

    def build_conditioner(
        self,
        profile: Profile,
        encoder: EncoderConfig,
        inputs: dict[str, PolicyFeature],
        size: int,
        frames: int,
        download: bool,
    ) -> BaseConditioner:
        return StockConditioner(self.parent(), profile)


class StockConditioner(BaseConditioner):
    """For each frame of the history: the state, each camera's features, and the environment state."""

    def __init__(self, config: "DiffusionConfig", profile: Profile) -> None:
        # Imported late: it takes seconds.
        from lerobot.policies.diffusion.modeling_diffusion import DiffusionRgbEncoder

        super().__init__()
        self.frames, self.views = config.n_obs_steps, list(config.image_features)
        self.keys = [OBS_STATE, *self.views, *[OBS_ENV_STATE] * bool(config.env_state_feature)]
        self.encoders: dict[str, Any] = {}
        if self.views and config.use_separate_rgb_encoder_per_camera:
            self.rgb_encoder: nn.Module = nn.ModuleList(DiffusionRgbEncoder(config) for _ in self.views)
            self.encoders = dict(zip(self.views, self.rgb_encoder.children(), strict=True))
        elif self.views:
            self.rgb_encoder = DiffusionRgbEncoder(config)
            self.encoders = dict.fromkeys(self.views, self.rgb_encoder)
        widths = [
            self.encoders[key].feature_dim if key in self.views else len(profile.mean[key])
            for key in self.keys
        ]
        self.size = self.frames * sum(widths)

    def use(self, profile: Profile) -> None:
        self.moments = {key: (profile.mean[key], profile.std[key]) for key in self.keys}

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        """Raw observations, with a history (B, frames, ...) or without (B, ...) -> (B, size)."""
        parts = []
        for key in self.keys:
            values, rank = batch[key].float(), 3 if key in self.views else 1
            count = len(values)
            mean, std = values.new_tensor(self.moments[key]).view(2, -1, *[1] * (rank - 1))
            values = (values.reshape(-1, *values.shape[-rank:]) - mean) / std
            values = self.encoders[key](values) if key in self.views else values
            values = values.view(count, -1, values.shape[1]).expand(-1, self.frames, -1)
            present = batch.get(f"{key}_padding_mask")
            parts.append(values if present is None else values * present[:, None, None])
        return join_frames(torch.cat(parts, 2), self.frames, self.training)


class StockDenoiser(Denoiser):
    """Its U-Net takes a timestep and predicts the noise, or the sample; both are restated as a velocity."""

    def __init__(self, config: "DiffusionConfig", condition_dim: int) -> None:
        import diffusers
        from lerobot.policies.diffusion.modeling_diffusion import DiffusionConditionalUnet1d

        super().__init__()
        self.unet = DiffusionConditionalUnet1d(config, condition_dim)
        self.predicts_noise, self.clip = config.prediction_type == "epsilon", config.clip_sample_range
        names = (
            "num_train_timesteps",
            "beta_start",
            "beta_end",
            "beta_schedule",
            "clip_sample",
            "prediction_type",
        )
        scheduler = getattr(diffusers, f"{config.noise_scheduler_type}Scheduler")
        self.scheduler = scheduler(**{name: getattr(config, name) for name in names})
        self.sigmas = (1 - self.scheduler.alphas_cumprod.double()).sqrt().numpy()

    def use(self, profile: Profile, steps: int) -> None:
        self.steps = steps
        # The sampler clips to the parent's range, which newer demonstrations may exceed.
        bounds = torch.tensor([[profile.limits.low, profile.limits.high]])
        reach = profile.coding.encode(bounds, profile.coding.anchors(None)).abs().max().item()
        self.scheduler.register_to_config(clip_sample_range=max(self.clip, round(reach, 4)))

    def forward(self, noisy: Tensor, angle: Tensor, condition: Condition) -> Tensor:
        sigma = to_sigma(angle)
        timestep = np.interp(sigma.cpu(), np.r_[0, self.sigmas], np.arange(-1, len(self.sigmas)))
        sample = noisy * noisy_std(sigma)[:, None, None]
        output = self.unet(sample, angle.new_tensor(timestep), condition.vector)
        cos, sin = angle.cos()[:, None, None], angle.sin()[:, None, None]
        return (
            (output - sin * noisy) / cos if self.predicts_noise else (cos * noisy - output / CHUNK_STD) / sin
        )

    def error_weight(self, angle: Tensor) -> Tensor:
        """That of the parent's own loss."""
        return angle.cos() if self.predicts_noise else CHUNK_STD * angle.sin()

    def sample(self, noise: Tensor, condition: Condition, held: Tensor | None) -> Tensor:
        self.scheduler.set_timesteps(self.steps)
        chunk = noise
        for timestep in self.scheduler.timesteps:
            if held is not None:
                known = self.scheduler.add_noise(held, noise[:, : held.shape[1]], timestep)
                chunk = torch.cat([known, chunk[:, held.shape[1] :]], 1)
            output = self.unet(chunk, timestep.to(chunk.device).expand(len(chunk)), condition.vector)
            chunk = self.scheduler.step(output, timestep, chunk).prev_sample
        return chunk
