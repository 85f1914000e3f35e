"""Through LeRobot's real commands."""

import json
import re
import shutil
import site
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from lerobot.configs.train import TrainPipelineConfig
from lerobot.datasets import make_train_eval_datasets
from lerobot.policies import make_pre_post_processors
from safetensors.torch import load_file
from support import LAST, add_camera, batch_of, command, dataset, mixed, motions, opened, rough, train_flags

from lerobot_ambient import AmbientDiffusionPolicy
from lerobot_ambient.comparison.scores import read_evaluation

CHECKOUT = Path(__file__).parents[1]


@pytest.fixture
def mixture():
    return mixed(dataset("a", motions(5)), rough(dataset("b", motions(20, 1))))


def logged(output, name):
    return [float(value) for value in re.findall(rf"\b{name}[:=]([\d.]+)", output)]


def test_resume_ends_bit_identical(mixture):
    # On a GPU, some sums have no fixed order.
    flags = train_flags(steps=12, save_freq=6, num_workers=1, batch_size=16, policy__device="cpu")
    output = command("lerobot-train", *flags)
    for name in ("loss_target", "loss_suboptimal", "share_target", "share_suboptimal", "dropped_levels"):
        assert len(logged(output, name)) == 6
    whole = load_file(f"run/{LAST}/model.safetensors")
    shutil.rmtree("run/checkpoints/000012")
    command(
        "lerobot-train",
        "--resume=true",
        "--config_path=run/checkpoints/000006/pretrained_model/train_config.json",
    )
    resumed, halfway = (
        load_file(f"run/checkpoints/{step:06d}/pretrained_model/model.safetensors") for step in (12, 6)
    )
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)
    assert not any(torch.equal(whole[name], halfway[name]) for name in whole)


def test_torchrun_with_two_processes(mixture):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = [
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
        "-m",
        "lerobot.scripts.lerobot_train",
    ]
    flags = train_flags(dataset__eval_split=0.2, eval_steps=4, policy__device="cpu")
    output = command("torchrun", *launch, *flags, CUDA_VISIBLE_DEVICES="")  # two ranks cannot share a GPU
    assert "8 x 2 dp workers" in output and 0 < logged(output, "eval_loss")[0] < 10
    assert AmbientDiffusionPolicy.from_pretrained(f"run/{LAST}").denoiser.head.weight.any()


def test_dataset_episodes_trains_on_those_alone(mixture):
    targets = mixture.episodes.index[mixture.episodes["is_target"]].tolist()[1:3]
    output = command("lerobot-train", *train_flags(dataset__episodes=targets))
    assert "dataset.num_episodes=2" in output and logged(output, "share_target") == [1, 1]


def test_eval_split_leaks_nothing_and_keeps_target_episodes_on_both_sides(mixture):
    output = command("lerobot-train", *train_flags(dataset__eval_split=0.1, eval_steps=4))
    assert "22 train, 3 eval" in output and 0 < logged(output, "eval_loss")[0] < 10
    sides = []
    for data in make_train_eval_datasets(TrainPipelineConfig.from_pretrained(f"run/{LAST}")):
        items = data.__getitems__(range(len(data)))
        assert {bool(item["observation.is_target"]) for item in items} == {True, False}
        sides.append({tuple(action) for item in items for action in item["action"].tolist()})
    assert not sides[0] & sides[1]


def test_batch_too_small_for_the_share_is_refused():
    mixed(dataset("a"), rough(dataset("b", motions(4, 1))), target_share=0.1)
    assert "--batch_size=22" in command("lerobot-train", *train_flags(), succeeds=False)


def test_act_trains_on_a_mixture():
    mixed(add_camera(dataset("a"), "top"), rough(add_camera(dataset("b", motions(4, 1)), "top", (48, 64))))
    small = {
        "policy__dim_model": 32,
        "policy__dim_feedforward": 32,
        "policy__pretrained_backbone_weights": "null",
    }
    output = command("lerobot-train", *train_flags(policy__type="act", **small))
    assert len(losses := logged(output, "l1_loss")) == 2 and 0 < max(losses) < 5


