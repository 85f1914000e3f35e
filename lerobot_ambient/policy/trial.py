"""Trying a policy against a robot without moving it: nothing is written to the servos."""

import math
import time
from contextlib import ExitStack
from typing import Any

import torch
from lerobot.policies import make_pre_post_processors
from lerobot.policies.utils import prepare_observation_for_inference
from lerobot.robots import Robot
from lerobot.utils.constants import OBS_STR
from lerobot.utils.feature_utils import build_dataset_frame, hw_to_dataset_features

from ..errors import AmbientError, refuse
from .fitness import robot_problems, state_order
from .modeling_ambient_diffusion import AmbientDiffusionPolicy

_TRIALS = 8
_HEADROOM = 1.5  # a control loop and its cameras share the processor with the policy
_HORIZON = 10  # LeRobot's default for real-time chunking


def try_on_robot(
    policy: AmbientDiffusionPolicy, robot: Robot, rename_map: dict[str, str]
) -> tuple[dict[str, str], list[str]]:
    """What was found, and the flags to roll out with. Stops at whatever would spoil a rollout."""
    config, profile = policy.config, policy.profile
    refuse(robot_problems(config, profile, robot, rename_map))
    readings = _observe(robot)
    # As a rollout does: the joints in the checkpoint's order, then the rest.
    offered = {name: robot.observation_features[name] for name in config.action_feature_names or ()}
    frame = build_dataset_frame(
        hw_to_dataset_features(offered | robot.observation_features, OBS_STR), readings, OBS_STR
    )
    overrides = {
        "device_processor": {"device": config.device},
        "rename_observations_processor": {"rename_map": rename_map},
    }
    before, after = make_pre_post_processors(config, config.pretrained_path, preprocessor_overrides=overrides)
    policy.state_order = state_order(profile)

    seconds, device, task = [], torch.device(config.device or "cpu"), next(iter(config.tasks), None)
    for _ in range(_TRIALS):
        start = time.perf_counter()
        batch = before(prepare_observation_for_inference(dict(frame), device, task))
        after(policy.predict_action_chunk(batch))  # the first also checks the state
        seconds.append(time.perf_counter() - start)
    latency, size = max(seconds[2:]), profile.coding.chunk_size  # the first calls warm up
    ticks = math.ceil(_HEADROOM * latency * profile.fps)
    timing = (
        f"{1000 * latency:.0f} ms a chunk on {config.device}, against a tick of {1000 / profile.fps:.0f} ms"
    )
    if 2 * ticks >= size:
        raise AmbientError(
            f"The policy takes {timing}: its {size} actions would run out. "
            "Use a faster --device, or serve it from another machine with lerobot-policy-server."
        )
    advice = [f"--fps={profile.fps:g}", "--inference.type=rtc"]
    if (horizon := min(max(_HORIZON, ticks), size)) != _HORIZON:
        advice.append(f"--inference.rtc.execution_horizon={horizon}")
    if task:
        advice.append(f"--task={task}")
    views = [f"{key} {frame[key].shape[1]}x{frame[key].shape[0]}" for key in frame if frame[key].ndim == 3]
    findings = {
        "joints": ", ".join(
            config.action_feature_names or ["unnamed in the checkpoint, so matched by place"]
        ),
        "units": "the arm's pose is near the training range",
        "cameras": ", ".join(views) or "none",
        "latency": timing,
    }
    return findings, advice


def _observe(robot: Any) -> dict[str, Any]:
    """`robot.connect()` would switch the torque off and on, so its bus and cameras are opened one by one."""
    if not hasattr(robot, "bus"):
        raise AmbientError(
            f"Only an arm on one servo bus can be read without moving it, and {robot.name} is not."
        )
    with ExitStack() as opened:
        robot.bus.connect()
        opened.callback(robot.bus.disconnect, disable_torque=False)
        if not robot.is_calibrated:
            raise AmbientError(
                f"The servos do not hold the calibration of --robot.id={robot.id}. "
                "Check it, or run lerobot-calibrate."
            )
        for camera in robot.cameras.values():
            opened.enter_context(camera)
        return robot.get_observation()
