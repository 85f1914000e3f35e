"""Filling in the windows that nobody set, in a draft that is about to be written."""

from functools import cache

import numpy as np

from ..errors import refuse
from ..mixture.draft import Draft
from ..mixture.ingest import Part
from .blind_spot import doubts
from .chunks import Chunks, Motions, pool
from .classifier import FOLDS
from .sigmas import HIGHEST, SigmaEstimator

DEFAULT_SIGMA_MAX = 0.6  # for other_task and failed; docs/results.md has the sweep


def fill_windows(draft: Draft) -> None:
    """Check that rough sources are the same task, then estimate their `sigma_min`."""

    def motions(part: Part) -> Motions:
        return Motions(part.table.columns, part.episodes, draft.coding)

    @cache
    def target() -> Chunks:
        return pool([motions(part) for part in draft.targets])

    tasks = [text for part in draft.targets for text in part.record.tasks.values()]
    problems = []
    for part in draft.suboptimal:
        part.episodes = part.episodes.fillna({"sigma_max": DEFAULT_SIGMA_MAX})
        if part.record.kind != "rough":
            continue
        reasons = "; and ".join(doubts(target(), pool([motions(part)]), tasks, part.record.tasks.values()))
        if reasons and part.source.kind is None and part.episodes["sigma_min"].isna().any():
            problems.append(
                f"{part.record.repo_id}: {reasons}. Actions alone cannot tell, so state its `kind`: rough if "
                "it is the same task done worse, otherwise other_task or failed. On the command line: "
                f"--suboptimal='[{{repo_id: {part.source.repo_id or part.source.root}, kind: ...}}]'"
            )
        elif reasons:
            part.record.notes.append(f"is mixed as rough, though {reasons}.")
    refuse(problems)

    for part in draft.suboptimal:
        if part.episodes["sigma_min"].isna().any():
            source = motions(part)
            estimator = SigmaEstimator(target(), pool([source]), draft.recipe.seed)
            _estimate(part, source, estimator, draft.recipe.estimate_per)


def _estimate(part: Part, source: Motions, estimator: SigmaEstimator, per: str) -> None:
    unset, overall = part.episodes["sigma_min"].isna().to_numpy(), estimator.overall()
    part.curves = estimator.curves()
    if per == "chunk":
        estimates, rows = estimator.per_chunk(source)
        part.chunk_sigmas = np.where(
            np.repeat(unset, part.lengths), rows, np.repeat(part.episodes["sigma_min"], part.lengths)
        )
    else:
        estimates = estimator.per_episode(source) if per == "episode" else np.tile(overall, (len(unset), 1))
    part.episodes.loc[unset, ["sigma_min", "estimate_low", "estimate_high"]] = estimates[unset]

    text = f"sigma_min is estimated per {per}. As a whole it is {overall[0]:g}"
    text += f" (90% interval {overall[1]:g} to {overall[2]:g})."
    if estimator.floor:
        text += f" With fewer than {FOLDS} target episodes to compare, none is below {estimator.floor:g}."
    if overall[0] == HIGHEST:
        text += " It looks different at every level, so it hardly trains. Is its kind other_task?"
    part.record.notes.append(text)
