"""Diffusion Policy's temporal U-Net, as LeRobot implements it."""

import math
from dataclasses import dataclass
from typing import Any

from lerobot.configs import FeatureType, PolicyFeature
from lerobot.utils.constants import ACTION
from torch import Tensor, nn

from ...errors import AmbientError
from .base import Condition, Denoiser, DenoiserConfig, Sizes
from .spectral import SpectralDenoiser


@DenoiserConfig.register_subclass("unet")
@dataclass
class UnetConfig(DenoiserConfig):
    """The fields mean what they do for `--policy.type=diffusion`, whose widths are 512, 1024 and 2048.

    Attributes:
        single_blocks: One residual block at each level in place of two, as in Simple DP3.
        spectral: Whether the network only corrects a Wiener filter over the chunk's frequencies.
    """

    down_dims: tuple[int, ...] = (64, 128, 256)
    kernel_size: int = 5
    n_groups: int = 8
    diffusion_step_embed_dim: int = 128
    single_blocks: bool = False
    spectral: bool = True

    def build(self, sizes: Sizes) -> Denoiser:
        factor = 2 ** len(self.down_dims)
        if sizes.chunk % factor:
            raise AmbientError(
                f"A U-Net with {len(self.down_dims)} widths needs a chunk_size that is a multiple of "
                f"{factor}; got {sizes.chunk}."
            )
        return Unet(self, sizes)


class _Skip(nn.Module):
    def forward(self, hidden: Tensor, _: Tensor) -> Tensor:
        return hidden


class Unet(SpectralDenoiser):
    def __init__(self, config: UnetConfig, sizes: Sizes) -> None:
        # Imported late: with diffusers installed, it would add seconds to every LeRobot command.
        from lerobot.policies import DiffusionConfig
        from lerobot.policies.diffusion.modeling_diffusion import DiffusionConditionalUnet1d

        super().__init__(sizes.chunk, sizes.action, config.spectral)
        stock = DiffusionConfig(
            output_features={ACTION: PolicyFeature(FeatureType.ACTION, (sizes.action,))},
            horizon=sizes.chunk,
            n_action_steps=1,
            device="cpu",
            **{
                name: value
                for name, value in vars(config).items()
                if name not in ("single_blocks", "spectral")
            },
        )
        self.unet = DiffusionConditionalUnet1d(stock, global_cond_dim=sizes.condition)
        if config.single_blocks:
            unet: Any = self.unet
            for level in (*unet.down_modules, unet.mid_modules, *unet.up_modules):
                level[1] = _Skip()

    def forward(self, noisy: Tensor, angle: Tensor, condition: Condition) -> Tensor:
        timestep = angle * (100 / (math.pi / 2))  # its embedding expects 100 steps
        return self.over_steps(lambda chunk: self.unet(chunk, timestep, condition.vector), noisy, angle)
