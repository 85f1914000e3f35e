"""The datasets that people really have: each is aligned to the target, or stops with the way out."""

from pathlib import Path

import numpy as np
import pytest
import torch
from lerobot.datasets import LeRobotDataset
from support import (
    JOINTS,
    NAMES,
    STATE,
    add_camera,
    dataset,
    edit_info,
    frames,
    greys,
    mixed,
    motion,
    motions,
    opened,
    proposal,
    refusal,
    rough,
    shade,
)

TOP = "observation.images.top"
TICK = 360 / 4096


@pytest.mark.parametrize("mixture_fps", [30, 10])
@pytest.mark.parametrize("fps", [30, 25, 15, 10])
def test_one_motion_at_any_rate_gives_the_targets_chunks(fps, mixture_fps):
    def record(name, rate):
        return add_camera(
            dataset(name, [motion(0, 4 * rate, rate)], [motion(0, 4 * rate, rate)], fps=rate), "top"
        )

    mixture = mixed(record("a", 30), rough(record("b", fps)), fps=mixture_fps)
    target, source = (frames(mixture, place, chunk=8) for place in (0, 1))
    inside = slice(3 * mixture_fps)
    assert np.allclose(target["action"][:, 0], motion(0, 4 * mixture_fps, mixture_fps), atol=1e-4)
    for key in ("action", STATE):  # a chord's error: amplitude * (frequency * step)^2 / 8
        assert (target[key] - source[key])[inside].abs().max() <= 50 * (2 / fps) ** 2 / 8
    nearest = np.rint(np.arange(3 * mixture_fps) * (fps / mixture_fps)).astype(int)
    assert greys(source[TOP][inside]) == pytest.approx(shade(0, nearest), abs=3)


@pytest.mark.parametrize("fps", [25, 15, 10, 50])
def test_deltas_add_up_at_any_rate(fps):
    def record(name, rate):
        path = motion(0, 4 * rate + 1, rate, joints=2)
        return dataset(name, [np.diff(path, axis=0)], [path[:-1]], fps=rate, names=["x", "y"])

    items, path = frames(mixed(record("a", 30), rough(record("b", fps))), 1), motion(0, 121, 30, joints=2)
    assert np.allclose(items["action"].sum(0), path[-1] - path[0], atol=1e-3)
    assert np.allclose(items["action"].cumsum(0), path[1:] - path[0], atol=0.25)


def test_actions_that_may_be_velocities_are_not_guessed_at():
    path = motion(0, 121, 30, joints=2)
    root = dataset("a", [30 * np.diff(path, axis=0)], [path[:-1]], fps=30, names=["x", "y"])
    assert "`deltas: [x, y]`" in refusal(root, fps=10)
    assert np.allclose(
        frames(mixed(root, fps=10, deltas=[]), 0)["action"], 30 * np.diff(path, axis=0)[::3], atol=1e-3
    )


@pytest.mark.parametrize("style", ["main_{}", "{}", "{}.pos"])
def test_joints_are_matched_by_name(style):
    order = [3, 0, 5, 1, 4, 2]
    source = dataset(
        "b", [a[:, order] for a in motions(2, 1)], names=[style.format(JOINTS[i]) for i in order]
    )
    mixture = mixed(dataset("a"), rough(source), rough(dataset("c", motions(2, 1))))
    for key in ("action", STATE):
        assert torch.equal(frames(mixture, 1)[key], frames(mixture, 2)[key])


def test_another_robot_joins_through_the_mapping_that_is_printed():
    actions, states = motions(2, 1, joints=4), motions(2, 2, joints=7)
    names = {"actions": list("abcd"), "state": list("abcdefg")}
    source = rough(dataset("b", actions, states, names=names, keys=("actions", "state")))
    target = dataset("a")
    source |= proposal(refusal(target, source))
    assert source["keys"] == {"action": "actions", STATE: "state"}
    source |= proposal(refusal(target, source))
    assert source["dimensions"]["action"] == dict(zip(NAMES, [*"abcd", None, None], strict=True))
    source["dimensions"][STATE] = dict(zip(JOINTS, [6, 0, "c", 3, None, None], strict=True))

    mixture = mixed(target, source)
    items = frames(mixture, 1)
    assert np.allclose(items["action"][:, :4], actions[0]) and np.allclose(
        items[STATE][:, 0], states[0][:, 6]
    )
    assert items["observation.action_mask"][0].tolist() == [True] * 4 + [False] * 2
    assert items["action"].isfinite().all() and frames(mixture, 0)["observation.action_mask"].all()


