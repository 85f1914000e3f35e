"""The two estimators, against finite differences and against retraining."""

import numpy as np
import pandas as pd
import pytest
import torch

from lerobot_ambient import SelectConfig
from lerobot_ambient.curation.selection import metagradient, scoring
from lerobot_ambient.curation.selection.examples import Examples
from lerobot_ambient.curation.selection.proxy import Batch, Proxy, State, noised, probed
from lerobot_ambient.curation.selection.rounds import Round

CLUSTERS = 10


def problem(seed, dtype=torch.float32):
    """A target of 8 clusters, and a pool in which each cluster's actions are off by an amount of its own."""
    generator = torch.Generator().manual_seed(seed)
    law, fault = torch.randn(2, 8, generator=generator) / 4, torch.randn(8, generator=generator) / 2

    def made(offsets):
        cluster = torch.arange(len(offsets)).repeat_interleave(32)
        seen = torch.randn(len(cluster), 2, generator=generator)
        coded = (
            seen @ law
            + offsets[cluster, None] * fault
            + torch.randn(len(cluster), 8, generator=generator) / 10
        )
        return Examples(coded.view(-1, 4, 2).to(dtype), seen.to(dtype), torch.zeros(len(cluster), 2), cluster)

    return made(torch.zeros(8)), made(torch.randperm(CLUSTERS, generator=generator) / CLUSTERS)


@pytest.mark.parametrize("seed", range(3))
def test_metagradients_match_finite_differences(seed):
    target, pool = problem(seed, torch.float64)
    own, proxy, tail = Round.make(target, pool, seed, 0), Proxy(pool, 16, 1, seed), range(30, 50)

    def batches(step):
        return own.batch(torch.arange(len(pool.cluster)), 32, step)

    state = metagradient.train(proxy, State.start(proxy.initial), batches, range(tail.start), tail.stop)
    probes = probed(pool, 1, torch.Generator().manual_seed(seed))

    def final_loss(cluster, weight):
        added = proxy.gradient(state.weights, Batch(*(part[pool.cluster == cluster] for part in probes)))
        last = state
        for step in tail:
            last = last.updated(proxy.gradient(last.weights, batches(step)) + weight * added, step, tail.stop)
        return proxy.losses(last.weights, own.held_out).mean()

    direction = metagradient.sensitivity(proxy, state, batches, tail, own.held_out)
    slopes = metagradient.slopes_along(proxy, state.weights, direction, probes).view(CLUSTERS, -1).mean(1)
    measured = torch.stack([(final_loss(c, 1e-6) - final_loss(c, -1e-6)) / 2e-6 for c in range(4)])
    print("relative error", ((slopes[:4] - measured).norm() / measured.norm()).item())
    torch.testing.assert_close(slopes[:4], measured, rtol=1e-4, atol=1e-9)


def retrained(target, pool, left_out):
    """The target's loss after a training from scratch. All meet the same noise, or that would decide."""
    proxy, generator = Proxy(pool, 24, 1, 7), torch.Generator().manual_seed(7)

    def batches(step):
        batch = noised(pool, generator)
        return Batch(*(part[pool.cluster != left_out] for part in batch))

    last = metagradient.train(proxy, State.start(proxy.initial), batches, range(120), 120)
    return proxy.losses(last.weights, probed(target, 8, generator)).mean().item()


@pytest.mark.parametrize("seed", range(3))
def test_both_estimators_rank_clusters_as_leaving_each_out_does(seed):
    target, pool = problem(seed)
    without = [retrained(target, pool, cluster) for cluster in range(CLUSTERS)]
    for estimator, count, steps in (("metagradient", 2, 200), ("regression", 1, 60)):
        settings = SelectConfig("", "", estimator=estimator, rounds=count, steps=steps, seed=seed)
        correlation = (
            pd.Series(scoring.estimate(target, pool, settings)).rank().corr(pd.Series(without).rank())
        )
        print(estimator, round(correlation, 2))
        assert correlation >= 0.8


def test_a_cluster_has_no_say_outside_its_window():
    target, pool = problem(0)
    pool.window[pool.cluster == 3, 0] = 0.9
    slopes = metagradient.metagradients(Round.make(target, pool, 0, 0), np.ones(CLUSTERS, bool), 20)
    assert (slopes[3] != 0).tolist() == [False, False, False, True] and slopes[4].all()
