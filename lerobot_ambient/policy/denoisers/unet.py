"""Diffusion Policy's temporal U-Net, as LeRobot implements it."""

import math
from dataclasses import dataclass

from lerobot.configs import FeatureType, PolicyFeature
from lerobot.utils.constants import ACTION
from torch import Tensor

from ...errors import AmbientError
from .base import Denoiser, DenoiserConfig


@DenoiserConfig.register_subclass("unet")
@dataclass
class UnetConfig(DenoiserConfig):
    """The fields mean what they do for `--policy.type=diffusion`, whose widths are 512, 1024 and 2048."""

    down_dims: tuple[int, ...] = (64, 128, 256)
    kernel_size: int = 5
    n_groups: int = 8
    diffusion_step_embed_dim: int = 128

    def build(self, chunk_size: int, action_dim: int, condition_dim: int) -> Denoiser:
        factor = 2 ** len(self.down_dims)
        if chunk_size % factor:
            raise AmbientError(
                f"A U-Net with {len(self.down_dims)} widths needs a chunk_size that is a multiple of "
                f"{factor}; got {chunk_size}."
            )
        return Unet(self, chunk_size, action_dim, condition_dim)


class Unet(Denoiser):
    def __init__(self, config: UnetConfig, chunk_size: int, action_dim: int, condition_dim: int) -> None:
        # Imported late: with diffusers installed, it would add seconds to every LeRobot command.
        from lerobot.policies import DiffusionConfig
        from lerobot.policies.diffusion.modeling_diffusion import DiffusionConditionalUnet1d

        super().__init__()
        stock = DiffusionConfig(
            output_features={ACTION: PolicyFeature(FeatureType.ACTION, (action_dim,))},
            horizon=chunk_size,
            n_action_steps=1,
            device="cpu",
            **vars(config),
        )
        self.unet = DiffusionConditionalUnet1d(stock, global_cond_dim=condition_dim)

    def forward(self, noisy: Tensor, angle: Tensor, condition: Tensor) -> Tensor:
        """(N, H, A), (N,), (N, C) -> (N, H, A)."""
        return self.unet(noisy, angle * (100 / (math.pi / 2)), condition)  # its embedding expects 100 steps
