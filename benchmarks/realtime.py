"""Real-time chunking on an emulated SO-100 with two 480x640 cameras at 30 fps, with the default policy."""

import argparse
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

import numpy as np
from lerobot.configs import parser as lerobot_parser
from lerobot.rollout import RolloutConfig, build_rollout_context, create_strategy
from lerobot.scripts import lerobot_rollout  # noqa: F401  It registers LeRobot's robots.

import lerobot_ambient  # noqa: F401

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from emulation import Rig


@lerobot_parser.wrap()
def watched_rollout(cfg: RolloutConfig) -> None:
    """What `lerobot-rollout` does, noting the length of the action queue at each command."""
    context, strategy, rows = build_rollout_context(cfg, threading.Event()), create_strategy(cfg.strategy), []
    engine, robot = context.policy.inference, context.hardware.robot_wrapper
    send = robot.send_action

    def noting(action: dict[str, float]) -> Any:
        rows.append([engine.action_queue.qsize(), *action.values()])
        return send(action)

    robot.send_action = noting
    strategy.setup(context)
    strategy.run(context)
    strategy.teardown(context)
    queue, commands = np.array(rows)[:, 0], np.array(rows)[:, 1:]
    steps, border = np.linalg.norm(np.diff(commands, axis=0), axis=1), np.diff(queue) > 0
    print(
        f"{len(rows)} commands in {cfg.duration:g} s, from {border.sum() + 1} chunks; failed: {engine.failed}"
    )
    print(f"shortest queue: {queue.min():.0f} actions")
    print(f"mean step: {steps[border].mean():.2f} at borders, {steps[~border].mean():.2f} inside chunks")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--output_dir", type=Path, default=Path("outputs/realtime"), help="reused if it is there"
    )
    parser.add_argument("--steps", type=int, default=300, help="of training")
    parser.add_argument("--seconds", type=int, default=60)
    args = parser.parse_args()
    out = args.output_dir.absolute()
    out.mkdir(parents=True, exist_ok=True)
    rig, policy = (
        Rig("so100", out, ("front", "wrist"), (480, 640)),
        out / "train/checkpoints/last/pretrained_model",
    )

    def run(program: str, *flags: object) -> None:
        command = [Path(sys.executable).parent / program, *map(str, flags)]
        subprocess.run(command, check=True, env=os.environ | rig.environment, stdin=subprocess.DEVNULL)

    if not (out / "data").exists():
        run("lerobot-record", *rig.record_flags(out / "data", episodes=2, seconds=12))
    if not policy.exists():
        flags = "--policy.type=ambient_diffusion --policy.push_to_hub=false --trackio.enable=false"
        data = ["--num_workers=0", "--dataset.repo_id=me/careful", f"--dataset.root={out / 'data'}"]
        run("lerobot-train", *flags.split(), *data, f"--steps={args.steps}", f"--output_dir={out / 'train'}")
    # In a process of its own, so that the emulated bus does not share the control loop's interpreter.
    run(
        "python",
        __file__,
        *rig.rollout_flags(args.seconds),
        f"--policy.path={policy}",
        "--inference.type=rtc",
    )


if __name__ == "__main__":
    watched_rollout() if "--inference.type=rtc" in sys.argv else main()
