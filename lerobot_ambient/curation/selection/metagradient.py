"""The derivative of the final held-out loss by each cluster's weight, through the last optimiser steps."""

import warnings
from collections.abc import Callable

import numpy as np
import torch
from torch import Generator, Tensor

from .examples import Examples
from .proxy import Batch, Proxy, State, probed
from .rounds import BANDS, Round, subset_size

_TAIL = 60  # steps that are differentiated
_WIDTH, _DEPTH, _BATCH = 64, 2, 256
_BLOCK = 1024  # chunks at a time
_CLIP = 3.0  # times the mean size of a band's slopes
_NARROWING = 0.6  # of a round's number of clusters train in the next, until it is that of a subset
# A policy learns fewer by heart. Their slopes then vanish, and whatever was left out seems to help.
_LEAST_CLUSTERS, _LEAST_CHUNKS = 100, 2500


def default_steps(pool: Examples) -> int:
    """Fewer for a small pool, which would be learnt by heart."""
    return int(np.clip(len(pool.cluster) // 30, 200, 700))


def train(proxy: Proxy, state: State, batches: Callable[[int], Batch], steps: range, total: int) -> State:
    for step in steps:
        state = state.updated(proxy.gradient(state.weights, batches(step)), step, total)
    return state


def sensitivity(
    proxy: Proxy, state: State, batches: Callable[[int], Batch], tail: range, held_out: Batch
) -> Tensor:
    """The derivative (P,) of the final held-out loss by a vector that is added to every gradient of `tail`.

    The paper adds it at the first step alone. Momentum makes the answer to that swing, even in sign.
    Only the states are kept. Each step is then run again, last first, and differentiated by itself.
    """
    states = [state]
    for step in tail:
        states.append(train(proxy, states[-1], batches, range(step, step + 1), tail.stop))
    last = states.pop().weights
    slopes = State(proxy.gradient(last, held_out), torch.zeros_like(last), torch.zeros_like(last))
    total = torch.zeros_like(last)
    for step in reversed(tail):
        before = State(*(part.detach().requires_grad_() for part in states.pop()))
        gradient = proxy.gradient(before.weights, batches(step))
        after = before.updated(gradient, step, tail.stop)
        *earlier, by_gradient = torch.autograd.grad(after, (*before, gradient), slopes)
        slopes, total = State(*earlier), total + by_gradient
    return total


def slopes_along(proxy: Proxy, weights: Tensor, direction: Tensor, batch: Batch) -> Tensor:
    """Each example's gradient times `direction`, (N,), in one forward pass for all."""
    with torch.no_grad(), warnings.catch_warnings(action="ignore", category=FutureWarning):  # torch's own
        return torch.func.jvp(lambda own: proxy.losses(own, batch), (weights,), (direction,))[1]


def metagradients(own: Round, included: np.ndarray, steps: int) -> np.ndarray:
    """The slope (C, bands) of the held-out loss by the weight of each cluster, `included` (C,) or not.

    The chunks' slopes are scaled within their band of levels, and softly clipped, before they are averaged.
    Otherwise a few chunks at high noise would decide, and jitter, which harms at low noise, would pass.
    """
    pool, proxy = own.pool, Proxy(own.pool, _WIDTH, _DEPTH, own.seed)
    members = torch.from_numpy(included)[pool.cluster].nonzero()[:, 0]
    tail = range(steps - min(_TAIL, steps // 2), steps)

    def batches(step: int) -> Batch:
        return own.batch(members, _BATCH, step)

    state = train(proxy, State.start(proxy.initial), batches, range(tail.start), steps)
    direction = sensitivity(proxy, state, batches, tail, own.held_out)
    generator = Generator().manual_seed(own.seed)
    parts = [
        slopes_along(proxy, state.weights, direction, probed(pool.take(rows), BANDS, generator))
        for rows in torch.arange(len(pool.cluster)).split(_BLOCK)
    ]
    slopes = torch.cat(parts).view(-1, BANDS)
    # A chunk outside its window has a slope of 0, which says nothing of the band's spread.
    spread = (slopes.abs().sum(0) / slopes.count_nonzero(0).clamp(min=1)).clamp(min=1e-30)
    sums = slopes.new_zeros(pool.clusters, BANDS).index_add(0, pool.cluster, (slopes / spread / _CLIP).tanh())
    return (sums / pool.cluster.bincount()[:, None]).numpy()


def membership(rounds: list[np.ndarray], pool: Examples) -> np.ndarray:
    """Which clusters (C,) train next: all at first, and then ever fewer of the best so far.

    A policy that has seen mostly bad data does not know what to attend to, and so neither do its slopes.
    """
    clusters, share = pool.clusters, max(_NARROWING ** len(rounds), _LEAST_CHUNKS / len(pool.cluster))
    size = max(subset_size(clusters), _LEAST_CLUSTERS, round(clusters * share))
    return (-combined(rounds)).argsort().argsort() < size if rounds else np.ones(clusters, bool)


def combined(rounds: list[np.ndarray]) -> np.ndarray:
    """Scores (C,), of which higher is better. Every round counts alike."""
    scores = -np.mean([own / (own.std() or 1) for own in np.sum(rounds, 2)], 0)
    return scores / (scores.std() or 1)
