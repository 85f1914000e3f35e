"""Encoders: observation -> condition. Importing one registers it."""

from .base import Encoder, EncoderConfig
from .rgb import RgbConfig

__all__ = ["Encoder", "EncoderConfig", "RgbConfig"]
