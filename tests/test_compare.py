"""`lerobot-ambient compare`, and the statistics behind it."""

import json
import math
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from support import LAST, add_camera, command, dataset, digest, mixed, motions, rough

from lerobot_ambient import Mixture, Recipe, annotate, mix
from lerobot_ambient.cli import main
from lerobot_ambient.comparison.held_out import chunk_error
from lerobot_ambient.comparison.scores import estimate, rank, student_interval
from lerobot_ambient.comparison.variants import TARGET_ONLY, Variant, hold_out, recipe_for
from lerobot_ambient.tasks.catalogue import simulate

COMPARE = ["compare", "--repo_id=me/mix", "--root=mix", "--output_dir=out", "--batch_size=16"]


@pytest.fixture
def mixture():
    other = {"repo_id": dataset("c", motions(3, 2)), "kind": "other_task"}
    return mixed(dataset("a", motions(10)), rough(dataset("b", motions(30, 1))), other)


def results():
    return json.loads(Path("out/results.json").read_text())


def test_student_intervals_cover_the_mean_95_times_in_100():
    for count in (2, 3, 6, 7, 30):
        ends = np.array([*map(student_interval, np.random.default_rng(0).normal(size=(6000, count)))])
        assert ((ends[:, 0] < 0) & (ends[:, 1] > 0)).mean() == pytest.approx(0.95, abs=0.008)


def successes(*counts, episodes=100):
    rows = [
        (seed, f"{seed}/{n}", float(n < count)) for seed, count in enumerate(counts) for n in range(episodes)
    ]
    return pd.DataFrame(rows, columns=["seed", "episode", "success"])


def test_an_interval_is_wilsons_where_seeds_agree_and_students_where_they_do_not():
    assert estimate(successes(100, 100, 100), "success")["low"] == pytest.approx(
        300 / (300 + 1.96**2), abs=1e-4
    )
    assert estimate(successes(40, 50, 60), "success")["low"] == pytest.approx(0.5 - 0.4303 / 3**0.5, abs=1e-4)


@given(st.lists(st.integers(0, 20), min_size=1, max_size=5))
def test_an_interval_holds_its_mean(counts):
    own = estimate(successes(*counts, episodes=20), "success")
    assert 0 <= own["low"] <= own["mean"] <= own["high"] <= 1 and own["low"] < own["high"]
    assert own["seeds"] == [count / 20 for count in counts]


def test_a_sweep_takes_the_most_successes_and_then_the_smoothest():
    tables = [successes(count).assign(roughness=rough) for count, rough in ((90, 1), (91, 9), (91, 5))]
    assert min(tables, key=rank) is tables[2]


def test_the_held_out_error_has_its_closed_form_and_does_not_reward_collapse():
    first, second, truth = torch.randn(3, 20_000, 4, 2)
    real = torch.tensor([True, True, True, False]).expand(20_000, 4)
    truth[:, 3] = 100
    assert chunk_error(first, second, truth, real).mean() == pytest.approx(math.pi**-0.5, abs=0.01)
    assert chunk_error(0 * first, 0 * first, truth, real).mean() == pytest.approx(
        (2 / math.pi) ** 0.5, abs=0.01
    )


def test_variants_change_only_windows_and_share_and_leave_out_what_is_held_out(mixture):
    Path("sheet.csv").write_text(
        "repo_id,episode_index,sigma_min,sigma_max\nlocal/b,0,1,0\nlocal/b,1,0.7,0\n"
    )
    mixture = annotate("me/mix", "mix", import_path="sheet.csv")
    tuning, test = hold_out(mixture, 0.3)
    assert (len(tuning), len(test)) == (1, 2) and mixture.episodes["is_target"][tuning + test].all()
    kept = set(range(10)) - set(mixture.episodes["source_episode"][tuning + test])
    for variant, windows in {
        TARGET_ONLY: [],
        Variant("co_trained", 0.6): [(0, 0), (1, 1)],
        Variant("ambient", 0.6): [(0.3, 0), (0.7, 0), (1, 0.6)],
        Variant("ambient", 0.6, sigma_min=0.1): [(0.1, 0), (1, 0.6)],
        Variant("ambient", 0.6, sigma_max=0.2): [(0.3, 0), (0.7, 0), (1, 0.2)],
    }.items():
        made = mix(recipe_for(variant, mixture, tuning + test, variant.name, Path()))
        others = made.episodes[~made.episodes["is_target"]]
        assert set(made.episodes_of(0)["source_episode"]) == kept and len(others) == 32 * bool(windows)
        assert sorted(set(zip(others["sigma_min"], others["sigma_max"], strict=True))) == windows
        assert made.summary()["share"][0] == pytest.approx(variant.share or 1, abs=0.01)


