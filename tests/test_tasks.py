"""The simulated tasks and their demonstrators."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gym_pusht.envs import PushTEnv
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import STATE, opened

from lerobot_ambient import Recipe, mix
from lerobot_ambient.cli import main
from lerobot_ambient.tasks import CHORES, chores, sorting
from lerobot_ambient.tasks.catalogue import TASKS
from lerobot_ambient.tasks.pushing import demonstrators
from lerobot_ambient.tasks.pushing.physics import CENTRE, GYM_PUSHT, Physics, Scenes
from lerobot_ambient.tasks.reaching.arm import ARM, skeleton
from lerobot_ambient.tasks.reaching.env import ReachingEnv
from lerobot_ambient.tasks.reaching.maze import MAZE
from lerobot_ambient.tasks.reaching.planners import demonstrate
from lerobot_ambient.tasks.reaching.world import box_distance

SCENE = "observation.environment_state"


def roughness(demonstrations):
    return np.mean([(np.diff(own["action"], 2, axis=0) ** 2).mean() for own in demonstrations.episodes])


@given(arrays(float, 7, elements=st.floats(-3, 3)))
def test_the_arm_is_a_product_of_rotations(pose):
    turn, points = np.eye(3), [np.array([0, 0, 0.34])]
    for joint, (angle, length) in enumerate(zip(pose, (0, 0.4, 0, 0.4, 0, 0.15, 0), strict=True)):
        c, s = np.cos(angle), np.sin(angle)
        turn = turn @ (
            [[c, 0, s], [0, 1, 0], [-s, 0, c]] if joint % 2 else [[c, -s, 0], [s, c, 0], [0, 0, 1]]
        )
        points += [points[-1] + length * turn[:, 2]] * (joint % 2)
    assert np.allclose(skeleton(pose), [*points, *(points[-1] + side * turn[:, 1] for side in (-0.07, 0.07))])


def test_distance_to_boxes():
    boxes = np.array([[[0, 0, 0], [2, 2, 2]], [[9, 0, 0], [10, 2, 2]]], float)
    points = np.array([[1, 1, 1.5], [5, 6, 1], [8, 1, 1]])
    assert np.allclose(box_distance(points, boxes), [-0.5, 5, 1])


@pytest.mark.parametrize("world", [MAZE, ARM], ids=["maze", "arm"])
def test_both_planners_succeed_in_the_environment_and_one_is_smooth(world):
    smooth, jagged = (demonstrate(world, 4, rough, np.random.default_rng(0)) for rough in (False, True))
    assert 4 * roughness(smooth) < roughness(jagged)
    for episode in smooth.episodes + jagged.episodes:
        env = ReachingEnv(world)
        env.path, env.goal = [episode[STATE][0]], episode[SCENE][0]
        assert next(step[4] for step in map(env.step, episode["action"]) if step[2])["is_success"]


def test_the_straight_way_to_the_arms_goal_fails():
    env = gymnasium.make("lerobot_ambient/Arm-v0")
    for seed in range(10):
        goal = env.reset(seed=seed)[0]["environment_state"]
        assert not next(step[4] for step in map(env.step, [goal] * 30) if step[2])["is_success"]


@pytest.mark.parametrize("offset", [0, 20, 50])
def test_our_model_of_gym_pusht_pushes_as_it_does(offset):
    env = PushTEnv()
    env.reset(options={"reset_to_state": [200 + offset, 170, 200, 200, 0]})
    scenes = Scenes(GYM_PUSHT, *np.array([[200 + offset + 170j], [0], [200 + 200j + CENTRE], [1]]))
    for depth in [*range(175, 215, 4), *[215] * 5]:
        state = env.step(np.array([200.0 + offset, depth]))[0]
        scenes.step(np.array([200 + offset + 1j * depth]))
    turn = np.exp(1j * state[4])
    assert abs(scenes.pusher[0] - complex(*state[:2])) < 1e-6 and abs(scenes.place[0] - 200 - 245j) > 10
    assert (
        abs(scenes.turn[0] - turn) < 0.05 and abs(scenes.place[0] - complex(*state[2:4]) - CENTRE * turn) < 3
    )


def test_friction_drags_the_block_sideways():
    def drift(friction):
        scenes = Scenes(Physics(friction, 1e4), *np.array([[-60j], [0], [0], [1]]))
        for _ in range(20):
            scenes.move(np.array([0.5 + 1j]))
        return scenes.place[0]

    assert np.allclose([drift(0), drift(0.2), drift(1)], [20j, 4 + 20j, 10 + 20j], atol=0.01)


def test_pushing_demonstrations_are_what_the_environment_shows(monkeypatch):
    monkeypatch.setattr(demonstrators, "fresh_seed", lambda _: 5)
    (episode,) = demonstrators.demonstrate(1, False, np.random.default_rng(0)).episodes
    env = gymnasium.make("lerobot_ambient/PushTKeypoints-v0")
    seen = env.reset(seed=5)[0]
    for action, scene in zip(episode["action"], episode[SCENE], strict=True):
        assert np.allclose(seen["environment_state"], scene)
        seen, _, _, _, info = env.step(action)
    assert info["is_success"]


@pytest.mark.parametrize("wrong_way", [False, True])
def test_the_wrong_bin_counts_as_motion_but_not_as_success(wrong_way, monkeypatch):
    monkeypatch.setattr(sorting, "fresh_seed", lambda _: 5)
    (episode,) = sorting.demonstrate(1, wrong_way, np.random.default_rng(0)).episodes
    env = gymnasium.make("lerobot_ambient/Sorting-v0")
    env.reset(seed=5)
    *earlier, last = (env.step(action)[4] for action in episode["action"])
    assert (earlier[-1]["metrics"]["motion"], last["metrics"]["motion"]) == (0, 1)
    assert last["is_success"] != wrong_way


@pytest.mark.parametrize("chore", CHORES)
def test_a_chores_demonstration_succeeds_at_it_and_not_at_others(chore, monkeypatch):
    for seed in range(5):
        monkeypatch.setattr(sorting, "fresh_seed", lambda _, seed=seed: seed)
        (episode,) = chores.demonstrate(chore, 1, np.random.default_rng(0)).episodes
        done = set()
        for asked in CHORES:
            env = gymnasium.make("lerobot_ambient/Chores-v0", chore=asked)
            env.reset(seed=seed)
            if [env.step(action)[4] for action in episode["action"]][-1]["is_success"]:
                done.add(asked)
        assert done == {chore, *["sort"] * (chore == "lamp_then_sort")}


def test_only_the_suboptimal_camera_is_shifted():
    def first(task, suboptimal):
        return (
            TASKS[task]
            .demonstrate(1, suboptimal, np.random.default_rng(0))
            .episodes[0]["observation.image"][0]
        )

    def centre(picture):
        return np.argwhere(picture.min(2) < 128).mean(0)

    assert (first("sorting_pixels", False) == first("sorting_shifted", False)).all()
    assert np.allclose(
        centre(first("sorting_shifted", True)) - centre(first("sorting_pixels", True)), 6, atol=1.5
    )


@pytest.mark.parametrize("task", TASKS)
def test_simulate_writes_what_mix_reads(task):
    assert main(["simulate", f"--task={task}", "--output_dir=a folder", "--target=2", "--suboptimal=3"]) == 0
    mixture = mix(Recipe.load("a folder/recipe.yaml", ["--root=mix"]))
    assert mixture.summary()[["kind", "episodes"]].to_numpy().tolist() == [
        ["target", 2],
        [TASKS[task].kind, 3],
    ]
    item = opened()[0]
    if "observation.image" in item:
        picture = (
            TASKS[task].demonstrate(1, False, np.random.default_rng([0, 0])).episodes[0]["observation.image"]
        )
        assert SCENE not in item and np.allclose(255 * item["observation.image"].permute(1, 2, 0), picture[0])


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--task=mace", "one of maze"), ("--target=0", "from 1 to"), ("--output_dir=.", "not empty")],
)
def test_simulate_refuses(flag, message, capsys):
    Path("mine").touch()
    assert main(["simulate", "--task=maze", flag]) == 1 and message in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["mine"]
