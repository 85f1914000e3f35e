"""The sampler and the losses, against the paper's formulas."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lerobot_ambient import AmbientError
from lerobot_ambient.noise import CHUNK_STD, admits, buffered, closed_bands, to_angle, to_sigma
from lerobot_ambient.policy.batches import BatchGuard, HeldOutMean, smallest_batch
from lerobot_ambient.policy.denoisers import Condition, MlpConfig, Sizes
from lerobot_ambient.policy.objective import (
    ambient_regression,
    draw_levels,
    network_terms,
    ordinary_regression,
    pick_items,
)
from lerobot_ambient.policy.solver import solve, solver_angles

sigmas = st.integers(0, 100).map(lambda percent: percent / 100)
window_lists = st.lists(st.tuples(sigmas, sigmas), min_size=1, max_size=12)


@pytest.mark.parametrize("batch_size", [8, 64])
def test_level_and_source_frequencies_match_the_papers_sampler(batch_size):
    windows = torch.tensor([[0, 0], [0.3, 0], [1, 0.1], [0.6, 0.2]])
    weights = torch.tensor([0.5, 0.25, 0.15, 0.1])
    edges = torch.tensor([0, 0.1, 0.2, 0.3, 0.6, 1])
    counts, rounds, levels = torch.zeros(5, 4), 4000, 64
    for _ in range(rounds):
        sources = torch.multinomial(weights, batch_size, replacement=True)
        draw = pick_items(windows[sources], draw_levels(levels))
        counts.index_put_(
            (torch.bucketize(draw.sigma, edges) - 1, sources[draw.item]), torch.tensor(1.0), True
        )

    open_to = torch.tensor([[1, 0, 1, 1], [1, 0, 0, 1], [1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 0, 1]]) * weights
    assert torch.allclose(
        counts / counts.sum(1, keepdim=True), open_to / open_to.sum(1, keepdim=True), atol=0.012
    )
    # The levels keep their own distribution: none is starved for being open to little data.
    survival = 1 - (1 - open_to.sum(1)) ** batch_size
    assert torch.allclose(
        counts.sum(1) / (rounds * levels), to_angle(edges).diff() / (math.pi / 2) * survival, atol=0.003
    )


@given(window_lists)
def test_picks_stay_in_their_windows_and_only_shut_levels_are_dropped(windows):
    sigma = draw_levels(64)
    draw = pick_items(torch.tensor(windows), sigma)
    for level, item in zip(draw.sigma.tolist(), draw.item.tolist(), strict=True):
        assert level > windows[item][0] or level < windows[item][1]
    assert draw.sigma.tolist() == [
        s for s in sigma.tolist() if any(s > low or s < high for low, high in windows)
    ]


def test_angle_and_sigma_are_inverses():
    sigma = torch.linspace(0, 1, 101, dtype=torch.float64)
    assert torch.allclose(to_sigma(to_angle(sigma)), sigma)


@pytest.mark.parametrize(("floor", "sigma"), [(0.1, 0.5), (0.3, 0.36), (0.5, 0.95)])
def test_ambient_targets_regress_to_the_gaussian_posterior(floor, sigma):
    mean, std, a = 0.4, 0.6, math.sqrt(1 - sigma**2)
    clean, first, second = torch.randn(3, 1_000_000, dtype=torch.float64)
    terms = ambient_regression(mean + std * clean, torch.tensor(sigma), torch.tensor(floor), first, second)
    variance = a**2 * std**2 + sigma**2
    slope = a * std**2 / variance
    assert np.polyfit(terms.noisy, terms.clean, 1) == pytest.approx(
        [slope, mean * (1 - a * slope)], abs=0.005
    )
    assert np.polyfit(terms.noisy, terms.noise, 1) == pytest.approx(
        np.array([1, -a * mean]) * sigma / variance, abs=0.01
    )


def test_ambient_loss_is_the_papers_weighted_loss_on_the_floor_sample():
    clean, first, second, guess = torch.randn(4, 100, dtype=torch.float64)
    m, sigma = torch.tensor([0.3, 0.5], dtype=torch.float64)
    a, b, gap = (1 - sigma**2).sqrt(), (1 - m**2).sqrt(), sigma**2 - m**2
    terms = ambient_regression(clean, sigma, m, first, second)
    implied = (gap * guess + m**2 * a * terms.noisy) / (sigma**2 * b)
    weighted = (sigma**2 * b / gap) ** 2 * (implied - (b * clean + m * first)) ** 2
    assert torch.allclose((guess - terms.clean) ** 2, weighted)
    assert torch.allclose(a * terms.clean + sigma * terms.noise, terms.noisy)
    at_zero = ambient_regression(clean, sigma, 0 * m, first, second)
    assert all(map(torch.allclose, at_zero, ordinary_regression(clean, sigma, second)))


@given(st.floats(0.01, 0.95), st.floats(1.5, 20))
def test_buffer_admits_exactly_the_levels_whose_weight_is_below_it(m, buffer):
    sigma = torch.linspace(0.0011, 0.9993, 500, dtype=torch.float64)
    expected = (sigma > m) & (sigma**2 * (1 - m**2) / (sigma**2 - m**2) < buffer)
    assert torch.equal(admits(buffered(torch.tensor([m, 0], dtype=torch.float64), buffer), sigma), expected)


def test_network_terms_have_unit_variance():
    sigma = torch.tensor([0.01, 0.3, 0.99])[:, None]
    regression = ordinary_regression(CHUNK_STD * torch.randn(3, 100_000), sigma, torch.randn(3, 100_000))
    for term in network_terms(regression, sigma):
        assert torch.allclose(term.std(1), torch.ones(3), atol=0.01)


def test_solver_with_an_untrained_mlp_samples_the_gaussian_of_its_spectrum():
    denoiser = MlpConfig(width=8, depth=1).build(Sizes(8, 1, 8)).requires_grad_(False)
    condition = Condition(torch.zeros(4000, 8), torch.zeros(4000))
    chunks = solve(
        lambda x, angle: denoiser(x, angle, condition), torch.randn(4000, 8, 1), solver_angles(200, [])
    )
    power_law = torch.arange(1, 9) ** -1.5
    expected = CHUNK_STD * power_law / power_law.pow(2).mean().sqrt()
    assert torch.allclose((denoiser.basis @ chunks).std(0)[:, 0], expected, rtol=0.05)


@given(window_lists, st.integers(1, 10))
def test_solver_visits_a_level_outside_every_window(windows, steps):
    angles = solver_angles(steps, closed_bands(np.array(windows)))
    visited = to_sigma(torch.tensor(angles, dtype=torch.float64)).tolist()
    assert angles == sorted(angles, reverse=True) and angles[0] == math.pi / 2
    for low, high in windows:
        assert low <= high or any(high < sigma < low for sigma in visited)


def test_small_batch_is_refused_with_the_size_that_is_needed():
    assert 0.9**22 < 0.1 < 0.9**21 and smallest_batch(0.1) == 22
    with pytest.raises(AmbientError, match="--batch_size=22"):
        BatchGuard(0.1, resumed=False).check(torch.zeros(8, 2))
    guard = BatchGuard(0.1, resumed=True)
    for size in (3, 22, 3):  # an epoch's last batch is short
        guard.check(torch.zeros(size, 2))


def test_run_without_target_items_is_stopped():
    guard = BatchGuard(0.5, resumed=False)
    with pytest.raises(AmbientError, match="no target item"):
        for _ in range(100):
            guard.check(torch.tensor([[0.3, 0.0]] * 8))


@given(
    st.lists(st.tuples(st.floats(0, 5), st.integers(0, 8)), min_size=1).filter(lambda b: any(n for _, n in b))
)
def test_held_out_batches_average_to_the_mean_over_target_items(batches):
    mean = HeldOutMean()
    reported = [mean.add(torch.tensor(loss, dtype=torch.float64), items) for loss, items in batches]
    losses, items = np.array(batches).T
    assert np.mean(reported) == pytest.approx(losses @ items / items.sum(), abs=1e-9)
