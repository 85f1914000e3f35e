"""Realising the weights: the order of a mixture's episodes, and how many indices each spans."""

import numpy as np
import pandas as pd

from ..columns import rows_of, sampled_frames, sampled_range, starts_of
from ..errors import AmbientError
from .ingest import Part
from .sheet import SIGMAS

MAX_INDICES = 250_000_000  # LeRobot's sampler holds eight bytes for each, in every process
# Less does as well or better (docs/results.md), but LeRobot's batch of 8 would too often hold no target item.
LEAST_AUTO_SHARE = 0.3


def settled_share(target_share: float | str | None, unweighted: float) -> float | None:
    """A recipe's share without `auto`, given the target's share of the frames."""
    if isinstance(target_share, str):
        return LEAST_AUTO_SHARE if unweighted < LEAST_AUTO_SHARE else None
    return target_share


def shares(parts: list[Part], sizes: np.ndarray, target_share: float | str | None) -> np.ndarray:
    """Each source's share of the items. In a list where none has a weight, every frame weighs the same."""
    is_target = np.array([part.record.kind == "target" for part in parts])
    unweighted = sizes[is_target].sum() / sizes.sum()
    target = 1 if is_target.all() else settled_share(target_share, unweighted) or unweighted
    given = np.array([part.source.weight or np.nan for part in parts])
    result = np.zeros(len(parts))
    for group, share in ((is_target, target), (~is_target, 1 - target)):
        weights = sizes[group] if np.isnan(given[group]).all() else np.nan_to_num(given[group], nan=1)
        result[group] = share * weights / weights.sum()
    return result


def lay_out(parts: list[Part], target_share: float | str | None) -> pd.DataFrame:
    """The episodes table. LeRobot samples indices uniformly, so a heavier episode spans more of them."""
    sampled = [sampled_frames(part.segments) for part in parts]
    sizes = np.array([frames.sum() for frames in sampled])
    per_frame = shares(parts, sizes, target_share) / sizes
    stretches = per_frame / per_frame.min()  # the lightest frames get one index each
    if (total := stretches @ sizes) > MAX_INDICES:
        raise AmbientError(
            f"These weights stretch {sizes.sum():,} frames over {total:,.0f} indices; "
            f"the limit is {MAX_INDICES:,}. "
            f"Give {parts[per_frame.argmin()].record.repo_id} a larger share, or fewer episodes."
        )

    tables = []
    for place, (part, frames, stretch) in enumerate(zip(parts, sampled, stretches, strict=True)):
        is_target = part.record.kind == "target"
        # --dataset.eval_split holds out each task's last episodes. So every source is spread evenly through
        # its task, and the target's first and last episodes stand at the very ends.
        by_task = part.segments.groupby("task")["row"]
        rank, count = by_task.cumcount(), by_task.transform("size")
        position = rank / (count - 1).clip(lower=1) if is_target else (rank + 0.5) / count
        tables.append(
            part.segments.drop(columns="motion").assign(
                source=place,
                is_target=is_target,
                length=np.diff(np.rint(frames.cumsum() * stretch), prepend=0).astype(int),
                position=position if len(parts) > 1 else 0,
            )
        )
    table = (
        pd.concat(tables)
        .sort_values("position", kind="stable")
        .drop(columns="position")
        .reset_index(drop=True)
    )
    starts = starts_of(table["length"].to_numpy())
    return table.assign(
        episode_index=table.index, dataset_from_index=starts, dataset_to_index=starts + table["length"]
    )


def window_shares(episodes: pd.DataFrame, chunk_sigmas: np.ndarray | None) -> pd.DataFrame:
    """One source's distinct windows, with the `length` in indices of each, from its rows of the table."""
    table = episodes[[*SIGMAS, "length"]]
    if chunk_sigmas is not None:
        first, sizes = episodes["row"].to_numpy() + sampled_range(episodes)[0], sampled_frames(episodes)
        table = pd.DataFrame(
            {
                "sigma_min": chunk_sigmas[rows_of(first, sizes)],
                "sigma_max": np.repeat(episodes["sigma_max"], sizes),
                "length": np.repeat(episodes["length"] / sizes, sizes),
            }
        )
    return table.groupby(list(SIGMAS)).sum().reset_index()
