"""`annotate`, with its sheet, and `propose`."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lerobot.datasets import LeRobotDataset, ScoreWriter
from support import dataset, jittered, mixed, motions, rough

from lerobot_ambient import AmbientError, Mixture, Recipe, annotate, export_sheet, mix, push
from lerobot_ambient.cli import main

ANNOTATE = ["annotate", "--repo_id=me/mix", "--root=mix"]


def sigmas(source=1, root="mix"):
    return Mixture.open("me/mix", root).episodes_of(source).set_index("source_episode")["sigma_min"].to_dict()


def import_rows(*rows):
    Path("edits.csv").write_text("\n".join(["repo_id,episode_index,sigma_min", *rows]))
    return annotate("me/mix", "mix", import_path="edits.csv")


@pytest.fixture
def mixture():
    return mixed(dataset("a", motions(6)), jittered("b", [1, 2, 3, 4, 5]))


def test_estimating_again_keeps_what_was_set_by_hand():
    Path("own.csv").write_text("episode_index,sigma_min\n1,0.77\n")
    own = {"repo_id": jittered("b", [1, 2, 3, 4, 5]), "annotations": "own.csv"}
    before = mixed(dataset("a", motions(6)), own, rough(dataset("c", motions(2, 2)), 0.42))
    Path("own.csv").unlink()
    assert main([*ANNOTATE, "--estimate_per=source"]) == 0
    after = sigmas()
    assert after.pop(1) == 0.77 and len(set(after.values())) == 1 and sigmas(2) == {0: 0.42, 1: 0.42}
    assert Mixture.open("me/mix", "mix").profile.coding == before.profile.coding


def test_only_edited_cells_of_the_sheet_become_set_by_hand(mixture):
    before = sigmas()
    assert main([*ANNOTATE, "--export_path=s.csv"]) == 0
    assert main([*ANNOTATE, "--export_path=s.csv"]) == 1
    sheet = pd.read_csv("s.csv")
    assert sheet["sigma_min"].tolist() == list(before.values())
    sheet.loc[2, "sigma_min"] = 0.9
    sheet.to_csv("s.csv", sep=";", decimal=",", index=False)
    assert main([*ANNOTATE, "--import_path=s.csv"]) == 0
    assert sigmas() == before | {2: 0.9}
    estimated = annotate("me/mix", "mix", seed=1).episodes_of(1)["estimate_low"].notna()
    assert sigmas()[2] == 0.9 and estimated.tolist() == [True, True, False, True, True]


def test_an_empty_cell_undoes_an_import(mixture):
    before = sigmas()
    export_sheet(import_rows("local/b,0,1", "local/b,1,0.5"), "s.csv")
    assert 0 not in sigmas() and pd.read_csv("s.csv")["sigma_min"].tolist()[:2] == [1, 0.5]
    import_rows("local/b,0,")
    assert sigmas() == before | {1: 0.5}


def test_imported_values_outlast_a_new_mix_of_a_renumbered_source(mixture):
    import_rows("local/b,3,0.9")
    shutil.rmtree("b")
    mixed("a", jittered("b", [1, 2, 3, 4, 5], keep=[1, 3, 4]))
    assert [episode for episode, sigma in sigmas().items() if sigma == 0.9] == [1]
    mix(Recipe.load("mix/meta/recipe.yaml", ["--root=copy"]))
    assert sigmas(root="copy") == sigmas()


def test_an_episode_that_was_marked_by_an_import_can_be_deleted(mixture):
    import_rows("local/b,3,0.9")
    shutil.rmtree("b")
    assert "episode 3, since deleted" in str(mixed("a", jittered("b", [1, 2, 3, 4, 5], keep=[0, 1, 2, 4])))
    assert 0.9 not in sigmas().values()


def test_imported_values_travel_to_the_hub(mixture, hub):
    import_rows("local/b,3,0.9")
    Path("mix").rename("kept")
    push("sheets/mix", "kept", push_sources=True)
    root = LeRobotDataset("sheets/mix").root
    assert "sheets/b,3,0.9" in (root / "meta/imported.csv").read_text()
    mix(Recipe.load(root / "meta/recipe.yaml", ["--root=mix"]))
    assert sigmas()[3] == 0.9


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("local/c,0,0.5", "must be one of local/b"),
        ("local/b,9,0.5", "episode 9"),
        ("local/b,0,2", r"\[0, 1\]"),
    ],
)
def test_a_bad_sheet_changes_nothing(mixture, row, cause):
    with pytest.raises(AmbientError, match=cause):
        import_rows("local/b,1,0.9", row)
    assert Mixture.open("me/mix", "mix").episodes.equals(mixture.episodes)


def test_names_in_the_sheet_are_distinct_and_stay_text():
    sources = [rough("=1+1/b", root=dataset(name, motions(2, seed))) for seed, name in enumerate("bc", 1)]
    export_sheet(mixed(dataset("a"), *sources), "s.csv")
    assert pd.read_csv("s.csv")["repo_id"].unique().tolist() == ["'=1+1/b", "'=1+1/b #2"]
    import_rows("'=1+1/b #2,1,0.6")
    assert (sigmas(1), sigmas(2)) == ({0: 0.3, 1: 0.3}, {0: 0.3, 1: 0.6})


def test_propose_makes_the_clean_episodes_the_target(capsys):
    rng, actions = np.random.default_rng(0), motions(14, frames=60)
    actions[0] = actions[0] + rng.normal(0, 2, (60, 6))
    actions[1] = np.repeat(actions[1][:40], [1] * 20 + [21] + [1] * 19, axis=0)
    actions[2] = motions(1, 9, frames=200)[0]
    actions[3] = (2 * actions[3]).clip(-50, 50)
    actions[4] = 0 * actions[4]
    actions[5][9, 0] = np.nan
    flags = ["propose", f"--repo_id={dataset('all', actions)}", "--target_fraction=0.57"]
    assert main(flags) == 0 and "saturation" in capsys.readouterr().out
    recipe = Recipe.load("recipe.yaml")
    assert (recipe.target[0].episodes, recipe.suboptimal[0].episodes) == ("6-13", "0-5")
    assert main(["mix", "--config_path=recipe.yaml", "--root=mix"]) == 0
    assert main(flags) == 1 and "left alone" in capsys.readouterr().err


def test_propose_ranks_by_a_lerobot_score(capsys):
    data = LeRobotDataset("me/all", Path(dataset("all", motions(8))).absolute())
    writer = ScoreWriter(data, "judge", info={})
    for episode in range(8):
        writer.write_episode(episode, [0, 1], {"progress": [episode, episode + 1.0], "other": [0.0, 0.0]})
    writer.finalize()
    flags = ["propose", "--repo_id=me/all", "--root=all", "--score=judge"]
    assert main(flags) == 1 and "other, progress" in capsys.readouterr().err
    assert main([*flags, "--score_column=progress"]) == 0
    assert Recipe.load("recipe.yaml").target[0].episodes == "3-7"
