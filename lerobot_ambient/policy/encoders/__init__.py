"""Encoders: observation -> condition. Importing one registers it."""

from .base import Encoder, EncoderConfig
from .dp3 import Dp3Config
from .h3dp import H3dpConfig
from .rgb import RgbConfig
from .rgbd import RgbdConfig

__all__ = ["Dp3Config", "Encoder", "EncoderConfig", "H3dpConfig", "RgbConfig", "RgbdConfig"]
