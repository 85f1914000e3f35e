"""Recipes, weights, windows and the reader."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from lerobot.datasets import EpisodeAwareSampler, LeRobotDataset
from support import STATE, add_camera, command, dataset, frames, mixed, motion, motions, opened, rough

from lerobot_ambient import AmbientError, Mixture, Recipe, Source
from lerobot_ambient.cli import main
from lerobot_ambient.mixture.numbering import format_episodes
from lerobot_ambient.mixture.sheet import read_sheet
from lerobot_ambient.noise import WINDOW

RECIPE = """
repo_id: me/mix
root: mix
target_share: 0.4
target:
  - repo_id: me/careful
    root: data/a
suboptimal:
  - repo_id: me/stacking
    root: data/b
    kind: other_task
    sigma_max: 0.2
    episodes: "0-1, 3"
    weight: 2
  - repo_id: friend/cubes
    root: data/c
    sigma_min: 0.3
    cameras: {front: laptop}
    annotations: sigmas.csv
"""


def test_recipe_file(capsys):
    add_camera(dataset("project/data/a"), "front")
    dataset("project/data/b", motions(5, 1))
    add_camera(dataset("project/data/c", motions(3, 2)), "laptop")
    Path("project/sigmas.csv").write_text("episode_index,sigma_min,sigma_max\n1,0.5,0.05\n2,,0.1\n")
    Path("project/recipe.yaml").write_text(RECIPE)
    assert main(["mix", "--config_path=project/recipe.yaml"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "me/careful target 4 160 40.0% all levels" in lines
    assert "me/stacking other_task 3 120 40.0% sigma < 0.2" in lines
    mixture = Mixture.open("me/mix", "mix")
    windows = [frames(mixture, 2, episode)[WINDOW][0] for episode in range(3)]
    assert torch.equal(torch.stack(windows), torch.tensor([[0.3, 0], [0.5, 0.05], [0.3, 0.1]]))

    # The recipe that it stores makes it again, and flags override the file.
    assert main(["mix", "--config_path=mix/meta/recipe.yaml", "--root=again", "--chunk_size=8"]) == 0
    again = Mixture.open("me/mix", "again")
    assert again.episodes.equals(mixture.episodes) and again.profile.coding.chunk_size == 8


def test_short_form_lands_where_lerobot_looks():
    dataset("a"), dataset("b", motions(2, 1))
    command(
        "lerobot-ambient",
        "mix",
        "--repo_id=me/short",
        "--target=[a]",
        "--suboptimal=[{repo_id: b, sigma_min: 0.2}]",
    )
    assert LeRobotDataset("me/short").num_episodes == 6


def test_items_equal_lerobots_own():
    root = add_camera(dataset("a"), "top")
    deltas = {"action": [-0.1, 0, 0.1, 0.2], STATE: [-0.1, 0], "observation.images.top": [-0.1, 0]}
    ours = LeRobotDataset("me/mix", mixed(root).root, delta_timestamps=deltas)
    stock = LeRobotDataset("me/a", root, delta_timestamps=deltas)
    assert len(ours) == len(stock)
    for index in (0, 1, 38, 39, 40, 159):
        for key, value in stock[index].items():
            assert ours[index][key] == value if key == "task" else torch.equal(ours[index][key], value), key
    with pytest.raises(IndexError):
        ours[160]


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.floats(0.1, 0.9), st.floats(0.2, 5), st.lists(st.integers(5, 60), min_size=2, max_size=6))
def test_indices_realise_the_shares_and_reach_every_frame_evenly(tmp_path_factory, share, weight, lengths):
    home = tmp_path_factory.mktemp("shares")
    uneven = dataset(home / "b", [motion(place, length) for place, length in enumerate(lengths)])
    sources = rough(uneven, 0.25, weight=weight), rough(dataset(home / "c", motions(3, 1)), 0.5)
    mixed(dataset(home / "a"), *sources, root=str(home / "mix"), target_share=share)
    data = opened(home / "mix")
    items = torch.utils.data.default_collate(data.__getitems__(range(len(data))))
    found = [(items[WINDOW][:, 0] == low).float().mean() for low in (0, 0.25, 0.5)]
    assert found == pytest.approx(
        [share, (1 - share) * weight / (1 + weight), (1 - share) / (1 + weight)], abs=0.005
    )
    for episode, length in enumerate(data.meta.episodes["frames"]):
        visits = items["frame_index"][items["episode_index"] == episode].bincount(minlength=length)
        assert visits.min() >= 1 and visits.max() - visits.min() <= 1


def test_without_weights_every_frame_weighs_the_same():
    sources = dataset("a", motions(1)), rough(dataset("b", motions(3, 1))), rough(dataset("c", motions(6, 2)))
    assert mixed(*sources, target_share=0.5).summary()["share"].tolist() == pytest.approx(
        [1 / 2, 1 / 6, 1 / 3]
    )
    assert mixed(*sources, target_share=None).summary()["share"].tolist() == pytest.approx([0.1, 0.3, 0.6])


def test_lerobots_sampler_covers_exactly_the_chosen_episodes():
    mixed(dataset("a"), rough(dataset("b", motions(9, 1))))
    data = opened(episodes=[12, 0, 5])
    bounds = [data.meta.episodes[f"dataset_{end}_index"] for end in ("from", "to")]
    sampler = EpisodeAwareSampler(
        *bounds, data.episodes, absolute_to_relative_idx=data.absolute_to_relative_idx
    )
    expected = [index for episode in (0, 5, 12) for index in range(bounds[0][episode], bounds[1][episode])]
    assert [int(item["index"]) for item in data.__getitems__(list(sampler))] == expected


def test_a_worker_receives_no_rows():
    mixed(dataset("a", motions(50, frames=1000)))
    data = opened()
    item, sent = data[777], pickle.dumps(data)
    assert len(sent) < 50_000 and torch.equal(pickle.loads(sent)[777]["action"], item["action"])


def test_one_dataset_can_be_both_target_and_suboptimal():
    root = dataset("a", motions(6))
    mixture = mixed({"repo_id": root, "episodes": [0, 4]}, rough(root, episodes="1-3, 5"))
    assert np.allclose(frames(mixture, 1, 5)["action"], motions(6)[5])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"sigma_mn": 0.2}, "Did you mean 'sigma_min'"),
        ({"weight": 0}, "weight must be above 0"),
        ({"weight": -1}, "weight must be above 0"),
        ({"weight": "much"}, "cannot use 'much' as its weight"),
        ({"sigma_min": 1.5}, r"sigma_min must be in \[0, 1\]"),
        ({"kind": "bad"}, "kind must be one of"),
        ({"kind": "failed"}, "only rough data may shape the plan"),
        ({"episodes": "3-1"}, "cannot use '3-1'"),
        ({"episodes": "2-9"}, "names episodes 4-9"),
        ({"root": "nowhere/b"}, "nowhere/b does not exist"),
        ({"repo_id": "./c"}, "does not exist"),
        ({"repo_id": "b/typo"}, "does not exist"),
        ({"repo_id": "a", "episodes": "2"}, "episode 2 would be both target and suboptimal"),
        ({"annotations": "none.csv"}, "Cannot read the sheet"),
        ({"cameras": {"top": "side"}}, "no camera 'side'"),
        ({"weight": 1, "sigma_min": 1}, "admits no noise level"),
    ],
)
def test_bad_recipes_stop_without_asking_the_hub(hub, source, message):
    with pytest.raises(AmbientError, match=message):
        mixed(dataset("a"), rough(dataset("b", motions(4, 1))) | source)
    assert not hub.requests and not Path("mix").exists()


def test_the_command_prints_one_message_for_a_misspelt_key(capsys):
    Path("recipe.yaml").write_text("repo_id: me/mix\ntargets: [a]\n")
    assert main(["mix", "--config_path", "recipe.yaml"]) == 1
    assert main(["mix", "--repo_id=me/mix", "--target=[{repo_id: a, episode: 1}]"]) == 1
    first, second = capsys.readouterr().err.splitlines()
    assert "Did you mean 'target'?" in first and "Did you mean 'episodes'?" in second


def test_weights_that_stretch_too_far_are_refused():
    with pytest.raises(AmbientError, match="the limit is 250,000,000"):
        mixed(dataset("a"), rough(dataset("b", motions(4, 1))), target_share=1 - 1e-9)


def test_too_many_sources_are_refused():
    with pytest.raises(AmbientError, match="at most 1,000 sources"):
        Recipe("me/mix", target=[Source("a")] * 1001).validate()


@given(st.sets(st.integers(0, 60), min_size=1))
def test_episode_lists_round_trip(episodes):
    assert Source(episodes=format_episodes(sorted(episodes))).episode_list() == sorted(episodes)


@pytest.mark.parametrize(
    "text",
    [
        "episode_index,sigma_min,sigma_max\n0,0.25,0\n3,0.5,0.1\n",
        "episode_index;sigma_min;sigma_max\r\n0;0,25;0\r\n3;0,5;0,1\r\n",
        '\ufeffEpisode_Index,Sigma Min,SIGMA_MAX\n0,"0,25",0\n\n,,\n3.0, 0.5, 1E-1',
        "Sigmas, by episode_index;;\n\nsigma_max\tnote\tepisode_index\tsigma_min\n"
        "0\tfine\t0\t.25\n0.1\t\t3\t0.5\n",
    ],
)
def test_sheets_as_spreadsheets_save_them(text):
    Path("s.csv").write_bytes(text.encode())
    assert read_sheet(Path("s.csv"), "me/b") == {0: (0.25, 0), 3: (0.5, 0.1)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("episode_index,sigma_min\n0,1.2", r"line 2: sigma_min must be in \[0, 1\]"),
        ("episode_index,sigma_min\n0,nan", "must be in"),
        ("episode_index,sigma_min\n0,0.1\n0,0.2", "line 3: episode 0 is listed twice"),
        ("episode_index,sigma_min\n9,0.1", "names episode 9"),
        ("episode_index,sigma_min\n0,0,1", "decimal comma"),
        ("episode_index,sigma_min,sigma_mx\n0,0.1,0.1", "sigma_mx"),
        ("episode,sigma\n0,0.1", "needs a header row"),
    ],
)
def test_bad_sheets_stop(text, message):
    Path("s.csv").write_text(text)
    with pytest.raises(AmbientError, match=message):
        mixed(dataset("a"), rough(dataset("b", motions(4, 1)), annotations="s.csv"))


@pytest.mark.parametrize(("others", "share"), [(36, 0.3), (4, 0.5), (1, 0.8)])
def test_by_default_a_scarce_target_is_weighted_up_and_a_plentiful_one_never_down(others, share):
    mixture = mixed(dataset("a"), rough(dataset("b", motions(others, 1))))
    assert mixture.summary()["share"][0] == pytest.approx(share, abs=0.005)
