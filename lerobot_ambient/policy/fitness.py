"""Whether a checkpoint suits the robot and the rate at which it is about to run."""

import inspect
import math
from typing import TYPE_CHECKING, Any

from lerobot.datasets.utils import resolve_episode_indices
from lerobot.utils.constants import ACTION, OBS_IMAGES, OBS_STATE
from torch import Tensor

from ..columns import joint_name
from ..errors import refuse
from ..profile import Profile
from .configuration_ambient_diffusion import AmbientDiffusionConfig
from .encoders.task import task_problems

if TYPE_CHECKING:
    from lerobot.robots import Robot


def check_launch(config: AmbientDiffusionConfig, profile: Profile) -> bool:
    """Whether a rollout or a policy server is loading the policy. Stops one that it does not suit."""
    launch = _launch_config("RolloutConfig", "ServerConfig")
    if launch is None:
        return False
    is_server = hasattr(launch, "execution")
    flag, fps = ("execution.action_fps", launch.execution.action_fps) if is_server else ("fps", launch.fps)
    problems = []
    if not math.isclose(fps, config.rollout_fps or profile.fps, rel_tol=0.01):
        problems.append(
            f"The policy was trained at {profile.fps:g} fps, so at {fps:g} it would move "
            f"{fps / profile.fps:.2g} times as fast. Pass --{flag}={profile.fps:g}"
            + ("." if is_server else f", or --policy.rollout_fps={fps:g} if you mean that.")
        )
    if not is_server:
        from lerobot.robots import make_robot_from_config  # late: training has no use for it

        problems += task_problems(config.tasks, [launch.task]) if config.tasks else []
        # Building a robot opens no port. LeRobot checks a simulated one itself.
        if not hasattr(launch.robot, "env"):
            problems += robot_problems(
                config, profile, make_robot_from_config(launch.robot), launch.rename_map
            )
    refuse(problems)
    return True


def is_simulated() -> bool:
    """Whether `lerobot-eval` or `lerobot-train` is loading the policy: they drive no arm."""
    return _launch_config("EvalPipelineConfig", "TrainPipelineConfig") is not None


def trained_episodes(total: int) -> list[int] | None:
    """Those of a dataset's that `lerobot-train` was told to use; None for all."""
    launch = _launch_config("TrainPipelineConfig")
    return launch and resolve_episode_indices(launch.dataset.episodes, total, launch.dataset.exclude_episodes)


def _launch_config(*kinds: str) -> Any:
    """LeRobot tells a policy nothing of the run, and compares no rates; so read its callers' settings."""
    frame = inspect.currentframe()
    while frame:
        if type(found := frame.f_locals.get("cfg")).__name__ in kinds:
            return found
        frame = frame.f_back
    return None


def robot_problems(
    config: AmbientDiffusionConfig, profile: Profile, robot: "Robot", rename_map: dict[str, str]
) -> list[str]:
    """What shows without connecting: joints, units and cameras."""
    problems = []
    joints = [name for name in robot.action_features if name.endswith((".pos", ".vel"))]
    ours, count = config.action_feature_names, len(profile.coding.scale)
    if set(ours) != set(joints) if ours else count != len(joints):
        problems.append(
            f"The policy commands {', '.join(ours) if ours else f'{count} joints'}; "
            f"the robot has {', '.join(joints)}."
        )
    degrees = getattr(getattr(robot, "config", None), "use_degrees", None)
    if None not in (degrees, profile.in_degrees) and degrees != profile.in_degrees:
        problems.append(
            f"The training data is {'in degrees' if profile.in_degrees else 'in -100..100'}, "
            f"and the robot is not. Pass --robot.use_degrees={str(profile.in_degrees).lower()}."
        )
    cameras = [
        f"{OBS_IMAGES}.{name}" for name, kind in robot.observation_features.items() if isinstance(kind, tuple)
    ]
    if lacking := sorted(config.image_features.keys() - {rename_map.get(key, key) for key in cameras}):
        problems.append(
            f"The policy needs {', '.join(lacking)}; the robot has {', '.join(cameras) or 'no camera'}. "
            "Name them alike in --robot.cameras, or pair them with --rename_map."
        )
    return problems


def state_order(profile: Profile) -> list[int] | None:
    """A rollout lists the state's joints in the action's order. The places of training's, if it differs."""
    action, state = ([joint_name(name) for name in profile.names.get(key, [])] for key in (ACTION, OBS_STATE))
    return (
        [action.index(name) for name in state]
        if action != state and sorted(action) == sorted(state)
        else None
    )


def state_problems(profile: Profile, state: Tensor) -> list[str]:
    """Why a first state (B, S) is not one to start from."""
    limits, names = profile.limits, profile.names.get(OBS_STATE)
    readings = [
        f"{names[place] if names else f'dimension {place}'} reads {value:.4g}, against "
        f"{limits.state_low[place]:.4g} to {limits.state_high[place]:.4g}"
        for place, value in limits.strangers(state)
    ]
    text = (
        f"The first state is far outside the training range, so no command was sent: {'; '.join(readings)}. "
        "Check the robot's units and calibration, or move it to where the demonstrations begin."
    )
    return [text] if readings else []
