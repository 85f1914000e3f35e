"""Denoisers: (noisy chunk, level, condition) -> prediction. Importing one registers it."""

from .base import Condition, Denoiser, DenoiserConfig, Sizes
from .mlp import MlpConfig
from .sparse import SparseConfig
from .stock import StockConfig
from .transformer import TransformerConfig
from .unet import UnetConfig

__all__ = [
    "Condition",
    "Denoiser",
    "DenoiserConfig",
    "MlpConfig",
    "Sizes",
    "SparseConfig",
    "StockConfig",
    "TransformerConfig",
    "UnetConfig",
]
