"""LeRobot's own commands and robot classes, on emulated SO-100 and Koch servo buses."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from emulation import Rig
from emulation.arms import dataset_flags
from safetensors.torch import load_file, save_file
from support import DEVICE, LAST, NAMES, STATE, command, train_flags

from lerobot_ambient import Mixture, Recipe, mix
from lerobot_ambient.cli import main

RTC = ["--inference.type=rtc"]
MODES = {
    "sync": [],
    "async": [*RTC, "--inference.rtc.enabled=false"],
    "guided": RTC,
    "trained": [*RTC, "--inference.rtc.mode=trained"],
}
# A small backbone, since the loopback Hub has none; everything else is at its default.
EYES = {"policy__encoder__backbone": "test_resnet", "policy__encoder__pretrained": "false"}


class Bench(Rig):
    """A rig with a recording, and a policy trained on a mixture of it."""

    def __init__(self, arm, folder):
        super().__init__(arm, folder)
        self.folder, self.policy = folder, folder / "run" / LAST
        command("lerobot-record", *self.record_flags(folder / "careful", 3, 3), **self.environment)
        self.demonstrated = self.goals()
        sources = [{"root": str(folder / "careful"), "episodes": episodes} for episodes in ("0-1", "2")]
        mix(Recipe("me/mix", str(folder / "mix"), sources[:1], sources[1:]))
        command("lerobot-train", *train_flags(folder / "mix", output_dir=folder / "run", steps=150, **EYES))

    def roll_out(self, *flags, policy=None, seconds=3, succeeds=True, **keys):
        path = [] if "--inference.type=remote" in flags else [f"--policy.path={policy or self.policy}"]
        flags = [*self.rollout_flags(seconds), *path, *flags]
        return command("lerobot-rollout", *flags, succeeds=succeeds, **keys, **self.environment)

    def assert_bounded(self, least=30):
        """Against the demonstrations as they went over the bus, in ticks."""
        goals, low, high = self.goals(), self.demonstrated.min(0), self.demonstrated.max(0)
        margin, fastest = 0.05 * (high - low) + 2, np.abs(np.diff(self.demonstrated, axis=0)).max(0)
        assert len(goals) >= least and (goals >= low - margin).all() and (goals <= high + margin).all()
        assert (np.abs(np.diff(goals, axis=0, prepend=2048)) <= 1.5 * (fastest + 1) + 2).all()

    def scaled(self, factor, prefix=""):
        shutil.copytree(self.policy, "scaled")
        weights = load_file("scaled/model.safetensors")
        changed = {
            k: v * factor for k, v in weights.items() if k.startswith(prefix) and v.is_floating_point()
        }
        save_file(weights | changed, "scaled/model.safetensors")
        return "scaled"

    @contextmanager
    def serving(self, policy, mode):
        """Yields the flags of a remote rollout."""
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            endpoint = f"tcp/127.0.0.1:{probe.getsockname()[1]}"
        example = Path(__file__).parents[1] / "examples/so100_server.yaml"
        joints = {"shape": [6], "dtype": "float32", "names": NAMES, "semantics": "joints"}
        camera = {"shape": [48, 64, 3], "dtype": "uint8", "kind": "rgb", "semantics": "joints"}
        features = [joints | {"name": STATE}, camera | {"name": "observation.images.top"}]
        flags = {
            "config_path": example,
            "model.repo_or_path": policy,
            "model.device": DEVICE,
            "features": json.dumps(features),
            "execution.supported_modes": [mode],
            "zenoh.listen_endpoints": [endpoint],
        }
        program = [
            Path(sys.executable).parent / "lerobot-policy-server",
            *(f"--{k}={v}" for k, v in flags.items()),
        ]
        with subprocess.Popen(program, stderr=subprocess.PIPE, text=True) as server:
            try:
                assert any("Deployment warmed" in line or print(line) for line in server.stderr)
                remote = {
                    "type": "remote",
                    "endpoint": endpoint,
                    "deployment": "arm",
                    "semantics": "joints",
                    "mode": mode,
                }
                yield [f"--inference.{name}={value}" for name, value in remote.items()]
            finally:
                server.kill()


@pytest.fixture(
    scope="module",
    params=[pytest.param(arm, marks=pytest.mark.xdist_group(arm)) for arm in ("so100", "koch")],
)
def bench(request, tmp_path_factory):
    return Bench(request.param, tmp_path_factory.mktemp(request.param))


@pytest.mark.parametrize("mode", MODES)
def test_rolls_out_in_each_local_mode(bench, mode):
    bench.roll_out(*MODES[mode])
    bench.assert_bounded()
    assert np.ptp(bench.goals(), axis=0).max() > 100


@pytest.mark.parametrize("mode", ["chunk", "rtc_guided"])
def test_rolls_out_through_the_policy_server(bench, mode):
    with bench.serving(bench.policy, mode) as flags:
        bench.roll_out(*flags)
    bench.assert_bounded()
    assert np.ptp(bench.goals(), axis=0).max() > 100


def test_corrections_are_recorded_mixed_and_learnt_from(bench):
    keyboard, terminal = os.openpty()
    flags = [*bench.teleop, *RTC, "--strategy.type=dagger", "--strategy.record_autonomous=true"]

    def operate():
        # Let the policy drive, take over, hand back, and stop.
        for keys in (" \t", "\t ", "\x1b"):
            enough = len(bench.follower.commands) + 45
            while len(bench.follower.commands) < enough:
                time.sleep(0.02)
            for key in keys:
                os.write(keyboard, key.encode())
                time.sleep(0.5)

    bench.follower.commands.clear()
    threading.Thread(target=operate, daemon=True).start()
    bench.roll_out(
        *flags, *dataset_flags("me/rollout_fixes", Path("fixes").absolute()), seconds=60, stdin=terminal
    )

    old = f"--suboptimal=[{bench.folder / 'careful'}]"
    assert (
        main(
            [
                "mix",
                "--repo_id=me/mix",
                "--root=mix",
                "--target=[fixes]",
                old,
                f"--policy_path={bench.policy}",
            ]
        )
        == 0
    )
    mixture = Mixture.open("me/mix", "mix")
    assert mixture.summary()["kind"].tolist() == ["target", "failed", "rough"]
    assert mixture.episodes["source"].value_counts().sort_index().tolist() == [1, 2, 3]

    command("lerobot-train", *train_flags(policy__type=None, policy__path=bench.policy, steps=20))
    bench.roll_out(*RTC, policy=f"run/{LAST}")
    parent, child = (
        load_file(f"{path}/model.safetensors")["denoiser.head.weight"]
        for path in (bench.policy, f"run/{LAST}")
    )
    assert len(bench.goals()) >= 30 and 0.8 < torch.cosine_similarity(parent.ravel(), child.ravel(), 0) < 1


@pytest.mark.parametrize("mode", ["sync", "async", "guided"])
def test_output_weights_scaled_a_thousandfold_stay_within_bounds(bench, mode):
    bench.roll_out(*MODES[mode], policy=bench.scaled(1000, "denoiser.head"))
    bench.assert_bounded()
    assert np.abs(np.diff(bench.goals(), axis=0)).max() > np.abs(np.diff(bench.demonstrated, axis=0)).max()


# With every layer scaled, the numbers overflow.
@pytest.mark.parametrize(("mode", "factor"), [("sync", torch.nan), ("guided", torch.nan), ("guided", 1000)])
def test_weights_that_are_all_nan_or_all_scaled_do_not_move_the_arm(bench, mode, factor):
    assert "predicted NaN" in bench.roll_out(*MODES[mode], policy=bench.scaled(factor), succeeds=False)
    assert np.abs(bench.goals() - 2048).max(initial=0) <= 1


def test_another_rate_or_a_missing_camera_stops_before_the_robot_is_touched(bench):
    writes = bench.follower.writes
    output = bench.roll_out("--fps=10", "--robot.cameras={}", succeeds=False)
    assert "Pass --fps=30" in output and "needs observation.images.top" in output
    assert bench.follower.writes == writes


def test_a_far_first_state_stops_before_the_arm_moves(bench):
    flags = [*bench.rollout_flags(2), f"--policy.path={bench.policy}"]
    bench.follower.position[1] = 3800
    assert "shoulder_lift.pos reads" in command(
        "lerobot-rollout", *flags, succeeds=False, **bench.environment
    )
    assert not bench.follower.commands


def test_check_writes_nothing_and_prints_a_command_that_works(bench, capsys):
    flags, writes = ["check", f"--policy.path={bench.policy}", *bench.robot], bench.follower.writes
    bench.follower.position[1] = 3800
    assert main(flags) == 1 and "shoulder_lift.pos reads" in capsys.readouterr().err
    extra = bench.rollout_flags(3)
    assert main(flags) == 0 and bench.follower.writes == writes
    printed = capsys.readouterr().out
    assert "observation.images.top 64x48" in printed and "against a tick of 33 ms" in printed
    command(*shlex.split(printed.splitlines()[-1]), *extra, **bench.environment)
    bench.assert_bounded()


@pytest.mark.parametrize(
    "bench", [pytest.param("so100", marks=pytest.mark.xdist_group("so100"))], indirect=True
)
def test_a_policy_with_task_conditioning_runs_only_a_task_that_it_knows(bench, capsys):
    flags = {"policy__type": None, "policy__path": bench.policy, "policy__task_conditioning": "true"}
    command("lerobot-train", *train_flags(bench.folder / "mix", **flags))
    policy, writes = f"run/{LAST}", bench.follower.writes
    assert "not know the task 'Juggle'" in bench.roll_out("--task=Juggle", policy=policy, succeeds=False)
    assert bench.follower.writes == writes and main(["check", f"--policy.path={policy}", *bench.robot]) == 0
    task = shlex.split(capsys.readouterr().out.splitlines()[-1])[-1]
    with bench.serving(policy, "chunk") as remote:
        bench.roll_out(*remote, task)
    bench.assert_bounded()


def test_a_depth_policy_rolls_out_on_an_emulated_arm():
    rig = Rig("so100", Path.cwd(), depth=True)
    command("lerobot-record", *rig.record_flags(Path("careful").absolute(), 1, 3), **rig.environment)
    command("lerobot-train", *train_flags("careful", policy__encoder__type="dp3"))
    flags = [*rig.rollout_flags(2), f"--policy.path=run/{LAST}", "--inference.type=rtc"]
    command("lerobot-rollout", *flags, **rig.environment)
    assert len(rig.goals()) > 15 and np.ptp(rig.goals(), axis=0).max() > 0
    page = Path("run", LAST, "AMBIENT.md").read_text()
    assert re.search(r"cameras='\{top: \{type: intelrealsense[^}]*use_depth: true[^}]*\}\}'", page)