def test_every_method_is_swept_and_scored_in_an_environment():
    mix(Recipe.load(simulate("sorting", Path("data"), 3, 9, 0), ["--root=mix"]))
    sweeps = [
        "--shares=[null,0.5]",
        "--sigma_max=[0.2]",
        "--fine_tune_rates=[0.0001]",
        "--steps=3",
        "--episodes=2",
        "--seeds=[0,1]",
    ]
    flags = [*COMPARE, *sweeps, "--env.type", "ambient_sorting", "--env.episode_length=6"]
    before = digest("mix")
    output = command("lerobot-ambient", *flags, "--policy.denoiser.width=32")
    methods = results()["methods"]
    assert [row["label"] in output for row in methods.values()] == [True] * 5 and digest("mix") == before
    assert [own["setting"]["share"] for own in methods["co_trained"]["sweep"]] == ["unweighted", 0.5]
    assert methods["fine_tuned"]["sweep"][1]["setting"] == {"share": 0.5, "steps": 1, "rate": 1e-4}
    for row in methods.values():
        runs = Path("out", row["checkpoints"])
        assert json.loads((runs / f"seed-1/train/{LAST}/config.json").read_text())["denoiser"]["width"] == 32
        episodes = pd.concat(map(pd.read_csv, runs.glob("*/test-*/scores.csv")))
        assert sorted(episodes["episode"]) == [f"0/{seed}" for seed in range(1000, 1004)]
        assert row["metrics"]["roughness"]["mean"] == pytest.approx(episodes["roughness"].mean(), rel=1e-4)
    (tuned,) = Path("out/runs/co_trained-share-0.5").glob("*/tuning-*/scores.csv")
    assert pd.read_csv(tuned)["episode"].tolist() == ["0/100000", "0/100001"]
    assert Path("out/results.png").read_bytes().startswith(b"\x89PNG")

    # Done work is not done again, and other settings are not passed off as these.
    before = digest("out/runs")
    assert main([*flags, "--policy.denoiser.width=32"]) == 0 and results()["methods"] == methods
    assert main([*flags, "--policy.denoiser.width=16"]) == 1 and digest("out/runs") == before


def test_without_an_environment_it_scores_held_out_episodes_seen_by_a_camera():
    actions = [own + 90 * (place % 2) for place, own in enumerate(motions(6))]  # far from those trained on
    mixed(add_camera(dataset("a", actions), "top"), rough(add_camera(dataset("b", motions(4, 1)), "top")))
    eyes = ["--policy.encoder.backbone=test_resnet", "--policy.encoder.pretrained=false", "--num_workers=1"]
    flags = ["--steps=2", "--seeds=[0]", "--methods=[target_only,ambient]", "--held_out=0.5"]
    assert "demonstrations' own roughness" in command("lerobot-ambient", *COMPARE, *eyes, *flags)
    alone, ambient = (row["metrics"] for row in results()["methods"].values())
    assert alone["error_ratio"]["mean"] == 1 and 1 < ambient["error"]["mean"] < 200
    scored = pd.read_csv(next(Path("out").rglob("scores.csv")))["episode"]
    scored = set(Mixture.open("me/mix", "mix").episodes["source_episode"][scored])
    for folder in Path("out/mixtures").iterdir():
        trained = set(Mixture.open("me/mix", folder).episodes_of(0)["source_episode"])
        assert len(trained) == 3 and len(scored) == 2 and not scored & trained


def test_a_killed_comparison_leaves_no_process_and_resumes_to_the_same_weights(mixture):
    flags = [*COMPARE, "--steps=300", "--seeds=[0]", "--methods=[ambient]", "--policy.denoiser.width=32"]
    with subprocess.Popen([Path(sys.executable).with_name("lerobot-ambient"), *flags]) as process:
        while not (last := list(Path().glob("out/runs/*/*/train/checkpoints/last"))):
            assert process.poll() is None
            time.sleep(0.02)
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    while any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children):
        time.sleep(0.02)
    assert int(last[0].resolve().name) < 300
    command("lerobot-ambient", *flags)
    assert "--resume=true" in (last[0].parents[2] / "train.log").read_text()
    command("lerobot-ambient", *flags, "--output_dir=whole")
    resumed, whole = (
        load_file(next(Path(folder).glob(f"runs/*/*/train/{LAST}/model.safetensors")))
        for folder in ("out", "whole")
    )
    assert all(torch.equal(resumed[name], whole[name]) for name in whole)


def test_a_failed_training_stops_the_rest_and_shows_why(mixture):
    output = command("lerobot-ambient", *COMPARE, "--policy.loss=other", succeeds=False)
    assert "loss must be 'denoising' or 'ambient'" in output and "Traceback" not in output
    assert len(list(Path("out").rglob("train.log"))) <= 2


def test_an_environment_that_does_not_fit_stops_it_before_any_training(mixture):
    output = command("lerobot-ambient", *COMPARE, "--env.type=ambient_maze", succeeds=False)
    assert "A trial of lerobot-eval failed" in output and not Path("out/runs").exists()


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--steps=0", "steps must be at least 1"),
        ("--shares=[1.5]", "between 0 and 1"),
        ("--sigma_min=[2]", "in [0, 1]"),
        ("--seeds=[1,1]", "seeds must differ"),
        ("--seeds=[600]", "from 0 to 494"),
        ("--methods=[best]", "got best"),
        ("--methods=[ambient_swept]", "needs values to sweep"),
        ("--ambient_shares=[0.1]", "--batch_size=22"),
        ("--held_out=0.1", "leaves out 1 of the 10"),
        ("--env.type=ambient_mace", "ambient_maze"),
        ("--policy.push_to_hub=true", "Leave out --policy.push_to_hub"),
        ("--output_dir=a", "is not a comparison"),
        ("--root=a", "no mixture in a"),
    ],
)
def test_bad_flags_stop_it_before_anything_is_written(mixture, flag, message, capsys):
    Path("a/settings.json").write_text("{}")
    before = digest(".")
    assert main([*COMPARE, flag]) == 1 and message in capsys.readouterr().err and digest(".") == before
