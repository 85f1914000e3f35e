"""Denoisers: (noisy chunk, level, condition) -> prediction. Importing one registers it."""

from .base import Denoiser, DenoiserConfig
from .mlp import MlpConfig
from .stock import StockConfig
from .unet import UnetConfig

__all__ = ["Denoiser", "DenoiserConfig", "MlpConfig", "StockConfig", "UnetConfig"]
