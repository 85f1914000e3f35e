"""For a dataset of mixed quality with no target yet: its episodes, best first, and a recipe from them."""

import numpy as np
import pandas as pd
from lerobot.datasets import LeRobotDataset, load_scores
from lerobot.utils.constants import ACTION

from ..columns import frames_of, starts_of
from ..errors import AmbientError
from ..mixture.catalogue import Catalogue
from ..mixture.matching import names_of
from ..mixture.numbering import format_episodes
from ..mixture.origin import Origin
from ..mixture.recipe import Recipe, Source
from .classifier import FOLDS

SIGNS = ["jerk", "pauses", "length", "saturation"]
# Differences smaller than these are no sign of anything, however alike the episodes are.
_LEAST_SPREAD = np.array([0.1, 0.03, 0.1, 0.03])


def rank_episodes(origin: Origin, score: str | None = None, score_column: str | None = None) -> pd.DataFrame:
    """`SIGNS` for each episode, and the `penalty` that orders them: NaN for one that is broken or still.

    Args:
        score: The name of a LeRobot score, whose mean over an episode then ranks it: higher is better.
    """
    catalogue = Catalogue(origin)
    if ACTION not in catalogue.features:
        raise AmbientError(f"{origin.repo_id} has no feature named 'action' to rank its episodes by.")
    episodes = catalogue.episodes.index
    rows = catalogue.read(episodes.to_numpy(), [ACTION])
    broken = np.repeat(episodes, rows.lengths)[~np.isfinite(rows.columns[ACTION]).all(1)]
    whole = (
        (rows.lengths == catalogue.episodes["length"].to_numpy())
        & (rows.lengths > 3)
        & ~episodes.isin(broken)
    )
    if whole.sum() < 2:
        raise AmbientError(
            f"{origin.repo_id} has fewer than two whole episodes, so there is nothing to rank."
        )
    names = names_of(catalogue.features[ACTION])
    table = _signs(rows.columns[ACTION][np.repeat(whole, rows.lengths)], rows.lengths[whole], names)
    table.index = episodes[whole]

    values = table.assign(jerk=np.log(table["jerk"] + 1e-3), length=np.log(table["length"]))
    # Quick is good, but much quicker than the quick ones was cut short.
    values["length"] = (values["length"] - values["length"].quantile(0.25)).abs()
    values -= values.median()
    deviations = values / np.maximum(1.48 * values.abs().median(), _LEAST_SPREAD)
    table["penalty"] = deviations.clip(-1, 10).sum(
        axis=1, skipna=False
    )  # one grave fault outweighs all merits
    if score:
        table["score"] = _mean_scores(origin, score, score_column)
        table["penalty"] = -table["score"].where(table["penalty"].notna())
    return table.reindex(episodes).sort_values("penalty", kind="stable")


def _signs(actions: np.ndarray, lengths: np.ndarray, names: list[str]) -> pd.DataFrame:
    starts, frames = starts_of(lengths), frames_of(lengths)
    low, high = np.quantile(actions, [0.001, 0.999], axis=0)
    scaled = (actions - low) / np.where(high > low, high - low, np.inf)

    def sizes(order: int) -> np.ndarray:
        """The norm (rows,) of the actions' difference of that order, within each episode."""
        differences = np.diff(scaled, order, axis=0, prepend=scaled[:order])
        return np.linalg.norm(differences, axis=1) * (frames >= order)

    speed = sizes(1)
    moving = speed > 0.1 * np.sqrt(np.median(np.add.reduceat(speed**2, starts) / lengths))
    first = np.minimum.reduceat(np.where(moving, frames, lengths.max()), starts)
    active = np.maximum.reduceat(np.where(moving, frames + 1, 0), starts) - first
    active = np.where(active > 0, active, np.nan)
    # A gripper is meant to be at its ends; so is an arm at rest, before and after.
    joints = (high > low) & np.array(["grip" not in name.lower() for name in names])
    pinned = (np.abs(scaled[:, joints] - 0.5) > 0.495).any(1) & moving
    signs = (
        np.sqrt(np.add.reduceat(sizes(3) ** 2, starts) / np.add.reduceat(speed**2, starts).clip(1e-12)),
        1 - np.add.reduceat(moving, starts, dtype=int) / active,
        active,
        np.add.reduceat(pinned, starts, dtype=int) / active,
    )
    return pd.DataFrame(dict(zip(SIGNS, signs, strict=True)))


def _mean_scores(origin: Origin, name: str, column: str | None) -> pd.Series:
    try:
        root = None if origin.commit else origin.folder
        dataset = LeRobotDataset(origin.repo_id, root, revision=origin.commit, download_videos=False)
        rows = load_scores(dataset, name, download=bool(origin.commit)).to_pandas()
    except (OSError, ValueError) as error:
        raise AmbientError(
            f"Cannot use the score {name!r} of {origin.repo_id}: {error}. Was it scored under that repo_id?"
        ) from error
    offered = (
        rows.drop(columns=["index", "episode_index", "frame_index"]).select_dtypes(["number", "bool"]).columns
    )
    column = column or (offered[0] if len(offered) == 1 else None)
    if column not in offered:
        raise AmbientError(f"Set score_column to one of the columns of {name!r}: {', '.join(offered)}.")
    return rows.groupby("episode_index")[column].mean()


def propose_recipe(source: Source, ranking: pd.DataFrame, fraction: float, repo_id: str) -> Recipe:
    """The best `fraction` of the episodes as target, but enough to estimate sigmas by."""
    if not 0 < fraction < 1:
        raise AmbientError(f"target_fraction must be between 0 and 1; got {fraction}.")
    count = min(max(FOLDS, round(fraction * len(ranking))), ranking["penalty"].count() - 1)
    if count < 1:
        raise AmbientError("Fewer than two episodes move and could be ranked.")
    best, rest = (
        Source(source.repo_id, source.root, episodes=format_episodes(sorted(episodes)))
        for episodes in (ranking.index[:count], ranking.index[count:])
    )
    return Recipe(repo_id, target=[best], suboptimal=[rest])
