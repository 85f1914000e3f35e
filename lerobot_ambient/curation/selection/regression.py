"""Many small policies, trained together on random subsets; and a linear fit of their held-out losses."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .proxy import Batch, Proxy, State
from .rounds import BANDS, Round, subset_size

STEPS = 200
POLICIES = 256  # in a round
_WIDTH, _DEPTH, _BATCH = 24, 1, 32
_TOGETHER = 64  # policies at a time, so that they stay in the processor's cache


def subsets(seed: int, clusters: int) -> np.ndarray:
    """Which clusters each policy of a round gets, (M, C)."""
    return np.random.default_rng(seed).random((POLICIES, clusters)).argsort(1) < subset_size(clusters)


def held_out_losses(own: Round, masks: np.ndarray, steps: int) -> np.ndarray:
    """(M, bands), of policies that start alike and train on the clusters of `masks` (M, C)."""
    proxy, judged = Proxy(own.pool, _WIDTH, _DEPTH, own.seed), Batch(*(part[::5] for part in own.held_out))
    together = torch.func.vmap(proxy.losses)
    bands = functional.one_hot(
        (judged.angle / (math.pi / 2) * BANDS).long().clamp(max=BANDS - 1), BANDS
    ).float()
    found = []
    for group in torch.from_numpy(masks).split(_TOGETHER):
        members, state = (
            _members(group[:, own.pool.cluster]),
            State.start(proxy.initial.repeat(len(group), 1)),
        )
        for step in range(steps):
            weights = state.weights.detach().requires_grad_()
            loss = together(weights, own.batch(members, _BATCH, step)).mean(1).sum()
            state = state.updated(torch.autograd.grad(loss, weights)[0], step, steps)
        found.append(torch.func.vmap(proxy.losses, (0, None))(state.weights, judged) @ bands / len(bands))
    return torch.cat(found).numpy()


def _members(allowed: Tensor) -> Tensor:
    """Rows (M, K), spread evenly over those that each policy is allowed (M, N)."""
    rank = allowed.cumsum(1)
    most = int(rank[:, -1].max())
    return torch.searchsorted(rank, torch.arange(most) * rank[:, -1:] // most, right=True)


def fitted(masks: np.ndarray, losses: np.ndarray) -> np.ndarray:
    """Scores (C,), of which higher is better, from rounds' masks (R, M, C) and losses (R, M, bands).

    Ridge regression, since there may be more clusters than policies.
    """
    inputs = torch.from_numpy(masks).float()
    inputs = (inputs - inputs.mean(1, True)).flatten(0, 1)
    # Each round has a held-out set of its own, and each band counts alike.
    outputs = torch.from_numpy(losses - losses.mean(1, keepdims=True)).float()
    outputs = (outputs / outputs.std(1, keepdim=True).clamp(min=1e-12)).mean(2).flatten()
    gram = inputs.T @ inputs
    gram.diagonal().add_(0.5 * gram.diagonal().mean() + 1e-6)
    scores = -torch.linalg.solve(gram, inputs.T @ outputs).numpy()
    return scores / (scores.std() or 1)
