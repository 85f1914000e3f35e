"""`select`: what it keeps, what it stores, and what it refuses."""

import json
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from lerobot.datasets import LeRobotDataset
from support import (
    LAST,
    add_camera,
    command,
    dataset,
    digest,
    jittered,
    mixed,
    motions,
    opened,
    refusal,
    rough,
    train_flags,
)

from lerobot_ambient import AmbientError, Mixture, SelectConfig, annotate, push, select
from lerobot_ambient.cli import main
from lerobot_ambient.curation.selection import features, metagradient
from lerobot_ambient.mixture.numbering import format_episodes

FLAGS = ["select", "--repo_id=me/mix", "--root=mix", "--new_repo_id=me/picked", "--new_root=picked"]


def selected(**keys):
    return select(SelectConfig("me/mix", "me/picked", "mix", "picked", **{"rounds": 2, "steps": 20} | keys))


def sampled(root, source):
    """The (source episode, frame) pairs that a mixture serves."""
    table = Mixture.open("me/mix", root).episodes
    items = opened(root).__getitems__(range(table["length"].sum()))
    pairs = ((table.loc[int(item["episode_index"])], int(item["frame_index"])) for item in items)
    return {(row["source_episode"], frame) for row, frame in pairs if row["source"] == source}


def homing(root, jitters, seed):
    """Episodes that go from anywhere to the middle. Some overshoot, with jitter on their commands."""
    rng = np.random.default_rng(seed)
    paths = [
        rng.uniform(-80, 80, 6) * (0.9 ** np.arange(31)[:, None] * (1 + size / 5) - size / 5)
        for size in jitters
    ]
    actions = [path[1:] + rng.normal(0, size, (30, 6)) for path, size in zip(paths, jitters, strict=True)]
    return dataset(root, actions, [path[:-1] for path in paths])


