"""DAgger recordings, whose `intervention` column says who was driving: the human or the policy."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..columns import INTERVENTION, frames_of, starts_of
from ..errors import AmbientError
from .alignment import Alignment
from .catalogue import Catalogue
from .recipe import Source


def split_by_driver(source: Source, is_target: bool, catalogue: Catalogue) -> list[tuple[Source, bool]]:
    """The entries that a recipe's entry stands for, each with whether it is target data.

    The human's frames are target, unless the entry says what is wrong with them. The policy's are `failed`.
    """
    if INTERVENTION not in catalogue.features:
        if source.driver:
            raise AmbientError(f"it has no '{INTERVENTION}' column to tell the driver by.")
        return [(source, is_target)]
    if source.driver:
        return [(source, is_target)]
    listed, existing = source.episode_list(), catalogue.episodes.index.to_numpy()
    flags = catalogue.read(existing if listed is None else np.intersect1d(existing, listed), [INTERVENTION])
    plain = replace(source, kind=None, weight=None, sigma_min=None, sigma_max=None, annotations=None)
    if is_target or source.kind in ("rough", "other_task") or source.sigma_min is not None:
        human, policy = (source, is_target), plain
    else:
        human, policy = (plain, True), source
    entries = [
        (flags.columns[INTERVENTION].any(), (replace(human[0], driver="human"), human[1])),
        (not flags.columns[INTERVENTION].all(), (replace(policy, driver="policy", kind="failed"), False)),
    ]
    return [entry for present, entry in entries if present] or [(source, is_target)]


def stretches(
    catalogue: Catalogue, episodes: pd.Index, lengths: np.ndarray, alignment: Alignment, driver: str
) -> pd.DataFrame:
    """One driver's unbroken stretches in `episodes`, of `lengths` (E,) at the mixture's rate.

    Returns:
        Each one's `place` among the episodes, `first_frame` and `frames`.
    """
    rows = catalogue.read(episodes.to_numpy(), [INTERVENTION])
    driving = (rows.columns[INTERVENTION][:, 0] != 0) == (driver == "human")
    place, frame = np.repeat(np.arange(len(lengths)), lengths), frames_of(lengths)
    time = starts_of(rows.lengths)[place] + np.minimum(frame * alignment.stride, rows.lengths[place] - 1)
    # A frame that is interpolated across a hand-over is neither driver's.
    own = driving[np.floor(time).astype(int)] & driving[np.ceil(time).astype(int)]
    begins = own & ((frame == 0) | ~np.roll(own, 1))
    sizes = np.bincount(begins.cumsum()[own] - 1)
    return pd.DataFrame({"place": place[begins], "first_frame": frame[begins], "frames": sizes})
