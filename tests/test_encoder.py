"""The RGB backbone's economies change what it costs, and not what it computes."""

import pytest
import timm
import torch
from lerobot.configs import FeatureType, PolicyFeature
from support import SMALL, add_camera, batch_of, dataset, fit, mixed, new_policy, opened

from lerobot_ambient import AmbientDiffusionPolicy
from lerobot_ambient.policy import precision
from lerobot_ambient.policy.encoders import RgbConfig


@pytest.fixture
def original(monkeypatch):
    """A ResNet-18 with unusual norms, which stands in for the pretrained one."""
    model, create = timm.create_model("resnet18", features_only=True).eval(), timm.create_model
    for name, values in model.state_dict().items():
        if values.dim() == 1:
            values.uniform_(*(0.5, 1.5) if name.endswith(("var", "weight")) else (-0.2, 0.2))

    def pretend(name, pretrained=False, **kwargs):
        made = create(name, **kwargs)
        if pretrained:
            made.load_state_dict(model.state_dict(), strict=False)
        return made

    monkeypatch.setattr(timm, "create_model", pretend)
    return model


def encoder_for(size, **config):
    return RgbConfig(**config).build({"camera": PolicyFeature(FeatureType.VISUAL, (3, *size))}, download=True)


@pytest.mark.parametrize(
    ("size", "config", "stage"),
    [((480, 640), {}, 3), ((96, 96), {}, 2), ((32, 32), {}, 2), ((96, 96), {"min_cells": 0}, 4)],
)
def test_the_cut_and_folded_backbone_gives_the_original_feature_map(original, size, config, stage):
    frames = torch.randn(2, 3, 64, 80)
    ours = encoder_for(size, **config).backbone(frames)[0]
    torch.testing.assert_close(ours, original(frames)[stage], rtol=1e-3, atol=1e-3)


def test_only_a_pretrained_backbone_freezes_its_first_layers(original):
    def frozen(**config):
        weights = encoder_for((480, 640), **config).backbone.named_parameters()
        return {
            name.split(".")[0] for name, weight in weights if weight.dim() > 1 and not weight.requires_grad
        }

    assert frozen() == {"conv1", "layer1"}
    assert frozen(frozen_stride=0) == frozen(pretrained=False) == set()


def test_a_default_policy_trains_saves_and_acts_alike_in_both_precisions(original, monkeypatch):
    monkeypatch.setattr(precision, "_has_bfloat16", lambda _: True)
    mixed(add_camera(dataset("a"), "top"))
    data = opened(chunk=16)
    policy = fit(new_policy(data, scheduler_warmup_steps=1, **SMALL), data, 10, size=4)
    policy.save_pretrained("saved")
    batch, noise = batch_of(data, 4), torch.randn(4, 16, 6)
    fast = policy.predict_action_chunk(batch, noise=noise)
    assert (
        AmbientDiffusionPolicy.from_pretrained("saved").predict_action_chunk(batch, noise=noise).equal(fast)
    )
    policy.config.bfloat16 = False
    assert 0 < (policy.predict_action_chunk(batch, noise=noise) - fast).abs().max() < 0.5  # of a range of 100
