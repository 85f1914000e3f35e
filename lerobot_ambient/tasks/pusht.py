"""gym-pusht with keypoints, plus the picture without which `lerobot-eval` cannot make its videos."""

from typing import Any

import cv2
import gymnasium
import numpy as np
from gym_pusht.envs import PushTEnv

from .roughness import Roughness

_SIDE = 96
_SHRINK = _SIDE / 512


def make() -> gymnasium.Env:
    env = PushTEnv(obs_type="environment_state_agent_pos")
    env.reset(seed=0)  # builds the block, whose corners give the goal's outline
    at_goal = env.get_goal_pose_body(env.goal_pose)
    corners = [
        at_goal.local_to_world(corner) for shape in env.block.shapes for corner in shape.get_vertices()
    ]
    background = np.full((_SIDE, _SIDE, 3), 255, np.uint8)
    _draw_block(background, np.array(corners) * _SHRINK, (144, 238, 144))

    def with_picture(observation: dict[str, Any]) -> dict[str, Any]:
        # Drawn from the keypoints, at a small part of the cost of the simulator's own picture.
        picture = background.copy()
        _draw_block(picture, observation["environment_state"] * _SHRINK, (119, 136, 153))
        cv2.circle(
            picture, np.rint(observation["agent_pos"] * _SHRINK).astype(int).tolist(), 3, (65, 105, 225), -1
        )
        return observation | {"pixels": picture}

    pixels = gymnasium.spaces.Box(0, 255, background.shape, np.uint8)
    space = gymnasium.spaces.Dict({**env.observation_space, "pixels": pixels})
    return Roughness(gymnasium.wrappers.TransformObservation(env, with_picture, space))


def _draw_block(picture: np.ndarray, keypoints: np.ndarray, colour: tuple[int, int, int]) -> None:
    for corners in np.rint(keypoints).astype(np.int32).reshape(2, 4, 2):
        cv2.fillConvexPoly(picture, corners, colour)
