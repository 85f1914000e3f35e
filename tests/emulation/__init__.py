"""Emulated arms and cameras for LeRobot's real robot classes. Importing this registers the camera."""

from .arms import Rig
from .camera import DrawnCameraConfig

__all__ = ["DrawnCameraConfig", "Rig"]
