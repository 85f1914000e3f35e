"""The estimates of sigma_min, and the check on a source's kind."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import STATE, add_camera, dataset, frames, jittered, mixed, motions, rough

from lerobot_ambient import AmbientError
from lerobot_ambient.curation.classifier import LEVELS
from lerobot_ambient.curation.sigmas import GAP, HIGHEST, crossing
from lerobot_ambient.mixture import cameras
from lerobot_ambient.noise import WINDOW
from lerobot_ambient.tasks.sorting import demonstrate


def estimates(mixture, source=1):
    return mixture.episodes_of(source)["sigma_min"].to_numpy()


def rank_correlation(a, b):
    return np.corrcoef(pd.Series(a).rank(), pd.Series(b).rank())[0, 1]


@pytest.fixture
def teleop(real):
    """Splits the 40 episodes of so101_a and so101_b at random, and spoils the first 15 of the 30."""
    rows = [pd.read_parquet(f"{real(name)}/data") for name in ("so101_a", "so101_b")]
    episodes = [
        (np.stack(own["action"]), np.stack(own[STATE]))
        for table in rows
        for _, own in table.groupby("episode_index")
    ]

    def split(seed, spoil=lambda place, action, state: (action, state)):
        order = [episodes[place] for place in np.random.default_rng(seed).permutation(40)]
        rest = [spoil(place, *pair) if place < 15 else pair for place, pair in enumerate(order[10:])]
        target, source = (
            dataset(n, *zip(*part, strict=True), fps=30) for n, part in (("a", order[:10]), ("b", rest))
        )
        return estimates(mixed(target, source))

    return split


@pytest.mark.parametrize("seed", range(5))
def test_a_random_split_of_real_teleop_needs_no_noise(teleop, seed):
    found = teleop(seed)
    print(f"median {np.median(found)}, highest {found.max()}")
    assert np.median(found) <= 0.05


def test_sigma_rises_with_jitter_in_real_teleop(teleop):
    rng, sizes = np.random.default_rng(0), np.geomspace(0.5, 10, 15)
    found = teleop(
        7, lambda place, action, state: (action + rng.normal(0, sizes[place], action.shape), state)
    )
    print(f"rank correlation {rank_correlation(sizes, found[:15]):.2f}, highest untouched {found[15:].max()}")
    assert rank_correlation(sizes, found[:15]) >= 0.9 and found[15:].max() <= 0.05


def lag(place, action, state):
    return action[np.maximum(np.arange(len(action)) - 6, 0)], state


def pauses(place, action, state):
    speed = np.linalg.norm(np.gradient(action, axis=0), axis=1)
    halts = (speed > np.median(speed)) & (np.random.default_rng(place).random(len(action)) < 0.1)
    return (np.repeat(values, 1 + 8 * halts, axis=0) for values in (action, state))


def coarse_steps(place, action, state):
    return action[np.arange(len(action)) // 6 * 6], state


@pytest.mark.parametrize("fault", [lag, pauses, coarse_steps])
def test_other_faults_are_caught_in_real_teleop(teleop, fault):
    found = teleop(7, fault)
    print(f"{fault.__name__}: median {np.median(found[:15])}, untouched {np.median(found[15:])}")
    assert (found[:15] > 0.02).mean() >= 0.8 and (found[15:] <= 0.02).mean() >= 0.8


@pytest.mark.parametrize("ratio", [1.5, 2, 3])
def test_gaussian_data_agrees_with_the_closed_form(ratio):
    rng = np.random.default_rng(0)

    def white(name, deviation):
        actions = list(rng.normal(0, deviation, (40, 400, 1)))
        return dataset(name, actions, list(rng.normal(size=(40, 400, 1))), names=None)

    mixture = mixed(white("a", 1), white("b", ratio), chunk_size=8, estimate_per="source")
    # Noisy chunks are N(0, u I) and N(0, v I), so the best classifier is logistic in their squared norm.
    sigma = np.linspace(0.01, 0.99, 400)[:, None]
    u, v = ((1 - sigma**2) * (0.4 * deviation) ** 2 + sigma**2 for deviation in (1, ratio))
    norm = rng.chisquare(8, 5000)
    means = [(1 / (1 + (u / v) ** 4 * np.exp(w * norm * (1 / u - 1 / v) / 2))).mean(1) for w in (u, v)]
    exact = sigma[np.argmax(means[0] - means[1] <= GAP), 0]
    print(f"ratio {ratio}: estimate {estimates(mixture)[0]}, closed form {exact:.3f}")
    assert estimates(mixture) == pytest.approx(exact, abs=0.05)


def test_each_episode_gets_the_noise_that_it_needs():
    sizes = [0] * 10 + list(np.geomspace(1, 10, 10))
    mixture = mixed(dataset("a", motions(12)), jittered("b", sizes))
    found, own = estimates(mixture), mixture.episodes_of(1)
    assert (
        np.median(found[:10]) == 0 and found[10:].min() > 0 and rank_correlation(sizes[10:], found[10:]) > 0.9
    )
    assert (own["estimate_low"] <= found).all() and (own["estimate_high"] >= found).all()
    assert frames(mixture, 1, 19)[WINDOW].unique().tolist() == pytest.approx([0, found[19]])


def test_a_fault_that_only_one_episode_has_is_caught():
    found = estimates(mixed(dataset("a", motions(12)), jittered("b", [0] * 19 + [6])))
    assert found[-1] > 0.1 and np.median(found) == 0


def test_per_chunk_estimates_follow_the_fault_within_an_episode():
    rng, clean = np.random.default_rng(0), motions(12, 1, frames=120)
    actions = [a + rng.normal(0, 4, a.shape) * (np.arange(120) >= 60)[:, None] for a in clean]
    source = dataset("b", actions, [np.r_[a[:1], a[:-1]] for a in clean])
    mixture = mixed(dataset("a", motions(12, frames=120)), source, estimate_per="chunk")
    items = frames(mixture, 1, 3)
    sigma, frame = items[WINDOW][:, 0], items["frame_index"]
    assert sigma[frame < 40].median() < 0.02 and sigma[(frame > 60) & (frame < 100)].min() > 0.05
    assert 0.5 <= mixture.profile.scarcest_share < 0.8


def test_a_target_too_small_to_tell_gets_more_noise():
    mixture = mixed(dataset("a", motions(3)), dataset("b", motions(8, 1)))
    assert estimates(mixture).min() >= 0.3 and "fewer than 5 target episodes" in str(mixture)


def test_estimates_are_seeded_and_decode_no_video(monkeypatch):
    monkeypatch.setattr(cameras, "decode_video_frames", None)
    sources = add_camera(dataset("a", motions(6)), "top"), add_camera(jittered("b", [3] * 6), "top")
    first, again, other = (estimates(mixed(*sources, seed=seed)).tolist() for seed in (0, 0, 1))
    assert first == again != other and first == pytest.approx(other, abs=0.1)


@pytest.mark.parametrize("chunk_size", [1, 2, 5])
def test_very_short_chunks_and_one_episode_each(chunk_size):
    found = estimates(mixed(dataset("a", motions(1)), jittered("b", [2]), chunk_size=chunk_size))
    assert 0.3 <= found.item() <= HIGHEST


@given(st.floats(0.02, 0.9), st.floats(0.1, 5))
def test_the_crossing_of_a_straight_gap_is_exact(sigma, slope):
    assert crossing(GAP + slope * (sigma - LEVELS)) == pytest.approx(sigma, abs=1e-3)


def test_the_wrong_bins_stop_mix_until_the_kind_is_stated(tmp_path):
    rng = np.random.default_rng(0)
    for name, count, wrong_way in (("a", 12, False), ("same", 100, False), ("wrong", 100, True)):
        replace(demonstrate(count, wrong_way, rng), task="Sort.").save(tmp_path / name)
    assert "heads elsewhere" not in str(mixed("a", "same"))
    with pytest.raises(AmbientError, match=r"local/wrong: it heads elsewhere .* state its `kind`"):
        mixed("a", "wrong")
    assert "heads elsewhere" in str(mixed("a", rough("wrong")))
    own = mixed("a", {"repo_id": "wrong", "kind": "other_task"}).episodes_of(1)
    assert (own["sigma_min"] == 1).all() and own["sigma_max"].between(0.05, 0.7).all()


def test_another_task_text_stops_mix_until_the_kind_is_stated():
    target = dataset("a", task="Pick the cube.")
    assert len(mixed(target, dataset("b", motions(4, 1), task="pick the  cube")).episodes) == 8
    with pytest.raises(AmbientError, match=r"task text differs .*'Stack'"):
        mixed(target, dataset("c", motions(4, 1), task="Stack"))
    assert len(mixed(target, {"repo_id": "c", "kind": "rough"}).episodes) == 8
