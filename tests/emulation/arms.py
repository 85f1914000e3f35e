"""A follower and a leader on emulated buses, and the flags with which LeRobot's commands find them."""

import itertools
import json
from pathlib import Path

import numpy as np

from lerobot_ambient.columns import ARM_JOINTS

from .bus import Bus

MODELS = {
    "so100": (["sts3215"] * 6, ["sts3215"] * 6),
    "koch": (["xl430-w250"] * 2 + ["xl330-m288"] * 4, ["xl330-m077"] * 6),
}
AMPLITUDE = 400  # ticks
RATES = np.array([2, 3, 2, 4, 3, 2]) * np.pi / 120  # radians a frame; all come round in 240 frames


class Rig:
    """The leader's hand moves each joint on a sine, a step for each reading, however busy the machine is."""

    def __init__(self, arm, folder, cameras=("top",), size=(48, 64), depth=False):
        self.follower, self.leader = map(Bus, MODELS[arm])
        frames = itertools.count()
        self.leader.hand = lambda: AMPLITUDE * RATES * np.cos(RATES * next(frames))
        ranges = {"drive_mode": 0, "homing_offset": 0, "range_min": 0, "range_max": 4095}
        (Path(folder) / "arm.json").write_text(
            json.dumps({name: {"id": n, **ranges} for n, name in enumerate((*ARM_JOINTS, "gripper"), 1)})
        )
        view = {"type": "drawn", "height": size[0], "width": size[1], "fps": 30, "use_depth": depth}
        views = dict.fromkeys(cameras, view)

        def flags(role, kind, bus):
            values = {"type": f"{arm}_{kind}", "port": bus.port, "id": "arm", "calibration_dir": folder}
            return [f"--{role}.{name}={value}" for name, value in values.items()]

        self.robot = [*flags("robot", "follower", self.follower), f"--robot.cameras={json.dumps(views)}"]
        self.teleop = flags("teleop", "leader", self.leader)
        self.common = [*self.robot, "--robot.discover_packages_path=emulation", "--play_sounds=false"]
        self.environment = {"PYTHONPATH": str(Path(__file__).parents[1])}

    def record_flags(self, root, episodes, seconds):
        return [
            *self.common,
            *self.teleop,
            *dataset_flags("me/careful", root),
            f"--dataset.num_episodes={episodes}",
            f"--dataset.episode_time_s={seconds}",
            "--dataset.reset_time_s=0",
        ]

    def rollout_flags(self, seconds):
        """LeRobot's own move back at the end is left out, so that every command is the policy's."""
        self.follower.position = np.full(6, 2048.0)
        self.follower.commands.clear()
        return [*self.common, f"--duration={seconds}", "--return_to_initial_position=false"]

    def goals(self):
        return np.array([goal for goal, _ in self.follower.commands]).reshape(-1, 6)


def dataset_flags(repo_id, root):
    values = {
        "repo_id": repo_id,
        "root": root,
        "single_task": "Wave.",
        "push_to_hub": "false",
        "rgb_encoder.vcodec": "h264",
        "encoder_threads": 1,
    }
    return [f"--dataset.{name}={value}" for name, value in values.items()]
