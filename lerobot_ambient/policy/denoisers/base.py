"""What every denoiser provides."""

import abc
from dataclasses import dataclass

import draccus
from lerobot.configs import PolicyFeature
from torch import Tensor, nn

from ...profile import Profile
from ..encoders import EncoderConfig
from ..encoders.conditioner import BaseConditioner, Conditioner
from ..solver import solve, solver_angles


class Denoiser(nn.Module):
    """Maps `noisy` (N, H, A), `angle` (N,) and `condition` (N, C) to a velocity (N, H, A).

    The velocity is `cos(angle) * noise - sin(angle) * clean`, for a clean chunk of unit variance.
    """

    def use(self, profile: Profile, steps: int) -> None:
        """Get ready to sample in about `steps` steps."""
        self.angles = solver_angles(steps, profile.closed_bands)

    def sample(self, noise: Tensor, condition: Tensor, held: Tensor | None) -> Tensor:
        """A coded chunk from `noise` (B, H, A), steered to begin with the coded steps `held` (B, P, A)."""
        return solve(lambda noisy, angle: self(noisy, angle, condition), noise, self.angles, held)

    def error_weight(self, angle: Tensor) -> Tensor | float:
        """What multiplies the error of the velocity at each angle, before it is squared."""
        return 1.0


@dataclass
class DenoiserConfig(draccus.ChoiceRegistry, abc.ABC):
    """A choice for `--policy.denoiser.type`."""

    @classmethod
    def default_choice_name(cls) -> str:
        return "mlp"

    @abc.abstractmethod
    def build(self, chunk_size: int, action_dim: int, condition_dim: int) -> Denoiser: ...

    def build_conditioner(
        self,
        profile: Profile,
        encoder: EncoderConfig,
        cameras: dict[str, PolicyFeature],
        size: int,
        download: bool,
    ) -> BaseConditioner:
        """What encodes the observation for this denoiser."""
        return Conditioner(profile, encoder.build(cameras, download) if cameras else None, size)
