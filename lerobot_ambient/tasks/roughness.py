"""How jerky an episode's commands are."""

from collections import deque
from typing import Any, SupportsFloat

import gymnasium
import numpy as np


class Roughness(gymnasium.Wrapper):
    """Reports the mean squared second difference of the actions so far, in `info["metrics"]`."""

    def __init__(self, env: gymnasium.Env, scale: float = 1.0) -> None:
        super().__init__(env)
        self.scale = scale

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        self.recent: deque[np.ndarray] = deque(maxlen=3)
        self.total, self.count = 0.0, 0
        return super().reset(**kwargs)

    def step(self, action: np.ndarray) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = super().step(action)
        self.recent.append(self.scale * np.array(action, float))
        if len(self.recent) == 3:
            self.total += float(((self.recent[0] - 2 * self.recent[1] + self.recent[2]) ** 2).sum())
            self.count += 1
        metrics = info.get("metrics", {}) | {"roughness": self.total / max(self.count, 1)}
        return observation, reward, terminated, truncated, info | {"metrics": metrics}
