"""A camera that shows a bar sweeping over a gradient."""

from dataclasses import dataclass

import numpy as np
from lerobot.cameras import Camera, CameraConfig


@CameraConfig.register_subclass("drawn")
@dataclass
class DrawnCameraConfig(CameraConfig):
    pass


class DrawnCamera(Camera):
    is_connected = False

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

    async_read = read_latest = read
