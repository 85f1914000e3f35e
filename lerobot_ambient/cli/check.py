"""`lerobot-ambient check`."""

import shlex
from dataclasses import dataclass, field

import draccus
from lerobot.configs import parser
from lerobot.robots import RobotConfig, make_robot_from_config
from lerobot.scripts import lerobot_rollout  # noqa: F401  It registers LeRobot's robots and cameras.
from lerobot.utils.import_utils import register_third_party_plugins

from ..errors import AmbientError
from ..policy.checkpoints import load_policy
from ..policy.trial import try_on_robot


@dataclass
class CheckConfig:
    """Try --policy.path=<checkpoint> against a robot without moving it, and print the rollout command."""

    robot: RobotConfig | None = None
    device: str | None = None  # By default the checkpoint's, if this machine has it.
    rename_map: dict[str, str] = field(default_factory=dict)  # The robot's camera key -> the policy's.


def run(args: list[str]) -> None:
    register_third_party_plugins()
    path, flags = parser.get_path_arg("policy", args), parser.filter_path_args("policy", args)
    config = draccus.parse(CheckConfig, args=flags, prog="lerobot-ambient check")
    if not path or config.robot is None:
        raise AmbientError("It needs --policy.path, and the --robot flags that lerobot-rollout takes.")
    findings, advice = try_on_robot(
        load_policy(path, config.device), make_robot_from_config(config.robot), config.rename_map
    )
    for name, text in findings.items():
        print(f"{name:<9}{text}")
    print(f"\n{shlex.join(['lerobot-rollout', *args, *advice])}")