def test_the_command_keeps_the_clean_episodes_and_lerobot_trains_on_them(capsys):
    pool = homing("<b>", [5] * 4, 1), homing("c", [0, 5, 5, 0, 5, 5, 0, 5], 2)
    mixed(homing("a", [0] * 8, 0), *(rough(own, 0) for own in pool))
    before = digest("mix")
    printed = command("lerobot-ambient", *FLAGS, "--keep=0.25")  # so small a pool is easily learnt by heart
    picked = Mixture.open("me/picked", "picked")
    assert picked.episodes_of(1)["source_episode"].tolist() == [0, 3, 6] and len(picked.sources) == 2
    assert (
        "37.5%" in printed
        and digest("mix") == before
        and picked.profile.coding == Mixture.open("me/mix", "mix").profile.coding
    )
    command("lerobot-train", *train_flags("picked"))
    assert Path("run", LAST).exists()

    annotate("me/picked", "picked")  # which makes the mixture again
    capsys.readouterr()
    assert main(["report", "--repo_id=me/picked", "--root=picked", "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)["selection"]
    assert [own["share"] for own in facts["sources"]] == [0, 0.375]
    assert [own["selected"] for own in facts["clusters"]] == [True] * 3 + [False] * 9
    assert main(["report", "--repo_id=me/picked", "--root=picked"]) == 0
    page = Path("picked/report.html").read_text()
    assert 'id="best"' in page and 'id="worst"' in page and "<b>" not in page


def test_finished_rounds_survive_an_interruption(monkeypatch):
    mixed(dataset("a"), rough(jittered("b", [1, 2, 3, 4.5])))
    real, calls = metagradient.metagradients, []

    def counted(*given):
        calls.append(given)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return real(*given)

    monkeypatch.setattr(metagradient, "metagradients", counted)
    with pytest.raises(KeyboardInterrupt):
        selected(rounds=3)
    assert not Path("picked/meta").exists()
    first, second = (selected(rounds=3, keep=keep).selection().clusters for keep in (0.25, 0.5))
    assert len(calls) == 4 and first["score"].equals(second["score"])
    assert (first["selected"].sum(), second["selected"].sum()) == (1, 2)


@pytest.mark.parametrize(("estimator", "fps"), [("metagradient", 30), ("regression", 10)])
def test_only_the_frames_of_selected_segments_are_served(estimator, fps):
    mixed(dataset("a"), rough(dataset("b", motions(3, 1, frames=4 * fps, fps=fps), fps=fps)))
    clusters = selected(segment=10, keep=0.5, estimator=estimator, rounds=1, steps=10).selection().clusters
    kept = clusters[clusters["selected"]]
    assert (len(clusters), len(kept)) == (12, 6)
    assert sampled("picked", 1) == {
        (row.source_episode, frame * 10 // fps)
        for row in kept.itertuples()
        for frame in range(row.from_frame, row.to_frame + 1)
    }


def test_a_recipe_samples_just_the_frames_that_it_names():
    target, other = dataset("a", motions(2)), dataset("b", motions(2, 1))

    @settings(max_examples=5)
    @given(st.sets(st.integers(1, 39), min_size=1))
    def check(frames):
        mixed(target, rough(other, frames={1: format_episodes(sorted(frames))}))
        assert {frame for episode, frame in sampled("mix", 1) if episode == 1} == frames

    check()
    assert "frame 40 of episode 1, which has 40" in refusal(target, rough(other, frames={1: "3-40"}))


def test_windows_that_were_set_by_hand_stay():
    Path("sheet.csv").write_text("episode_index,sigma_min\n" + "".join(f"{n},0.{n + 1}\n" for n in range(4)))
    mixed(dataset("a"), {"repo_id": jittered("b", [1] * 4), "annotations": "sheet.csv"})
    rows = selected(keep=0.5).episodes_of(1)
    assert len(rows) == 2 and np.allclose(rows["sigma_min"], (rows["source_episode"] + 1) / 10)


def test_the_scores_go_to_the_hub_with_the_mixture(hub):
    mixed(dataset("a"), rough(dataset("b", motions(2, 1))))
    scores = selected(keep=0.5, segment=20).selection().clusters
    push("me/chosen", "picked", push_sources=True)
    assert (
        Mixture.open("me/chosen", LeRobotDataset("me/chosen").meta.root).selection().clusters.equals(scores)
    )
    assert Path.cwd().name.encode() not in hub.repos["me/chosen"].files["meta/recipe.yaml"]


def test_cameras_are_seen_once_and_count(monkeypatch):
    create, passes = timm.create_model, []

    def untrained(name, pretrained=False, **keys):
        model = create(name, **keys)
        model.register_forward_hook(lambda *_: passes.append(name))
        return model

    monkeypatch.setattr(timm, "create_model", untrained)
    mixed(
        add_camera(dataset("a"), "top"),
        rough(add_camera(jittered("b", [1] * 3), "top")),
        rough(dataset("c", motions(2, 2))),
    )
    seeing, count = selected(backbone="test_resnet").selection().clusters["score"], len(passes)
    selected(backbone="test_resnet", seed=1)
    assert len(passes) == count > 0 and not seeing.equals(
        selected(backbone=None).selection().clusters["score"]
    )
    monkeypatch.setattr(timm, "create_model", create)
    with pytest.raises(AmbientError, match="--backbone=null"):
        features._embedder("no_such_model")(torch.zeros(1, 3, 8, 8))


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--keep=10", "keep is a share"),
        ("--segment=0", "segment must"),
        ("--estimator=gradient", "metagradient or regression"),
        ("--new_root=mix", "would replace the mixture"),
        ("--new_root=a", "not a mixture"),
    ],
)
def test_bad_input_is_named_and_nothing_is_lost(flag, message, capsys):
    mixed(dataset("a"), rough(dataset("b", motions(2, 1))))
    before = digest(".")
    assert main([*FLAGS, flag]) != 0
    assert message in capsys.readouterr().err and digest(".") == before


def test_there_must_be_a_choice_and_a_target_to_hold_out():
    mixed(dataset("a"))
    with pytest.raises(AmbientError, match="0 suboptimal clusters"):
        selected()
    mixed({"repo_id": "a", "episodes": "0"}, rough(dataset("b", motions(2, 1))))
    with pytest.raises(AmbientError, match="two target episodes"):
        selected()
