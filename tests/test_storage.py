"""Nothing is lost: kills, moves, edited sources, and folders that are not ours."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from lerobot.datasets import LeRobotDataset, delete_episodes
from support import DATA, add_camera, dataset, edit_table, frames, mixed, motion, motions, opened, rough

from lerobot_ambient import AmbientError, Mixture
from lerobot_ambient.mixture import folder, table


def test_a_kill_at_any_moment_leaves_the_old_mixture_or_the_new():
    """A kill leaves the disk as it is, so look at the disk before every file operation of a mix."""
    target, source = dataset("a"), dataset("b", motions(4, 1))
    mixed(target, rough(source, 0.25))
    states, watching = [], [True]

    def snapshot():
        return {str(path): path.read_bytes() for path in Path("mix/meta").rglob("*") if path.is_file()}

    def look(event, args):
        if watching and (
            event in ("open", "os.rename", "os.remove", "os.rmdir") or event.startswith("ctypes.")
        ):
            watching.clear()
            states.append(snapshot())
            watching.append(True)

    old = snapshot()
    sys.addaudithook(look)
    try:
        mixed(target, rough(source, 0.5, episodes="0-1"))
    finally:
        watching.clear()
    new = snapshot()
    assert old != new and old in states and new in states and all(state in (old, new) for state in states)


def test_without_an_exchange_an_interrupted_swap_is_undone(monkeypatch):
    monkeypatch.setattr(folder, "_exchange", lambda *_: False)
    mixed(dataset("a"))
    assert len(mixed({"repo_id": "a", "episodes": "0-2"}).episodes) == 3
    Path("mix/meta").rename("mix/.mixing/old")
    with pytest.raises(KeyboardInterrupt), folder.replacing(Path("mix")):
        raise KeyboardInterrupt
    assert opened().num_episodes == 3


def test_a_failed_mix_and_a_new_one_keep_what_was_there():
    mixed(dataset("a"))
    Path("mix/notes.txt").write_text("mine")
    with pytest.raises(AmbientError):
        mixed("a", rough("./gone"))
    assert opened().num_episodes == 4
    mixed("a", rough(dataset("b", motions(1, 1))))
    assert opened().num_episodes == 5 and Path("mix/notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("root", "message"), [("b", "not a mixture"), ("a", "not a mixture"), ("a/mix", "inside it")]
)
def test_other_folders_are_never_written_to(root, message):
    dataset("a"), dataset("b")
    before = sorted(Path().rglob("*"))
    with pytest.raises(AmbientError, match=message):
        mixed("a", root=root)
    assert sorted(Path().rglob("*")) == before


@pytest.mark.parametrize("moved", ["project", "mixture", "sources"])
def test_moved_folders_still_open(moved, monkeypatch, tmp_path):
    Path("my project").mkdir()
    monkeypatch.chdir("my project")
    mixture = mixed(
        add_camera(dataset("data/a b"), "top"), root=str(tmp_path / "mix") if moved == "sources" else "mix"
    )
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(table.CACHE / mixture.sources[0].table)
    if moved == "mixture":
        shutil.move("my project/mix", "mix")
    else:
        shutil.copytree("my project", "elsewhere/deeper", copy_function=shutil.copy)
        shutil.rmtree("my project")
    if moved == "sources":
        monkeypatch.chdir("elsewhere/deeper")
    root = tmp_path / ("elsewhere/deeper/mix" if moved == "project" else "mix")
    assert np.allclose(frames(Mixture.open("me/mix", root), 0, 2)["action"], motions(4)[2])


@pytest.mark.parametrize("edit", ["value", "video", "appended", "removed"])
def test_a_changed_source_is_detected_on_open(edit):
    mixed(add_camera(dataset("a"), "top"))
    if edit == "value":
        edit_table(f"a/{DATA}", lambda rows: rows.__setitem__("action", rows["action"] * 1.01))
    elif edit == "video":
        next(Path("a").rglob("*.mp4")).unlink()
    else:
        shutil.rmtree("a")
        if edit == "appended":
            add_camera(dataset("a", motions(5)), "top")
    with pytest.raises(AmbientError, match="no longer in" if edit == "removed" else "local/a has changed"):
        opened()


def test_mixing_again_carries_lists_and_sigmas_to_the_same_motions():
    sigmas = {0: 0.125, 2: 0.25, 3: 0.375, 5: 0.5}
    Path("s.csv").write_text("episode_index,sigma_min\n" + "".join(f"{e},{s}\n" for e, s in sigmas.items()))
    recorded = motions(7, 1)
    sources = (
        {"repo_id": dataset("b", recorded), "episodes": "1, 4"},
        rough("b", 0.75, episodes="0, 2-3, 5-6", annotations="s.csv"),
    )

    def windows():
        mixture = mixed(*sources)
        found = {}
        for row in mixture.episodes.itertuples():
            actions = frames(mixture, row.source, row.source_episode)["action"]
            found[next(e for e, a in enumerate(recorded) if np.allclose(a, actions))] = row.sigma_min
        return found

    expected = sigmas | {1: 0, 4: 0, 6: 0.75}
    assert windows() == expected
    delete_episodes(LeRobotDataset("me/b", "b"), [0], output_dir="shorter", repo_id="me/b")
    shutil.rmtree("b"), os.rename("shorter", "b")
    del expected[0]
    assert windows() == expected and "renumbered" in str(Mixture.open("me/mix", "mix"))
    shutil.rmtree("b")
    dataset("b", [motion(99), *recorded[:0:-1]])
    assert windows() == expected and windows() == expected


def test_a_newer_format_is_refused():
    mixed(dataset("a"))
    path = Path("mix/meta/mixture.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(AmbientError, match="Upgrade"):
        opened()


def test_tables_unused_for_long_are_deleted_and_made_again():
    name = mixed(dataset("a", motions(2, 77))).sources[0].table
    os.utime(table.CACHE / name, (0, 0))
    mixed(dataset("b"), root="other")
    assert not (table.CACHE / name).exists()
    assert np.allclose(opened()[0]["action"], motions(2, 77)[0][0])
