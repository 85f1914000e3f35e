"""What a release stored still opens. `released/` was written by the last commit that wrote those formats."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from support import frames, motions, opened

from lerobot_ambient import AmbientDiffusionPolicy, Mixture, Recipe, annotate

RELEASED = Path(__file__).parent / "released"


def drawn_weights(shapes):
    """Stand-ins for a checkpoint's weights, which are too large to commit."""
    rng = np.random.default_rng(0)
    drawn = {
        key: rng.normal(0, np.prod(shape[1:]) ** -0.5 if shape[1:] else 0.1, shape)
        for key, shape in shapes.items()
    }
    positive = ("running_var", "std", "bn1.weight", "bn2.weight")
    return {key: torch.tensor(values + key.endswith(positive)).float() for key, values in drawn.items()}


def chunk_of(policy):
    rng = np.random.default_rng(1)
    shapes = {key: feature.shape for key, feature in policy.config.input_features.items()}
    batch = {key: torch.tensor(rng.random((1, *shape))).float() for key, shape in sorted(shapes.items())}
    batch["task"] = "pick"
    return policy.predict_action_chunk(batch, noise=torch.tensor(rng.normal(size=(1, 16, 6))).float())


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_checkpoint_acts_as_it_did_and_can_be_saved_again(version):
    shutil.copytree(RELEASED / f"checkpoint-{version}", "old")
    known = json.loads(Path("old/expected.json").read_text())
    save_file(drawn_weights(known["shapes"]), "old/model.safetensors")
    AmbientDiffusionPolicy.from_pretrained("old").save_pretrained("new")
    for folder in ("old", "new"):
        assert np.allclose(
            chunk_of(AmbientDiffusionPolicy.from_pretrained(folder)), known["chunk"], atol=1e-3
        )


@pytest.mark.parametrize("version", [1, 2])
def test_a_mixture_opens_whole(version):
    shutil.copytree(RELEASED / f"mixture-{version}", ".", dirs_exist_ok=True)
    mixture = Mixture.open("me/mix", "mix")
    items = frames(mixture, 1, 1)
    assert np.allclose(items["action"], motions(2, 1)[1]) and opened().num_episodes == 4
    assert items["observation.noise_window"].unique(dim=0).tolist() == [[0.25, 0]]
    assert mixture.recipe().suboptimal[0].sigma_min == 0.25


def test_a_mixture_of_format_1_keeps_its_share_when_it_is_made_again():
    shutil.copytree(RELEASED / "mixture-1", ".", dirs_exist_ok=True)
    assert Recipe.load("mix/meta/recipe.yaml", ["--target_share=0.2"]).target_share == 0.2
    assert Recipe.load("mix/meta/recipe.yaml").target_share == 0.5
    assert annotate("me/mix", "mix").recipe().target_share == 0.5
