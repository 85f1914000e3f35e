"""gym-pusht with keypoints, plus the picture without which `lerobot-eval` cannot make its videos."""

from typing import Any

import gymnasium
import numpy as np
from gym_pusht.envs import PushTEnv

from ..drawing import PICTURES, Colour, blank, disc, polygon
from ..roughness import Roughness


def make() -> gymnasium.Env:
    env = PushTEnv(obs_type="environment_state_agent_pos")
    env.reset(seed=0)  # builds the block, whose corners give the goal's outline
    at_goal = env.get_goal_pose_body(env.goal_pose)
    corners = [
        at_goal.local_to_world(corner) for shape in env.block.shapes for corner in shape.get_vertices()
    ]
    background = blank()
    _draw_block(background, np.array(corners), (144, 238, 144))

    def with_picture(observation: dict[str, Any]) -> dict[str, Any]:
        # Drawn from the keypoints, at a small part of the cost of the simulator's own picture.
        picture = background.copy()
        _draw_block(picture, observation["environment_state"], (119, 136, 153))
        disc(picture, _seen(observation["agent_pos"]), 3, (65, 105, 225))
        return observation | {"pixels": picture}

    space = gymnasium.spaces.Dict({**env.observation_space, "pixels": PICTURES})
    return Roughness(gymnasium.wrappers.TransformObservation(env, with_picture, space))


def _seen(points: np.ndarray) -> np.ndarray:
    return points / (512, -512) + (0, 1)


def _draw_block(picture: np.ndarray, keypoints: np.ndarray, colour: Colour) -> None:
    for corners in _seen(keypoints.reshape(2, 4, 2)):
        polygon(picture, corners, colour)
