"""The policy, in one process."""

import json
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from draccus.utils import DraccusException
from hypothesis import given
from hypothesis import strategies as st
from lerobot.configs import PreTrainedConfig
from lerobot.policies import make_policy
from safetensors.torch import load_file, save_file
from support import (
    SMALL,
    STATE,
    TINY_EYES,
    add_camera,
    batch_of,
    dataset,
    fit,
    mixed,
    motions,
    new_policy,
    opened,
    rough,
)

from lerobot_ambient import AmbientDiffusionConfig, AmbientDiffusionPolicy, AmbientError
from lerobot_ambient.actions import ActionCoding
from lerobot_ambient.noise import IS_TARGET, WINDOW, to_sigma
from lerobot_ambient.policy.denoisers import MlpConfig, UnetConfig
from lerobot_ambient.policy.encoders import RgbConfig


@pytest.fixture
def data():
    other = {"repo_id": dataset("c", motions(4, 2)), "kind": "other_task", "sigma_max": 0.1}
    mixed(dataset("a"), rough(dataset("b", motions(4, 1))), other)
    return opened(chunk=16)


# The ambient loss has noisier regression targets, so it takes longer.
@pytest.mark.parametrize(("loss", "steps"), [("denoising", 500), ("ambient", 1500)])
def test_ambient_recovers_a_gaussian_target_and_co_training_does_not(loss, steps):
    # A chunk is N(0, 1) held for eight steps, plus a fine part: N(0, 0.03^2) in the target, 0.15 otherwise.
    rng = np.random.default_rng(0)

    def toy(name, fine):
        actions = [rng.normal(size=(1, 1)) + fine * rng.normal(size=(24, 1)) for _ in range(500)]
        return dataset(name, actions, [rng.normal(size=(24, 1)) for _ in actions], names=None)

    target, jittery = toy("a", 0.03), toy("b", 0.15)
    found = {}
    for name, sigma_min in (("ambient", 0.3), ("co-trained", 0)):
        mixed(target, rough(jittery, sigma_min), chunk_size=8)
        data = opened(chunk=8)
        policy = fit(new_policy(data, loss=loss, num_inference_steps=64, **SMALL), data, steps)
        chunks = policy.predict_action_chunk({STATE: torch.randn(2000, 1)})[..., 0]
        found[name] = chunks.mean().item(), chunks.mean(1).std().item(), chunks.var(1).mean().sqrt().item()
    mean, coarse, fine = found["ambient"]
    assert abs(mean) < 0.15 and coarse == pytest.approx(1, abs=0.12) and fine == pytest.approx(0.03, rel=0.25)
    assert found["co-trained"][2] > 2 * 0.03


@pytest.mark.parametrize("loss", ["denoising", "ambient"])
def test_no_item_trains_outside_its_window(data, loss):
    policy, seen = new_policy(data, loss=loss, **SMALL), []
    # The condition then names the item that reached the denoiser.
    policy.conditioner.register_forward_hook(lambda _, args, out: args[0][WINDOW].repeat(1, 24))
    policy.denoiser.register_forward_pre_hook(
        lambda _, args: seen.append(torch.cat([to_sigma(args[1])[:, None], args[2].vector[:, :2]], 1))
    )
    for _ in range(30):
        assert policy(batch_of(data, 8))[0].isfinite()
    sigma, low, high = torch.cat(seen).T
    assert ((sigma > low) | (sigma < high)).all()
    assert (low == 0).any() and (low == 0.3).any() and (high == 0.1).any()
    if loss == "ambient":
        assert sigma[low == 0.3].min() > 0.34


def test_dropped_levels_are_logged_and_count_as_zero_loss(data):
    policy, batch = new_policy(data, **SMALL), batch_of(data, 8)
    batch[WINDOW], batch[IS_TARGET] = torch.tensor([[0.3, 0.0]] * 8), torch.zeros(8, dtype=bool)
    loss, log = policy(batch)
    assert log["dropped_levels"] == pytest.approx(np.arctan(0.3 / 0.91**0.5 / 0.4) / (np.pi / 2), abs=0.01)
    assert loss.item() == pytest.approx(log["loss_suboptimal"] * (1 - log["dropped_levels"]), rel=1e-4)
    assert log["share_target"] == 0 and "loss_target" not in log


def test_held_out_loss_counts_target_items_only(data):
    policy, batch = new_policy(data, **SMALL), batch_of(data, 32)
    spoilt = batch | {"action": batch["action"] + 1000 * ~batch[IS_TARGET][:, None, None]}
    assert policy.eval()(batch)[0] == policy.train().eval()(spoilt)[0]