def test_pictures_inside_parquet_under_a_bare_key():
    features = {
        "actions": {"dtype": "float32", "shape": (6,), "names": None},
        "state": {"dtype": "float32", "shape": (6,), "names": None},
        "image": {"dtype": "image", "shape": (16, 16, 3), "names": ["height", "width", "channel"]},
    }
    recorder = LeRobotDataset.create("me/b", 10, features, root="b", use_videos=False)
    for episode, actions in enumerate(motions(2, 1, frames=12)):
        for frame, action in enumerate(actions.astype(np.float32)):
            picture = np.full((16, 16, 3), shade(episode, frame), np.uint8)
            recorder.add_frame({"actions": action, "state": action, "image": picture, "task": "pick"})
        recorder.save_episode()
    recorder.finalize()
    source = {"repo_id": "b", "keys": {"action": "actions", STATE: "state"}, "cameras": {"top": "image"}}
    for mixture, place in (
        (mixed(add_camera(dataset("a"), "top"), source | rough("b")), 1),
        (mixed(source, root="own"), 0),
    ):
        assert greys(frames(mixture, place, 1)[TOP]) == pytest.approx(shade(1, np.arange(12)), abs=0.01)


@pytest.mark.parametrize("robot", ["so100", "so101", "so101_follower", "so_follower"])
def test_harmless_differences_are_accepted(robot):
    first = {"shape": [3, 32, 48], "names": ["channels", "height", "width"], "video_info": {"video.fps": 10}}
    odd = add_camera(dataset("b", motions(2, 1)), "top")
    edit_info(odd, lambda info: (info.update(robot_type=robot), info["features"][TOP].update(first)))
    plain = add_camera(dataset("a"), "top")
    for sources in ((plain, rough(odd)), (odd, rough(plain))):
        mixture = mixed(*sources)
        assert frames(mixture, 1)[TOP].shape == (40, 3, 32, 48) and not mixture.remarks(1)


def readings(units, seed):
    """One arm's motion as its servos would report it, and the same in degrees."""
    degrees = [
        np.rint((a + np.array([0, -50, 40, 0, 0, 0])) / TICK) * TICK
        for a in motions(4, seed, frames=300, fps=30)
    ]
    convert = {
        "degrees": lambda a: a,
        "percent": lambda a: a / np.array([1.15, 1.04, 0.97, 1.01, 1.7]),
        "radians": np.deg2rad,
        "ticks": lambda a: a / TICK + 2048,
        "old_degrees": lambda a: a * [1, -1, 1, 1, 1] + [0, 90, 90, 0, 0],
    }[units]
    return [np.c_[convert(a[:, :5]), a[:, 5]] for a in degrees]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("percent", other) for other in ("degrees", "radians", "ticks", "old_degrees")]
    + [("degrees", other) for other in ("percent", "old_degrees")],
)
def test_other_units_stop_with_a_conversion_that_is_right(ours, theirs):
    target, source = dataset("a", readings(ours, 0)), dataset("b", readings(theirs, 1))
    assert f"add `units: {theirs}` to it and `units: {ours}` to the first target" in refusal(
        target, rough(source)
    )
    items = frames(mixed({"repo_id": target, "units": ours}, rough(source, units=theirs)), 1)
    expected = readings(ours, 1)[0][items["frame_index"]]
    assert np.allclose(items["action"], expected, atol=0.05) and np.allclose(
        items[STATE][1:], expected[:-1], atol=0.05
    )


def test_a_scale_and_offset_for_each_joint():
    target = dataset("a", motions(4, joints=2), names=["x", "y"])
    source = rough(dataset("b", [(a - [3, 0]) / 1000 for a in motions(4, 1, joints=2)], names=["x", "y"]))
    assert proposal(refusal(target, source))["scale"] == pytest.approx({"x": 1000, "y": 1000}, rel=0.2)
    mixture = mixed(target, source | {"scale": {"x": 1000, "y": 1000}, "offset": {"x": 3}})
    assert np.allclose(frames(mixture, 1)["action"], motions(4, 1, joints=2)[0], atol=1e-3)


def test_faulty_joints_are_reported_one_by_one():
    actions = motions(4, 1, frames=100)
    for action in actions:
        action[:, 4] += 160
    rng = np.random.default_rng(0)
    states = [
        np.c_[a[:, 0] + 17, -a[:, 1], rng.normal(size=100), a[:, 3], (a[:, 4] + 180) % 360 - 180, a[:, 5]]
        for a in actions
    ]
    mixture = mixed(
        {"repo_id": dataset("a"), "units": "degrees"}, rough(dataset("b", actions, states), units="degrees")
    )
    expected = [
        "shoulder_pan: action and state are 17 apart",
        "shoulder_lift has a flipped sign",
        "elbow_flex does not follow",
        "wrist_roll wraps",
    ]
    assert [note[: len(start)] for note, start in zip(mixture.remarks(1), expected, strict=True)] == expected
    assert not mixture.remarks(0)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_non_finite_action(value):
    actions = motions(4, 1)
    actions[2][9, 3] = value
    mixture = mixed(dataset("a"), rough(dataset("b", actions, motions(4, 1))))
    assert mixture.sources[1].left_out == {"NaN or infinity in 'action'": [2]}
    assert "episode 2: NaN or infinity in 'action'" in refusal("b")


