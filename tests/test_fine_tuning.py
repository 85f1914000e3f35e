"""Fine-tuning, from our checkpoints and from stock ones, and publishing the result."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from lerobot.configs import PreTrainedConfig
from lerobot.datasets import LeRobotDataset, resolve_delta_timestamps
from lerobot.policies import DiffusionConfig, make_policy, make_pre_post_processors
from safetensors.torch import load, load_file, save_file
from support import (
    LAST,
    NAMES,
    SMALL,
    STATE,
    add_camera,
    batch_of,
    command,
    dataset,
    fit,
    mixed,
    motions,
    new_policy,
    opened,
    rough,
    train_flags,
)

from lerobot_ambient import AmbientDiffusionConfig, AmbientError
from lerobot_ambient.policy.checkpoints import load_policy

ENVIRONMENT = "observation.environment_state"


def child_of(path, root="mix"):
    """As `lerobot-train --policy.type=ambient_diffusion --policy.pretrained_path=path` builds it."""
    config = AmbientDiffusionConfig(device="cpu", pretrained_path=Path(path))
    meta = opened(root).meta
    data = LeRobotDataset("me/mix", meta.root, delta_timestamps=resolve_delta_timestamps(config, meta))
    return make_policy(config, ds_meta=meta), data


def stock_parent(root, **settings):
    small = {"horizon": 16, "n_action_steps": 8, "down_dims": (16, 32), "pretrained_backbone_weights": None}
    meta, config = opened(root).meta, DiffusionConfig(device="cpu", **small | settings)
    policy = make_policy(config, ds_meta=meta).eval()
    picture = {"mean": np.full((3, 1, 1), 0.4), "std": np.full((3, 1, 1), 0.2)}
    processors = make_pre_post_processors(
        config, dataset_stats=meta.stats | dict.fromkeys(meta.camera_keys, picture)
    )
    for part in (policy, *processors):
        part.save_pretrained("stock")
    return policy, *processors


def with_environment(name, actions):
    return dataset(name, actions, extra={ENVIRONMENT: np.concatenate(actions)[:, :3] / 7})


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {
            "noise_scheduler_type": "DDIM",
            "num_inference_steps": 5,
            "prediction_type": "sample",
            "n_obs_steps": 1,
        },
    ],
)
def test_before_its_first_update_a_child_of_a_stock_policy_is_its_parent(settings):
    parent, before, after = stock_parent(
        add_camera(with_environment("a", motions(4)), "top", (64, 64)), **settings
    )
    newer = add_camera(with_environment("b", [1.4 * a + 9 for a in motions(4, 1)]), "top", (64, 64))
    mixed(newer, rough("a"), policy_path="stock")
    child, data = child_of("stock")
    ours = make_pre_post_processors(child.config, "stock")
    source, noise = opened("a"), torch.randn(1, 16, 6)
    # Three chunks would fade into each other; the first is compared, and then one that has a history.
    for frame in range(9):
        seen = {key: source[frame][key][None] for key in parent.config.input_features}
        if frame == 8:
            child.drop_queued_actions()
        torch.manual_seed(frame)
        expected = after(parent.select_action(before(dict(seen)), noise=noise))
        torch.manual_seed(frame)
        assert torch.allclose(ours[1](child.select_action(ours[0](dict(seen)), noise)), expected, atol=0.02)
    assert child.train()(batch_of(data, 8))[0] < 3


def test_a_stock_parent_learns_beyond_its_range_and_then_runs_on_one_frame():
    stock_parent(
        with_environment("a", [0.4 * a for a in motions(4)]),
        noise_scheduler_type="DDIM",
        num_inference_steps=10,
        optimizer_lr=3e-3,
    )
    mixed(with_environment("b", [0.1 * a + 35 for a in motions(4, 1)]), policy_path="stock")
    child, data = child_of("stock")
    batch = batch_of(data, 32)
    chunk = fit(child, data, 250, size=32).predict_action_chunk(
        {key: batch[key][:, -1] for key in (STATE, ENVIRONMENT)}
    )
    assert 25 < chunk.median() < 40 and max(child.profile.limits.step) < 2


def test_a_stock_parent_on_the_hub_through_lerobot_train(hub):
    stock_parent(with_environment("a", motions(4)), num_inference_steps=4)
    hub.publish("friend/stock", Path("stock"))
    mixed(with_environment("b", motions(4, 1)), rough("a"), policy_path="friend/stock")
    command("lerobot-train", *train_flags(policy__pretrained_path="friend/stock", save_freq=2))
    command("lerobot-train", "--resume=true", f"--config_path=run/{LAST}/train_config.json", "--steps=6")
    child = load_policy(f"run/{LAST}", "cpu")
    name = "unet.final_conv.1.weight"
    change = (
        child.state_dict()[f"denoiser.{name}"] - load_file("stock/model.safetensors")[f"diffusion.{name}"]
    )
    assert 0 < change.abs().max() < 1e-3
    before, batch = make_pre_post_processors(child.config, f"run/{LAST}")[0], batch_of(opened(), 1)
    assert torch.equal(before(batch)[STATE], batch[STATE])
    chunk = child.predict_action_chunk(before(batch))
    following = child.predict_action_chunk(batch, inference_delay=2, prev_chunk_left_over=chunk[0, 1:11])
    assert torch.equal(following[:, :2], chunk[:, 1:3])


def test_a_stock_weight_that_does_not_load_is_an_error():
    stock_parent(with_environment("a", motions(4)))
    weights = load_file("stock/model.safetensors")
    save_file(
        {key: value for key, value in weights.items() if "final_conv.1" not in key}, "stock/model.safetensors"
    )
    with pytest.raises(RuntimeError, match="final_conv"):
        child_of("stock", "a")


def test_a_child_keeps_its_parent_and_learns_a_wider_range_and_a_joint_that_never_moved():
    old = opened(dataset("a", [np.c_[0.3 * a[:, :5], np.full(40, 5.0)] for a in motions(8)]), chunk=16)
    parent = fit(new_policy(old, **SMALL), old, 30)
    parent.save_pretrained("parent")
    mixed(dataset("b", motions(8, 1)), rough("a"), policy_path="parent")
    child, data = child_of("parent")
    batch, noise = batch_of(old, 4), torch.randn(4, 16, 6)
    assert torch.equal(child.predict_action_chunk(batch, noise), parent.predict_action_chunk(batch, noise))
    batch = batch_of(opened("b", chunk=16), 200)
    first = fit(child, data, 500).predict_action_chunk(batch)[:, 0]
    assert (first.abs().amax(0) > 40).all()
    assert torch.cosine_similarity(first, batch["action"][:, 0], dim=0).min() > 0.85


def test_joints_in_another_order_are_put_in_the_parents():
    new_policy(opened(dataset("a")), **SMALL).save_pretrained("parent")
    dataset("b", [a[:, ::-1] for a in motions(4)], names=NAMES[::-1])
    with pytest.raises(
        AmbientError, match=r"To reorder it, run:\s+lerobot-ambient mix .*--policy_path=parent"
    ):
        child_of("parent", "b")
    mixed("b", policy_path="parent")
    child, data = child_of("parent")
    assert child.config.action_feature_names == NAMES and torch.equal(data[3][STATE], opened("a")[3][STATE])


def test_sample_weights_reach_each_item():
    mixed(dataset("a"), rough(dataset("b", motions(4, 1))))
    assert "sample weighter" in command("lerobot-train", *train_flags(sample_weighting__type="uniform"))
    policy, batch = new_policy(opened(), **SMALL), batch_of(opened(chunk=16), 8)
    losses = []
    for reduction, change in (("mean", 0), ("none", 0), ("none", 30)):
        batch["action"][2] += change
        torch.manual_seed(0)
        losses.append(policy(batch, reduction)[0])
    assert losses[1].mean() == losses[0] and (losses[1] != losses[2]).nonzero().tolist() == [[2]]


def test_a_pushed_policy_loads_by_name_with_its_page_and_no_local_path(hub, tmp_path):
    commit = hub.publish("friend/quick", Path(dataset("b", motions(4, 1))))
    parent = tmp_path / "parent"
    mixed(dataset(tmp_path / "a"), rough("friend/quick"))
    policy = new_policy(opened(), **SMALL)
    for part in (policy, *make_pre_post_processors(policy.config)):
        part.save_pretrained(parent)
    flags = train_flags(
        policy__pretrained_path=parent, policy__push_to_hub="true", policy__repo_id="me/policy"
    )
    # Card validation would post to a fixed address, whatever HF_ENDPOINT says.
    script = (
        "from huggingface_hub import RepoCard; RepoCard.validate = lambda *a, **k: None\n"
        "from lerobot.scripts.lerobot_train import main; main()"
    )
    command("python", "-c", script, *flags)

    files = hub.repos["me/policy"].files
    pushed, local = load(files["model.safetensors"]), load_file(f"run/{LAST}/model.safetensors")
    assert pushed.keys() == local.keys() and all(torch.equal(pushed[name], local[name]) for name in local)
    page = files["AMBIENT.md"].decode()
    for text in (
        "pip install",
        commit,
        "sigma &gt; 0.3",
        "lerobot-rollout --policy.path=me/policy",
        "--fps=10",
    ):
        assert text in page
    assert "- lerobot-ambient" in files["README.md"].decode()
    for name in files.keys() - {"train_config.json"}:  # which is LeRobot's record of the flags
        assert str(tmp_path).encode() not in files[name] and b"hf_test" not in files[name], name
    script = (
        "import lerobot_policy_ambient; from lerobot.policies import get_policy_class\n"
        "print(get_policy_class('ambient_diffusion').from_pretrained('me/policy').denoiser.head.bias.tolist())"
    )
    printed = command("python", "-c", script, HF_HOME=str(tmp_path / "clean"))
    assert json.loads(printed.splitlines()[-1]) == local["denoiser.head.bias"].tolist()
    assert PreTrainedConfig.from_pretrained("me/policy").profile.fps == 10