def test_a_dimension_that_an_item_lacks_adds_no_loss(data):
    policy, batch = new_policy(data, **SMALL), batch_of(data, 8)
    batch["observation.action_mask"] = torch.tensor([[True] * 5 + [False]] * 8)
    policy(batch)[0].backward()
    gradient = policy.denoiser.head.bias.grad.view(16, 6)
    assert (gradient[:, 5] == 0).all() and (gradient[:, :5] != 0).all()


def test_chunks_join_without_a_jump():
    data = opened(mixed(dataset("a", motions(60))).root, chunk=16)
    policy = fit(new_policy(data, **SMALL), data, 400)

    def border_to_inside(overlap):
        policy.config.n_overlap_steps = overlap
        policy.reset()
        commands = [batch_of(data, 200)[STATE]]
        for _ in range(17):
            commands.append(policy.select_action({STATE: commands[-1]}))
        bends = torch.stack(commands[1:]).diff(n=2, dim=0).abs().mean((1, 2))
        return bends[[2, 3, 6, 7, 10, 11]].mean() / bends[[4, 5, 8, 9, 12, 13]].mean()

    joined = border_to_inside(policy.config.n_overlap_steps)
    assert joined < 1.5 and border_to_inside(0) > 2 * joined


@given(st.lists(st.tuples(st.integers(-1, 2), st.floats(-50, 50), st.floats(1, 100)), min_size=1, max_size=6))
def test_coding_round_trips(dimensions):
    coding = ActionCoding(4, *map(list, zip(*dimensions, strict=True)))
    coded, anchors = torch.randn(5, 4, len(dimensions)), coding.anchors(100 * torch.randn(5, 3))
    assert torch.allclose(coding.encode(coding.decode(coded, anchors), anchors), coded, atol=1e-3)


def test_only_position_commands_are_coded_relative_to_the_state():
    actions = motions(4)
    states = [np.c_[a[:, :5], a[:, 5].cumsum()] for a in actions]
    data = opened(dataset("a", actions, states), chunk=16)
    policy = new_policy(data)
    assert policy.coding.anchor == [0, 1, 2, 3, 4, -1]
    batch = batch_of(data, 2000)
    coded = policy.coding.encode(batch["action"], policy.coding.anchors(batch[STATE]))
    assert torch.allclose(coded.std((0, 1)), torch.tensor(0.4), atol=0.03)


def test_a_joint_that_never_moved_stays_put():
    data = opened(dataset("a", [np.c_[a[:, :5], np.full(40, 5.0)] for a in motions(4)]), chunk=16)
    policy, state = fit(new_policy(data, **SMALL), data, 5), batch_of(data, 4)[STATE]
    state[:, 5] = 5.1
    chunk = policy.predict_action_chunk({STATE: state})
    assert chunk.isfinite().all() and (chunk[..., 5] == 5).all()


def test_commands_stay_in_bounds_whatever_the_weights(data):
    policy, batch = fit(new_policy(data, **SMALL), data, 5), batch_of(data, 16)
    policy.denoiser.head.weight.data *= 1e6
    commands = torch.stack([batch[STATE], *(policy.select_action(batch) for _ in range(40))])
    assert 50 < commands.abs().max() <= 55 and commands.diff(dim=0).abs().max() <= 15
    policy.denoiser.head.weight.data *= torch.nan
    with pytest.raises(AmbientError, match="NaN"):
        policy.select_action(batch)


@pytest.mark.parametrize("denoiser", [MlpConfig(width=32), UnetConfig(down_dims=(16, 32))])
def test_cameras_of_any_size_train_save_and_load(denoiser):
    root = dataset("a", extra={"observation.environment_state": np.concatenate(motions(4, 5, joints=3))})
    data = opened(add_camera(add_camera(root, "top", (96, 128)), "wrist", (48, 48)), chunk=16)
    policy = fit(new_policy(data, denoiser=denoiser, encoder=TINY_EYES), data, 4, size=4)
    policy.save_pretrained("saved")
    batch, noise = batch_of(data, 2), torch.randn(2, 16, 6)
    chunk = policy.predict_action_chunk(batch, noise)
    assert torch.equal(
        AmbientDiffusionPolicy.from_pretrained("saved").predict_action_chunk(batch, noise), chunk
    )
    for key in ("observation.images.top", "observation.images.wrist", "observation.environment_state", STATE):
        assert not torch.equal(policy.conditioner(batch | {key: 1 - batch[key]}), policy.conditioner(batch))


