"""Denoisers: (noisy chunk, level, condition) -> prediction. Importing one registers it."""

from .base import DenoiserConfig
from .mlp import MlpConfig
from .unet import UnetConfig

__all__ = ["DenoiserConfig", "MlpConfig", "UnetConfig"]