def test_real_video_trains_saves_reloads_and_predicts(real):
    root = real("so101_old_calibration")
    command("lerobot-train", *train_flags(root, steps=2, batch_size=2, policy__encoder__pretrained="false"))
    policy = AmbientDiffusionPolicy.from_pretrained(f"run/{LAST}")
    before, after = make_pre_post_processors(policy.config, f"run/{LAST}")
    batch = batch_of(opened(root), 1)
    assert policy.predict_action_chunk(before(batch)).shape == (1, 48, 6)
    assert (after(policy.select_action(before(batch))) - batch["observation.state"]).abs().max() < 30


def test_unet_with_the_ambient_loss_is_evaluated_on_pusht():
    def pushes(name, seed):
        keypoints = {"observation.environment_state": 250 + np.concatenate(motions(4, seed, joints=16))}
        return dataset(name, [250 + a for a in motions(4, seed, joints=2)], names=["x", "y"], extra=keypoints)

    mixed(pushes("a", 0), rough(pushes("b", 1)))
    command("lerobot-train", *train_flags(policy__denoiser__type="unet", policy__loss="ambient"))
    flags = [
        "--env.type=ambient_pusht_keypoints",
        "--env.episode_length=12",
        "--eval.n_episodes=2",
        "--output_dir=eval",
    ]
    command("lerobot-eval", f"--policy.path=run/{LAST}", *flags)
    assert json.loads(Path(f"run/{LAST}/config.json").read_text())["denoiser"]["type"] == "unet"
    result = read_evaluation(Path("eval"))
    assert len(result) == 2 and result["roughness"].min() > 0 and len(list(Path("eval").rglob("*.mp4"))) == 2


def test_demo_ends_with_a_table_and_a_picture():
    output = command(
        "lerobot-ambient", "demo", "--output_dir=out", "--smooth=3", "--jagged=8", "--steps=3", "--episodes=2"
    )
    assert len(re.findall(r"^(target only|co-trained|ambient) +[\d.]+% \(", output, re.MULTILINE)) == 3
    assert Path("out/rollouts.png").read_bytes().startswith(b"\x89PNG")
    assert Path("out/rollouts.gif").read_bytes().startswith(b"GIF")


@pytest.mark.parametrize("via", ["wheel", "git"])
def test_installed_outside_the_checkout(via, tmp_path):
    def run(*args):
        return subprocess.run(list(map(str, args)), check=True, stdout=subprocess.PIPE, text=True).stdout

    shutil.copytree(
        CHECKOUT / "lerobot_ambient", "copy/lerobot_ambient", ignore=shutil.ignore_patterns("__pycache__")
    )
    for file in ("pyproject.toml", "README.md", "LICENSE", "lerobot_policy_ambient.py"):
        shutil.copy(CHECKOUT / file, "copy")
    if via == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "copy")
        what = next(Path("copy/dist").glob("lerobot_policy_ambient-*.whl"))
    else:
        for args in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "x"],
        ):
            run("git", "-C", "copy", *args)
        what = f"git+{(tmp_path / 'copy').as_uri()}"

    # A new environment that borrows this one's dependencies, but not its editable install.
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    python, packages = "env/bin/python", next(Path("env/lib").glob("*/site-packages"))
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    run(
        python,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--ignore-installed",
        what,
    )
    shutil.rmtree("copy")
    assert "Name: lerobot_policy_ambient\n" in next(packages.glob("*.dist-info/METADATA")).read_text()
    assert run(
        python, "-c", "import importlib.util as u; print(u.find_spec('lerobot_ambient').origin)"
    ).startswith(str(tmp_path))
    run(python, "-m", "lerobot.scripts.lerobot_train", *train_flags(dataset("a")))
    assert json.loads(Path(f"run/{LAST}/config.json").read_text())["type"] == "ambient_diffusion"


def test_mixing_and_reporting_import_no_policy():
    imports = "import sys, lerobot_ambient.cli.mix, lerobot_ambient.cli.report"
    assert "'lerobot.policies'" not in command("python", "-c", f"{imports}; print(sys.modules.keys())")
