"""The Transformer and the U-Net, the paper's presets, and a history of frames."""

import json
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from lerobot.configs.train import TrainPipelineConfig
from lerobot.datasets import LeRobotDataset
from lerobot.datasets.factory import resolve_delta_timestamps
from support import (
    LAST,
    STATE,
    TINY_EYES,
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

from lerobot_ambient import AmbientDiffusionConfig, AmbientDiffusionPolicy, AmbientError
from lerobot_ambient.noise import IS_TARGET
from lerobot_ambient.policy.denoisers import Condition, Sizes, SparseConfig, TransformerConfig, UnetConfig

EXAMPLES = Path(__file__).parents[1] / "examples"
OTHERS = {
    "unet": lambda: UnetConfig(down_dims=(16, 32)),
    "transformer": lambda: TransformerConfig(width=16),
    "sparse_experts": lambda: SparseConfig(width=16),
}


def influence(config, sizes):
    """Whether each predicted action depends on each noisy one (H, H), and on each frame (H, frames)."""
    denoiser = config.build(sizes)
    slopes = torch.autograd.functional.jacobian(
        lambda noisy, seen: denoiser(noisy, torch.ones(1), Condition(seen, torch.zeros(1))).sum((0, 2)),
        (torch.randn(1, sizes.chunk, sizes.action), torch.randn(1, sizes.condition)),
    )
    return slopes[0][:, 0].any(2), slopes[1].view(sizes.chunk, sizes.frames, -1).any(2)


@given(chunk=st.integers(1, 9), steps=st.integers(1, 4), frames=st.integers(1, 3))
def test_an_action_attends_to_no_later_action_or_frame(chunk, steps, frames):
    config = TransformerConfig(width=8, depth=1, steps_per_token=steps, direct=False, spectral=False)
    actions, observations = influence(config, Sizes(chunk, 2, 3 * frames, frames))
    last = (torch.arange(chunk) // steps * steps + steps - 1)[:, None]  # of the actions in each one's token
    assert torch.equal(actions, torch.arange(chunk) <= last)
    assert torch.equal(observations, torch.arange(frames) <= last)


def test_without_causality_every_action_sees_all():
    config = TransformerConfig(width=8, steps_per_token=1, causal=False, direct=False, spectral=False)
    assert all(part.all() for part in influence(config, Sizes(5, 2, 4, 2)))


def test_a_layer_is_torchs_decoder_layer():
    ours = TransformerConfig(width=8, heads=2, steps_per_token=1).build(Sizes(5, 2, 4, 2))
    layer = ours.layers[0]
    theirs = torch.nn.TransformerDecoderLayer(8, 2, 32, 0, "gelu", batch_first=True, norm_first=True)
    theirs.linear1, theirs.linear2 = layer.block[0], layer.block[3]
    for own, other in ((layer.own, theirs.self_attn), (layer.cross, theirs.multihead_attn)):
        other.in_proj_weight.data, other.out_proj = (
            torch.cat([own.query.weight, own.key_value.weight]),
            own.out,
        )
    tokens, memory, masks = torch.randn(3, 5, 8), torch.randn(3, 3, 8), (ours.own_mask, ours.cross_mask)
    assert torch.allclose(layer(tokens, memory, masks, None), theirs(tokens, memory, *masks), atol=1e-5)


def test_the_transformer_brings_its_optimiser_and_decays_only_matrices():
    policy = new_policy(opened(dataset("a")), denoiser=TransformerConfig())
    decayed, spared = policy.config.get_optimizer_preset().build(policy.get_optim_params()).param_groups
    assert (decayed["betas"], decayed["weight_decay"], spared["weight_decay"]) == ((0.9, 0.95), 0.01, 0)
    for name, weight in policy.denoiser.named_parameters():
        is_matrix = weight.dim() == 2 and name.endswith("weight")
        assert (weight in set(decayed["params"])) == is_matrix != (weight in set(spared["params"]))
    chosen = AmbientDiffusionConfig(denoiser=TransformerConfig(), optimizer_lr=1e-3, optimizer_weight_decay=0)
    assert (chosen.get_optimizer_preset().lr, chosen.get_optimizer_preset().weight_decay) == (1e-3, 0)


@pytest.mark.parametrize("name", OTHERS)
def test_each_trains_under_windows_with_history_and_cameras_and_acts_in_every_mode(name):
    mixed(add_camera(dataset("a"), "top"), rough(dataset("b", motions(4, 1))))
    meta = opened().meta
    policy = new_policy(opened(), denoiser=OTHERS[name](), encoder=TINY_EYES, n_obs_steps=2)
    data = LeRobotDataset("me/mix", meta.root, delta_timestamps=resolve_delta_timestamps(policy.config, meta))
    fit(policy, data, 3, size=8).save_pretrained("saved")
    batch, loaded = batch_of(data, 2), AmbientDiffusionPolicy.from_pretrained("saved")
    assert policy(batch | {IS_TARGET: torch.zeros(2).bool()})[0] == 0  # held out, with no target item

    now = {key: batch[key][:, -1] for key in policy.config.input_features} | {"task": "pick"}
    noise = torch.randn(2, 16, 6)
    chunk = loaded.predict_action_chunk(now, noise)
    assert torch.equal(chunk, policy.predict_action_chunk(now, noise))
    moved = batch | {STATE: batch[STATE] + torch.tensor([9, 0])[:, None]}
    assert not torch.equal(*(policy.condition(own).vector for own in (batch, moved)))
    later = loaded.predict_action_chunk(now, inference_delay=3, prev_chunk_left_over=chunk[:, :8])
    assert torch.allclose(later[:, :3], chunk[:, :3]) and loaded.select_action(now).shape == (2, 6)


@pytest.mark.parametrize(
    ("name", "batch", "betas", "decay", "warmup", "millions"),
    [
        ("unet", 64, (0.95, 0.999), 1e-6, 500, (240, 280)),
        ("transformer", 256, (0.9, 0.95), 0.1, 1000, (8.9, 9.1)),
    ],
)
def test_a_preset_has_the_papers_recipe(name, batch, betas, decay, warmup, millions):
    run = TrainPipelineConfig.from_pretrained(
        EXAMPLES / f"paper_{name}.yaml", cli_args=["--dataset.repo_id=me/a"]
    )
    config, optimizer = run.policy, run.policy.get_optimizer_preset()
    assert (run.batch_size, optimizer.lr, optimizer.betas, optimizer.weight_decay) == (
        batch,
        1e-4,
        betas,
        decay,
    )
    assert (config.scheduler_warmup_steps, config.n_obs_steps, run.ema.power) == (warmup, 2, 0.75)
    with torch.device("meta"):
        count = sum(weight.numel() for weight in config.denoiser.build(Sizes(16, 2, 40, 2)).parameters())
    assert millions[0] < count / 1e6 < millions[1]


def test_a_preset_trains_with_flags_over_it():
    mixed(dataset("a"), rough(dataset("b", motions(4, 1))))
    flags = train_flags(policy__type=None, policy__denoiser__width=16, batch_size=8)
    command("lerobot-train", f"--config_path={EXAMPLES / 'paper_transformer.yaml'}", *flags)
    denoiser = json.loads(Path(f"run/{LAST}/config.json").read_text())["denoiser"]
    assert (denoiser["type"], denoiser["width"], denoiser["depth"]) == ("transformer", 16, 8)


@pytest.mark.parametrize(
    ("name", "value"),
    [("width", 30), ("heads", 0), ("dropout", 1), ("top_k", 0), ("experts", 1), ("new_experts", -1)],
)
def test_a_bad_flag_is_named(name, value):
    with pytest.raises(AmbientError, match=f"denoiser.{name} must"):
        AmbientDiffusionConfig(denoiser=SparseConfig(**{name: value}))
