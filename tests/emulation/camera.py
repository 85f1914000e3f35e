"""A camera that shows a bar sweeping over a gradient; in depth, a box sliding over a table."""

from dataclasses import dataclass

import numpy as np
from lerobot.cameras import Camera, CameraConfig


@CameraConfig.register_subclass("drawn")
@dataclass
class DrawnCameraConfig(CameraConfig):
    use_depth: bool = False


class DrawnCamera(Camera):
    is_connected = False

    def __init__(self, config):
        super().__init__(config)
        self.use_depth = config.use_depth

    @staticmethod
    def find_cameras():
        return []

    def connect(self, warmup=True):
        self.is_connected, self.count = True, 0
        self.background = np.tile(
            np.linspace(0, 200, self.height, dtype=np.uint8)[:, None, None], (1, self.width, 3)
        )

    def disconnect(self):
        self.is_connected = False

    def read(self, *args, **kwargs):
        self.count += 1
        frame = self.background.copy()
        frame[:, self.count % self.width :][:, :4] = 255
        return frame

    def read_latest_depth(self, max_age_ms=500):
        """As a RealSense gives it: uint16 millimetres (height, width, 1), with holes at 0."""
        depth = np.tile(1000 / np.linspace(1.2, 2.4, self.height)[:, None, None], (1, self.width, 1))
        left = self.count % 60 * self.width // 90
        depth[self.height // 3 : 2 * self.height // 3, left : left + self.width // 4] -= 100
        depth[:, -1 - self.width // 20 :] = 0
        return depth.astype(np.uint16)

    async_read = read_latest = read
