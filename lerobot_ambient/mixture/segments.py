"""Sampling only some frames of an episode. A chunk that starts at one still runs on through the others."""

import numpy as np
import pandas as pd

from ..errors import AmbientError
from .alignment import Alignment
from .recipe import read_numbers


def sampled_ranges(
    episodes: pd.DataFrame, frames: dict[int, str], alignment: Alignment, source_lengths: pd.Series
) -> pd.DataFrame:
    """Each run of frames that is sampled: its `place` among `episodes`, its `start` and its `stop`.

    Args:
        frames: A recipe's, by the source's own episode and frame numbers.
    """
    whole = pd.DataFrame(
        {"place": range(len(episodes)), "start": episodes["idle"], "stop": episodes["frames"]}
    )
    listed, runs = episodes["source_episode"].isin(frames), []
    for place, episode, first, idle, count in episodes.loc[
        listed, ["source_episode", "first_frame", "idle", "frames"]
    ].itertuples():
        wanted, length = read_numbers(frames[episode], "frames"), source_lengths[episode]
        if wanted[-1] >= length:
            raise AmbientError(f"frames names frame {wanted[-1]} of episode {episode}, which has {length}.")
        kept = np.isin(alignment.source_frame(first + np.arange(idle, count), length), wanted)
        edges = idle + np.flatnonzero(np.diff(kept, prepend=False, append=False))
        # A mixture lists every episode whose rows it holds, so one with no such frame keeps its last.
        runs += [(place, *ends) for ends in edges.reshape(-1, 2).tolist() or [[count - 1, count]]]
    ranges = pd.concat([whole[~listed], pd.DataFrame(runs, columns=whole.columns, dtype=int)])
    return ranges.sort_values(["place", "start"], ignore_index=True)
