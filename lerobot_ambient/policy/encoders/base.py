"""What every encoder provides."""

import abc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import draccus
import torch
from lerobot.configs import PolicyFeature
from torch import Tensor, nn

Cameras = dict[str, PolicyFeature]
Frames = dict[str, Tensor]  # camera -> (N, channels, height, width)


class Encoder(nn.Module):
    """Maps a batch to `(B, size)` features of its cameras. State is encoded beside it, by `Conditioner`.

    One whose config has S - 1 `bounds` gives `(S, B, size)`: a set for each stage of the denoising.
    """

    size: int

    def pretrained_parameters(self) -> list[nn.Parameter]:
        """Those that learn at `optimizer_lr_backbone`."""
        return []

    def take_penalty(self) -> Tensor | float:
        """Its own term for the loss, from the last batch on which it trained."""
        return sum(part.take_penalty() for part in self.children() if isinstance(part, Encoder))

    def shown(self, batch: dict[str, Tensor], key: str, dropout: float) -> Tensor | None:
        """Which items (B,) show a camera that some source lacks; None for any other camera."""
        present = batch.get(f"{key}_padding_mask")
        if present is None or not self.training:
            return present
        # Otherwise a missing camera would give the source away.
        return present & (torch.rand(len(present), device=present.device) >= dropout)


@dataclass
class EncoderConfig(draccus.ChoiceRegistry, abc.ABC):
    """A choice for `--policy.encoder.type`."""

    @classmethod
    def default_choice_name(cls) -> str:
        return "rgb"

    @property
    def longest_side(self) -> int | None:
        """To which this encoder reduces frames, so that a mixture may serve them reduced."""
        return None

    @property
    def bounds(self) -> list[float]:
        """The falling sigmas at which it moves on to its next set of features."""
        return []

    @abc.abstractmethod
    def reads(self, channels: int) -> bool:
        """Whether it can use a camera: colour has 3, and depth 1. The others are not inputs of the policy."""

    def problems(self) -> list[str]:
        """What is wrong with these flags."""
        return []

    def adopt(self, cameras: Cameras, features: dict[str, Any], sample: Callable[[], Frames]) -> None:
        """Fill in what a new policy takes from the dataset's `features`, or from a `sample` of its frames."""

    @abc.abstractmethod
    def build(self, cameras: Cameras, download: bool) -> Encoder:
        """Args:
        download: Whether to fetch pretrained weights; false where a checkpoint will replace them.
        """
