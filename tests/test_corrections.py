"""DAgger recordings as sources."""

import shutil

import numpy as np
import pytest
import torch
from support import (
    DATA,
    add_camera,
    dataset,
    edit_info,
    edit_table,
    mixed,
    motions,
    new_policy,
    opened,
    rough,
    shade,
)

from lerobot_ambient import AmbientError, annotate
from lerobot_ambient.mixture.table import CACHE
from lerobot_ambient.noise import IS_TARGET, WINDOW

HUMAN = (np.arange(40) >= 10) & (np.arange(40) < 25)


def dagger(root, human=HUMAN, fps=10):
    """Two episodes, in which the gripper's command is 20 higher while the human drives."""
    actions = [np.c_[a[:, :5], 20 * human + np.arange(40) / 10] for a in motions(2, 5, fps=fps)]
    dataset(root, actions, fps=fps)
    edit_info(
        root,
        lambda info: info["features"].update(intervention={"dtype": "bool", "shape": [1], "names": None}),
    )
    edit_table(f"{root}/{DATA}", lambda table: table.insert(0, "intervention", np.tile(human, 2)))
    return root


def items_of(source, mixture):
    data = opened(episodes=mixture.episodes_of(source).index.tolist(), chunk=16)
    return torch.utils.data.default_collate(data.__getitems__(range(len(data))))


@pytest.mark.parametrize("fps", [10, 15])
@pytest.mark.parametrize("listed", ["target", "suboptimal"])
def test_the_humans_frames_are_target_and_no_chunk_spans_a_hand_over(listed, fps):
    teleop, fixes = dataset("a"), dagger("d", fps=fps)
    mixture = mixed([teleop, fixes]) if listed == "target" else mixed(teleop, fixes)
    assert mixture.summary()["kind"].tolist() == ["target", "target", "failed"]
    shutil.rmtree(CACHE / mixture.sources[1].table)  # as on another machine
    human, policy = items_of(1, mixture), items_of(2, mixture)
    assert (human["action"][..., 5] >= 20).all() and human[IS_TARGET].all() and not human[WINDOW].any()
    assert (policy["action"][..., 5] < 4).all() and (policy[WINDOW][:, 0] == 1).all()
    assert annotate("me/mix", "mix").episodes.equals(mixture.episodes)


def test_each_frame_of_a_stretch_has_its_own_picture():
    items = items_of(0, mixed(add_camera(dagger("d"), "top")))
    frame = (10 * (items["action"][:, 0, 5] - 20)).round().int()
    episode = (items["episode_index"] > items["episode_index"].min()).int()
    assert frame.unique().tolist() == list(range(10, 25))
    assert torch.allclose(
        255 * items["observation.images.top"].mean((1, 2, 3)), shade(episode, frame).float(), atol=3
    )


def test_corrections_alone_are_all_target_and_a_stated_kind_holds_for_the_human():
    assert mixed(dataset("a"), dagger("d", np.ones(40, bool))).summary()["kind"].tolist() == ["target"] * 2
    assert mixed("a", rough(dagger("e"))).summary()["kind"].tolist() == ["target", "rough", "failed"]


def test_the_policys_own_moves_widen_no_limit():
    narrow = dataset("a", [a / 3 for a in motions(4)])
    assert mixed(narrow, dagger("d", np.zeros(40, bool))).profile.limits == mixed(narrow).profile.limits


def test_a_recording_with_the_policys_own_frames_is_not_trained_on_whole():
    with pytest.raises(AmbientError, match="DAgger recording"):
        new_policy(opened(dagger("d")))
    with pytest.raises(AmbientError, match="no frame in which the human was driving"):
        mixed(dagger("e", np.zeros(40, bool)))
