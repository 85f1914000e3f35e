"""What every encoder provides."""

import abc
from dataclasses import dataclass

import draccus
from lerobot.configs import PolicyFeature
from torch import nn


class Encoder(nn.Module):
    """Maps a batch to `(B, size)` features of its cameras. State is encoded beside it, by `Conditioner`."""

    size: int

    def pretrained_parameters(self) -> list[nn.Parameter]:
        """Those that learn at `optimizer_lr_backbone`."""
        return []


@dataclass
class EncoderConfig(draccus.ChoiceRegistry, abc.ABC):
    """A choice for `--policy.encoder.type`."""

    @classmethod
    def default_choice_name(cls) -> str:
        return "rgb"

    @property
    def longest_side(self) -> int | None:
        """To which this encoder reduces RGB frames, so that a mixture may serve them reduced."""
        return None

    @abc.abstractmethod
    def reads(self, feature: PolicyFeature) -> bool:
        """Whether this encoder can use a visual feature. The others are not inputs of the policy."""

    @abc.abstractmethod
    def build(self, cameras: dict[str, PolicyFeature], download: bool) -> Encoder:
        """Args:
        download: Whether to fetch pretrained weights; false where a checkpoint will replace them.
        """
