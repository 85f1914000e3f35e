"""Cameras, video files and format v2.1, as people really have them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import (
    DATA,
    EPISODES,
    add_camera,
    dataset,
    digest,
    edit_info,
    edit_table,
    frames,
    greys,
    mixed,
    motions,
    proposal,
    refusal,
    rough,
    shade,
)

TOP = "observation.images.top"


def test_cameras_with_other_names_are_paired_by_the_recipe():
    target, source = add_camera(dataset("a"), "top"), rough(add_camera(dataset("b", motions(2, 1)), "fixed"))
    source |= proposal(refusal(target, source))
    assert greys(frames(mixed(target, source), 1, 1)[TOP]) == pytest.approx(shade(1, np.arange(40)), abs=3)


def test_missing_extra_and_larger_cameras():
    target = add_camera(add_camera(dataset("a"), "top"), "wrist")
    source = add_camera(add_camera(dataset("b", motions(2, 1)), "top", (72, 128)), "side")
    shutil.rmtree("b/videos/observation.images.side")  # not used, so not needed
    mixture = mixed(target, rough(source))
    ours, theirs = frames(mixture, 0), frames(mixture, 1)
    assert ours.keys() == theirs.keys() and theirs[TOP].shape == ours[TOP].shape
    assert greys(theirs[TOP]) == pytest.approx(shade(0, np.arange(40)), abs=3)
    mask = "observation.images.wrist_padding_mask"
    assert ours[mask].all() and not theirs[mask].any() and theirs["observation.images.wrist"].min() > 0.4


def as_v21(root, version="v2.1"):
    root = Path(root)
    for episode, rows in pd.read_parquet(root / DATA).groupby("episode_index"):
        rows.to_parquet(root / f"data/chunk-000/episode_{episode:06d}.parquet")
        (folder := root / "videos/chunk-000" / TOP).mkdir(parents=True, exist_ok=True)
        (root / f"videos/{TOP}/chunk-000/file-{episode:03d}.mp4").rename(
            folder / f"episode_{episode:06d}.mp4"
        )
    listed = pd.read_parquet(root / EPISODES)[["episode_index", "tasks", "length"]]
    listed.to_json(root / "meta/episodes.jsonl", orient="records", lines=True)
    (root / "meta/tasks.jsonl").write_text(json.dumps({"task_index": 0, "task": "pick"}))
    for file in (DATA, EPISODES, "meta/tasks.parquet"):
        (root / file).unlink()
    paths = {
        "data_path": "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
        "video_path": "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
    }
    edit_info(root, lambda info: info.update(paths, codebase_version=version))
    return str(root)


def test_v21_works_untouched_and_v20_stops():
    target, source = add_camera(dataset("a"), "top"), as_v21(add_camera(dataset("b", motions(3, 1)), "top"))
    before = digest(source)
    items = frames(mixed(target, rough(source)), 1, 2)
    assert np.allclose(items["action"], motions(3, 1)[2]) and digest(source) == before
    assert greys(items[TOP]) == pytest.approx(shade(2, np.arange(40)), abs=3)
    assert "convert_dataset_v20_to_v21" in refusal(
        target, rough(as_v21(add_camera(dataset("c"), "top"), "v2.0"))
    )


def test_damaged_videos_are_found_by_mix():
    damaged = add_camera(dataset("b", motions(6, 1)), "top", extra_frames={1: -1, 2: 5})
    Path(f"b/videos/{TOP}/chunk-000/file-000.mp4").unlink()
    Path(f"b/videos/{TOP}/chunk-000/file-004.mp4").write_bytes(b"not a video")

    def shift(table):
        table.loc[3, [f"videos/{TOP}/from_timestamp", f"videos/{TOP}/to_timestamp"]] += 60

    edit_table(f"b/{EPISODES}", shift)
    mixture = mixed(add_camera(dataset("a"), "top"), rough(damaged))
    reasons = {episodes[0]: reason for reason, episodes in mixture.sources[1].left_out.items()}
    expected = [
        "is missing",
        "39 frames for its 40 rows",
        "45 frames for its 40 rows",
        "past the end",
        "cannot be read",
    ]
    assert len(reasons) == 5 and all(text in reasons[episode] for episode, text in enumerate(expected))
    assert all(text in str(mixture) and text in refusal(damaged) for text in expected)
    assert 'episodes: "5"' in refusal(damaged)
    assert mixed({"repo_id": damaged, "cameras": {"top": None}}).summary()["episodes"].tolist() == [6]


def test_wall_clock_timestamps_give_each_row_its_own_frame():
    def drift(table):
        table["timestamp"] = (3.7 + 1.31 * table["timestamp"]).astype(np.float32)

    edit_table(f"{add_camera(dataset('a'), 'top')}/{DATA}", drift)
    assert greys(frames(mixed("a"), 0, 1)[TOP]) == pytest.approx(shade(1, np.arange(40)), abs=3)
