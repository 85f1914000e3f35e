"""From a mixture to its clusters' scores, a round at a time. Finished rounds are kept in the cache."""

from functools import partial

import numpy as np
import pandas as pd
from tqdm import trange
from xxhash import xxh3_128

from ...errors import AmbientError
from ...mixture.stored import Mixture
from ...mixture.table import CACHE
from . import metagradient, regression
from .examples import Examples, make_clusters, sample_examples
from .features import remembered
from .rounds import Round
from .settings import MAX_CLUSTERS, SelectConfig

_METHOD = 3  # raised whenever a round would come out otherwise, so that no cached one is taken for it


def score_clusters(mixture: Mixture, settings: SelectConfig) -> pd.DataFrame:
    """The suboptimal rows of `make_clusters`, each with its cluster's `score`."""
    table = make_clusters(mixture, settings.segment)
    counts = table.groupby("is_target")["cluster"].nunique()
    if (count := counts.get(False, 0)) < 2:
        raise AmbientError(
            f"{mixture.repo_id} has {count} suboptimal clusters, so there is no choice to make."
        )
    if count > (most := MAX_CLUSTERS[settings.estimator]):
        raise AmbientError(
            f"{settings.estimator} scores at most {most:,} clusters; got {count:,}. Use longer segments, "
            "or select from a part of the data at a time."
        )
    if counts[True] < 2:
        raise AmbientError("Scoring needs two target episodes: one to train on, and one to hold out.")
    target, pool = sample_examples(mixture, table, settings.backbone)
    if not pool.seen.shape[1]:
        raise AmbientError("The mixture has no state, so scoring needs a colour camera and a backbone.")
    rows = table[~table["is_target"]]
    return rows.assign(score=estimate(target, pool, settings)[rows["cluster"]])


def estimate(target: Examples, pool: Examples, settings: SelectConfig) -> np.ndarray:
    """A score (C,) for each of the pool's clusters."""
    by_regression = settings.estimator == "regression"
    steps = settings.steps or (regression.STEPS if by_regression else metagradient.default_steps(pool))
    digest = xxh3_128(repr((_METHOD, settings.estimator, steps, settings.seed)).encode())
    for part in (*target, *pool):
        digest.update(part.contiguous().numpy().data)
    (folder := CACHE / f"scores-{digest.hexdigest()}").mkdir(parents=True, exist_ok=True)
    folder.touch()

    masks: list[np.ndarray] = []
    results: list[np.ndarray] = []
    for number in trange(settings.rounds, desc="Scoring", disable=None):
        own = Round.make(target, pool, settings.seed, number)
        if by_regression:
            masks.append(regression.subsets(own.seed, pool.clusters))
            run = partial(regression.held_out_losses, own, masks[-1], steps)
        else:
            run = partial(metagradient.metagradients, own, metagradient.membership(results, pool), steps)
        results.append(remembered(folder / f"round-{number}.npy", run))
    if not np.isfinite(results).all():
        raise AmbientError("The small policies diverged, so nothing was selected. Try another --seed.")
    return (
        regression.fitted(np.array(masks), np.array(results))
        if by_regression
        else metagradient.combined(results)
    )