def test_a_masked_camera_is_not_seen():
    mixed(add_camera(dataset("a"), "top", (64, 64)), rough(dataset("b", motions(4, 1))))
    data, key = opened(chunk=16), "observation.images.top"
    policy, batch = new_policy(data, encoder=TINY_EYES).eval(), batch_of(data, 16)
    same = (policy.conditioner(batch) == policy.conditioner(batch | {key: torch.rand_like(batch[key])})).all(
        1
    )
    assert torch.equal(same, ~batch[IS_TARGET])


def test_backbone_comes_from_the_hub_and_loading_downloads_nothing(hub):
    weights = timm.create_model("test_resnet").state_dict()
    Path("backbone").mkdir()
    save_file(weights, "backbone/model.safetensors")
    hub.publish("timm/test_resnet.r160_in1k", Path("backbone"))
    data = opened(add_camera(dataset("a"), "top"), chunk=16)
    policy = new_policy(data, encoder=RgbConfig(backbone="test_resnet.r160_in1k"))
    folded = policy.conditioner.cameras.backbone.layer1[0].conv1.weight  # with a norm that does nothing
    assert torch.allclose(folded, weights["layer1.0.conv1.weight"], rtol=1e-4)
    policy.save_pretrained("saved")
    hub.requests.clear()
    AmbientDiffusionPolicy.from_pretrained("saved")
    make_policy(PreTrainedConfig.from_pretrained("saved"), ds_meta=data.meta)
    assert not hub.requests


def test_a_new_policy_adopts_the_mixtures_coding():
    mixture = mixed(dataset("a"), rough(dataset("b", motions(4, 1))), chunk_size=24)
    assert new_policy(opened()).coding == mixture.profile.coding
    with pytest.raises(AmbientError, match=r"lerobot-ambient mix .* --chunk_size=8"):
        new_policy(opened(), chunk_size=8)


def test_fine_tuning_needs_the_parents_coding(data):
    parent = new_policy(data, **SMALL)
    parent.save_pretrained("parent")
    sources = dataset("d", [a / 2 for a in motions(4, 7)]), rough("b")
    mixed(*sources)
    with pytest.raises(AmbientError, match=r"lerobot-ambient mix .* --policy_path=parent"):
        make_policy(PreTrainedConfig.from_pretrained("parent"), ds_meta=opened().meta)
    mixed(*sources, policy_path="parent")
    child = make_policy(PreTrainedConfig.from_pretrained("parent"), ds_meta=opened().meta)
    batch, noise = batch_of(data, 2), torch.randn(2, 16, 6)
    assert torch.equal(child.predict_action_chunk(batch, noise), parent.predict_action_chunk(batch, noise))


def test_a_checkpoint_that_cannot_be_loaded_whole_is_refused(data):
    new_policy(data, **SMALL).save_pretrained("saved")
    weights = load_file("saved/model.safetensors")
    save_file({k: v for k, v in weights.items() if "head" not in k}, "saved/model.safetensors")
    with pytest.raises(RuntimeError, match="head"):
        AmbientDiffusionPolicy.from_pretrained("saved")
    config = Path("saved/config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"format_version": 99}))
    with pytest.raises(DraccusException) as caught:
        AmbientDiffusionPolicy.from_pretrained("saved")
    assert "format 99. Upgrade" in str(caught.value.__cause__)


def test_nan_in_a_plain_dataset_is_refused():
    actions = motions(4)
    actions[2][7, 1] = np.nan
    with pytest.raises(AmbientError, match=r"episodes \[2\]"):
        new_policy(opened(dataset("a", actions)))


@pytest.mark.parametrize(
    "flags", [{"loss": "l1"}, {"n_obs_steps": 0}, {"chunk_size": 0}, {"ambient_buffer": 1}]
)
def test_bad_flags_are_named(flags):
    with pytest.raises(AmbientError, match=next(iter(flags))):
        AmbientDiffusionConfig(device="cpu", **flags)


def test_temperature_scales_how_much_chunks_vary():
    mixed(dataset("a"))
    data = opened(chunk=16)
    batch = {STATE: data[20][STATE].expand(500, -1)}
    spread = {}
    for temperature in (0, 0.1, 0.2):  # untrained, the policy is linear in its noise, short of its limits
        policy = new_policy(data, temperature=temperature).eval()
        spread[temperature] = policy.predict_action_chunk(batch)[:, -1].std(0).mean().item()
    assert spread[0] < 1e-4 and spread[0.2] == pytest.approx(2 * spread[0.1], rel=0.1)
    with pytest.raises(AmbientError, match="temperature"):
        new_policy(data, temperature=2)
