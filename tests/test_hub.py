"""Mixtures to and from a loopback Hub, with the real client."""

import io
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import add_camera, command, dataset, frames, mixed, motions, rough, train_flags

from lerobot_ambient import AmbientError, push
from lerobot_ambient.cli import main


def test_round_trip_fetches_only_what_is_used_at_the_pinned_commits(hub, tmp_path):
    add_camera(add_camera(dataset("borrowed", motions(4, 1)), "top"), "side")
    Path("borrowed/README.md").write_text("---\nlicense: cc-by-4.0\n---\n")
    pinned = hub.publish("friend/cubes", Path("borrowed"))
    Path("s.csv").write_text("episode_index,sigma_min,note\n1,0.4,private remark\n")
    target = add_camera(dataset(tmp_path / "my demos", task='<b>Réglez</b> "it" | [x](y)'), "top")
    Path(target, "diary.txt").write_text("private remark")
    mixed(
        target, rough("friend/cubes", episodes="1, 3", annotations=str(tmp_path / "s.csv")), target_share=0.5
    )

    with pytest.raises(AmbientError, match="--push_sources=true"):
        push("me/trip", "mix")
    assert not {"me/trip", "me/my-demos"} & hub.repos.keys()
    assert main(["push", "--repo_id=me/trip", "--root=mix", "--push_sources=true", "--private=true"]) == 0
    repo, own = hub.repos["me/trip"], hub.repos["me/my-demos"]
    assert repo.refs["v3.0"] == repo.refs["main"] and repo.private and own.private
    card = repo.files["README.md"].decode()
    assert f"`{pinned}` | cc-by-4.0 | rough | 2 | 50.0% | sigma &gt; 0.35 (0.3 to 0.4) |" in card
    assert own.refs["main"] in card and r'&lt;b&gt;Réglez&lt;/b&gt; "it" \| \[x\](y)' in card
    for name, content in (repo.files | own.files).items():
        text = (
            pd.read_parquet(io.BytesIO(content)).to_csv().encode() if name.endswith(".parquet") else content
        )
        assert not any(
            secret in text for secret in (tmp_path.name.encode(), b"../", b"private remark", b"hf_test")
        ), name

    # The source moves on, and another machine trains.
    hub.publish("friend/cubes", Path(dataset("replaced", motions(1, 5))))
    shutil.rmtree(target)
    hub.requests.clear()
    flags = train_flags(
        None,
        dataset__repo_id="me/trip",
        policy__encoder__pretrained="false",
        policy__encoder__backbone="test_resnet",
    )
    output = command(
        "lerobot-train",
        *flags,
        HF_HOME=str(tmp_path / "away"),
        HF_LEROBOT_HOME=str(tmp_path / "away/lerobot"),
    )
    assert "dataset.num_episodes=6" in output
    videos = {file for file in hub.downloads("friend/cubes") if file.endswith(".mp4")}
    assert videos == {f"videos/observation.images.top/chunk-000/file-00{episode}.mp4" for episode in (1, 3)}
    assert all(pinned in path for _, path in hub.requests if "friend/cubes" in path)


def test_a_recording_that_is_on_the_hub_already_is_pinned_not_uploaded(hub):
    recording = Path(add_camera(dataset(Path(os.environ["HF_LEROBOT_HOME"], "me/careful")), "top"))
    commit = hub.publish("me/careful", recording)
    mixed("me/careful")
    assert not hub.requests
    for _ in range(2):  # the second push moves the tag
        assert push("me/pinned", "mix").sources[0].commit == commit == hub.repos["me/careful"].refs["main"]
        assert hub.repos["me/pinned"].refs["v3.0"] == hub.repos["me/pinned"].refs["main"]

    hub.publish("me/careful", Path(add_camera(dataset("other", motions(4, 1)), "top")))
    with pytest.raises(AmbientError, match="differs from the local folder"):
        push("me/pinned", "mix", push_sources=True)


def test_push_never_overwrites_a_dataset(hub):
    commit = hub.publish("me/precious", Path(dataset("a")))
    mixed("a")
    with pytest.raises(AmbientError, match="not a mixture"):
        push("me/precious", "mix", push_sources=True)
    assert hub.repos["me/precious"].refs["main"] == commit


def test_a_revision_is_honoured_and_an_unknown_source_is_named(hub):
    first = hub.publish("friend/moving", Path(dataset("one")))
    hub.publish("friend/moving", Path(dataset("two", motions(4, 1))))
    assert np.allclose(frames(mixed("friend/moving"), 0)["action"], motions(4, 1)[0])
    assert np.allclose(
        frames(mixed({"repo_id": "friend/moving", "revision": first}), 0)["action"], motions(4)[0]
    )
    with pytest.raises(AmbientError, match=r"friend/nothing: .* the Hub did not give it"):
        mixed("friend/nothing")
