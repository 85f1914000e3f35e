"""Saving generated, state-only demonstrations as a LeRobot dataset."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from lerobot.datasets import DEFAULT_DATA_PATH

from ..columns import frames_of, starts_of
from ..mixture.metadata import column_stats, write_metadata
from ..profile import Columns


def write_dataset(
    root: Path, columns: Columns, lengths: np.ndarray, names: dict[str, list[str]], fps: int, task: str
) -> None:
    """All episodes at once, since `LeRobotDataset.add_frame` is made for recording in real time.

    Args:
        root: A folder that does not exist yet.
        names: Of the dimensions, for those features that have any.
    """
    root.mkdir(parents=True)
    frames, starts = frames_of(lengths), starts_of(lengths)
    table = {
        key: pa.FixedSizeListArray.from_arrays(values.astype(np.float32).ravel(), values.shape[1])
        for key, values in columns.items()
    } | {
        "timestamp": (frames / fps).astype(np.float32),
        "frame_index": frames,
        "episode_index": np.repeat(np.arange(len(lengths)), lengths),
        "index": np.arange(len(frames)),
        "task_index": np.zeros_like(frames),
    }
    path = root / DEFAULT_DATA_PATH.format(chunk_index=0, file_index=0)
    path.parent.mkdir(parents=True)
    pq.write_table(pa.table(table), path)

    episodes = pd.DataFrame({"episode_index": range(len(lengths)), "length": lengths, "task": task})
    episodes[["dataset_from_index", "dataset_to_index"]] = np.stack([starts, starts + lengths], 1)
    episodes[
        ["data/chunk_index", "data/file_index", "meta/episodes/chunk_index", "meta/episodes/file_index"]
    ] = 0
    features = {
        key: {"dtype": "float32", "shape": v.shape[1:], "names": names.get(key)} for key, v in columns.items()
    }
    write_metadata(root, features, episodes, [task], column_stats(columns), fps=fps)
