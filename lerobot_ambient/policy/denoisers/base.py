"""What every denoiser provides."""

import abc
from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import draccus
import torch
from lerobot.configs import FeatureType, PolicyFeature
from torch import Tensor, nn

from ...errors import too_small
from ...profile import Profile
from ..encoders import EncoderConfig
from ..encoders.conditioner import BaseConditioner, Conditioner
from ..encoders.history import History
from ..solver import solve, solver_angles


class Sizes(NamedTuple):
    """H, A and C, and the frames of history among which C is divided."""

    chunk: int
    action: int
    condition: int
    frames: int = 1


class Condition(NamedTuple):
    """The encoded observations (N, C), and each one's place (N,) among the policy's tasks.

    With S - 1 falling angles as `bounds`, the vectors are (S, N, C), and a denoiser is given `at(angle)`.
    """

    vector: Tensor
    task: Tensor
    bounds: Tensor | None = None

    def select(self, items: Tensor) -> "Condition":
        return Condition(self.vector.index_select(-2, items), self.task.index_select(0, items), self.bounds)

    def at(self, angle: Tensor) -> "Condition":
        """Each item's vector for the stage in which its angle (N,) lies."""
        if self.bounds is None:
            return self
        stage = (angle[:, None] <= self.bounds).sum(1)
        return Condition(self.vector[stage, torch.arange(len(stage), device=stage.device)], self.task)


class Denoiser(nn.Module):
    """Maps `noisy` (N, H, A), `angle` (N,) and a `Condition` to a velocity (N, H, A).

    The velocity is `cos(angle) * noise - sin(angle) * clean`, for a clean chunk of unit variance.
    """

    frozen = False  # whether what it shares among tasks must not train, and so the conditioner must not

    def use(self, profile: Profile, steps: int) -> None:
        """Get ready to sample in about `steps` steps."""
        self.angles = solver_angles(steps, profile.closed_bands)

    def sample(self, noise: Tensor, condition: Condition, held: Tensor | None) -> Tensor:
        """A coded chunk from `noise` (B, H, A), steered to begin with the coded steps `held` (B, P, A)."""
        # A step begins with each stage, or the first would carry its coarse view through the others.
        stages = [] if condition.bounds is None else condition.bounds.tolist()
        angles = sorted({*self.angles, *stages}, reverse=True)
        return solve(lambda noisy, angle: self(noisy, angle, condition.at(angle)), noise, angles, held)

    def penalised(self, noisy: Tensor, angle: Tensor, condition: Condition) -> tuple[Tensor, Tensor | float]:
        """The velocity, and a term of its own for the loss."""
        return self(noisy, angle, condition), 0.0

    def figures(self) -> dict[str, float]:
        """For the log."""
        return {}

    def error_weight(self, angle: Tensor) -> Tensor | float:
        """What multiplies the error of the velocity at each angle, before it is squared."""
        return 1.0

    def undecayed_parameters(self) -> list[nn.Parameter]:
        """Those that weight decay spares."""
        return []


def level_rates(size: int) -> Tensor:
    """The frequencies for an embedding of this size."""
    return torch.logspace(-1, 0.7, size // 2)


def embed_level(angle: Tensor, rates: Tensor) -> Tensor:
    """(N,) -> (N, size): sinusoids of the level's logarithm, since low levels differ the most."""
    phase = (angle[:, None] + 0.01).log() * rates
    return torch.cat([phase.sin(), phase.cos()], 1)


@dataclass
class DenoiserConfig(draccus.ChoiceRegistry, abc.ABC):
    """A choice for `--policy.denoiser.type`."""

    # AdamW's, unless the policy's flags say otherwise.
    lr: ClassVar[float] = 1e-3
    betas: ClassVar[tuple[float, float]] = (0.9, 0.99)
    routes_tasks: ClassVar[bool] = False  # whether it reads `Condition.task`, in place of a learnt vector

    @classmethod
    def default_choice_name(cls) -> str:
        return "mlp"

    @abc.abstractmethod
    def build(self, sizes: Sizes) -> Denoiser: ...

    def problems(self) -> list[str]:
        """What is wrong with these flags."""
        return []

    def too_small(self, **least: int) -> list[str]:
        return too_small(self, "denoiser.", **least)

    def inheriting(self, parent: "DenoiserConfig") -> "DenoiserConfig":
        """What these flags become, in a policy that is fine-tuned from one with the `parent` denoiser."""
        return parent

    def adopt(self, tasks: list[str], parent: Profile | None) -> None:
        """Take note of the training data's task texts, and of the checkpoint's profile if there is one."""

    def profile_for(self, tasks: Collection[str]) -> Profile | None:
        """An earlier profile, with which these tasks must still act."""
        return None

    def build_conditioner(
        self,
        profile: Profile,
        encoder: EncoderConfig,
        inputs: dict[str, PolicyFeature],
        size: int,
        frames: int,
        download: bool,
    ) -> BaseConditioner:
        """What encodes the observation for this denoiser."""
        cameras = {key: feature for key, feature in inputs.items() if feature.type is FeatureType.VISUAL}
        each = Conditioner(profile, encoder.build(cameras, download) if cameras else None, size)
        return History(each, inputs, frames) if frames > 1 else each
