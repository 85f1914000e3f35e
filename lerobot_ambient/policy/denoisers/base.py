"""What every denoiser provides."""

import abc
from dataclasses import dataclass

import draccus
from torch import nn


@dataclass
class DenoiserConfig(draccus.ChoiceRegistry, abc.ABC):
    """A choice for `--policy.denoiser.type`."""

    @classmethod
    def default_choice_name(cls) -> str:
        return "mlp"

    @abc.abstractmethod
    def build(self, chunk_size: int, action_dim: int, condition_dim: int) -> nn.Module:
        """A network from `noisy` (N, H, A), `angle` (N,) and `condition` (N, C) to a velocity (N, H, A).

        The velocity is `cos(angle) * noise - sin(angle) * clean`, for a clean chunk of unit variance.
        """