@pytest.mark.parametrize("stats", [None, "{}", '{"action": {"mean": [9, 9, 9, 9, 9, 9]}}'])
def test_statistics_come_from_the_data_used(stats):
    path = Path(dataset("a"), "meta/stats.json")
    path.write_text(stats) if stats else path.unlink()
    mixed({"repo_id": "a", "episodes": "1-2"})
    found, used = opened().meta.stats["action"], np.concatenate(motions(4)[1:3])
    assert np.allclose(
        [found["mean"], found["std"], found["max"]], [used.mean(0), used.std(0), used.max(0)], atol=1e-4
    )


def test_leading_idle_frames_are_not_sampled_and_the_tail_is():
    move = motion(3)
    actions = [np.pad(move, ((idle, 20), (0, 0)), "edge") for idle in (0, 30, 90)] + [
        np.tile(move[0], (50, 1))
    ]
    noisy = [a + np.random.default_rng(0).integers(2, size=a.shape) * TICK for a in actions]
    mixture = mixed(dataset("a", actions, noisy))
    assert mixture.sources[0].left_out == {"motionless": [3]}
    for episode, idle in enumerate((0, 30, 90)):
        sampled = frames(mixture, 0, episode)["frame_index"].tolist()
        assert sampled == list(range(sampled[0], idle + 60)) and idle - 1 <= sampled[0] <= idle


def test_short_episodes_and_an_empty_source():
    actions = [motion(0, length) for length in (0, 1, 13)]
    mixture = mixed(dataset("a"), rough(dataset("b", actions)))
    assert mixture.sources[1].left_out == {"empty": [0], "motionless": [1]}
    first = {key: value[0] for key, value in frames(mixture, 1, 2, chunk=16).items()}
    assert np.allclose(first["action"], np.pad(actions[2], ((0, 3), (0, 0)), "edge"))
    assert first["action_is_pad"].tolist() == [False] * 13 + [True] * 3
    LeRobotDataset.create(
        "me/c", 10, {"action": {"dtype": "float32", "shape": (6,), "names": NAMES}}, root="c"
    ).finalize()
    assert "c: it has no episodes" in refusal("a", rough("c"))


def test_one_wild_episode_changes_no_scale_and_no_limit():
    tame = mixed(dataset("a"), rough(dataset("b", motions(5, 1)))).profile
    wild = mixed("a", rough(dataset("c", [*motions(5, 1), 100 * motion(9)]))).profile
    assert (wild.coding, wild.mean, wild.std) == (tame.coding, tame.mean, tame.std)
    assert max(wild.limits.high) <= 55 and max(wild.limits.step) <= 15


def test_all_problems_are_reported_in_one_go():
    broken = motions(4, 1)
    broken[0][3] = np.nan
    sources = (
        rough("./gone"),
        rough(dataset("c", names=list("uvwxyz"))),
        rough(dataset("d", readings("ticks", 1))),
    )
    message = refusal([dataset("a"), dataset("b", broken)], *sources)
    assert message.startswith("4 problems") and all(
        f"- {name}: " in message for name in ("./gone", "b", "c", "d")
    )


def test_real_rig_raises_no_false_alarm(real):
    mixture = mixed(real("so101_a"), rough(real("so101_b")), rough(real("so101_c")))
    assert mixture.summary()["episodes"].tolist() == [20, 20, 19]
    assert mixture.sources[2].left_out == {"motionless": [11]} and not any(s.notes for s in mixture.sources)


def test_real_old_calibration(real):
    target, old = real("so101_a"), real("so101_old_calibration")
    assert "`units: old_degrees` to it and `units: percent`" in refusal(target, rough(old))
    mixture = mixed({"repo_id": target, "units": "percent"}, rough(old, units="old_degrees"))
    ours, theirs = (frames(mixture, place)["action"][-1] for place in (0, 1))
    assert (ours - theirs)[1:3].abs().max() < 15  # both end folded at rest


def test_real_v21(real):
    target, source, koch = real("so101_old_calibration"), real("so101_v21"), real("koch_v21")
    mixture = mixed(target, rough(source, cameras={"laptop": "phone"}))
    assert list(mixture.sources[1].left_out.values()) == [[0]]
    assert opened()[len(opened()) // 2]["observation.images.laptop"].shape == (3, 480, 640)
    assert "episode 0: video" in refusal(source) and "is missing" in refusal(koch)
    assert mixed({"repo_id": source, "cameras": {"phone": None}}).summary()["episodes"].tolist() == [3]
    blind = {"repo_id": koch, "cameras": dict.fromkeys(["screwdriver", "side", "top"])}
    assert mixed(blind).summary()["episodes"].tolist() == [5]
    assert "gripper.pos: screwdriver.vel" in refusal(real("so101_a"), rough(koch))
