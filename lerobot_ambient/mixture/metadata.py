"""Writing the four files that make a `meta/` folder a LeRobot dataset's."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from lerobot.datasets import (
    CODEBASE_VERSION,
    DEFAULT_EPISODES_PATH,
    DEFAULT_QUANTILES,
    DatasetInfo,
    write_info,
    write_stats,
    write_tasks,
)
from lerobot.utils.constants import DEFAULT_FEATURES

from ..columns import spread_rows
from ..profile import Columns


def column_stats(columns: Columns) -> dict[str, dict[str, np.ndarray]]:
    """LeRobot's statistics for each feature. NaN marks an absent dimension, and is passed over."""
    stats = {}
    for key, values in columns.items():
        sample = values[spread_rows(len(values), 1_000_000)].astype(float)
        quantiles = np.nanquantile(sample, DEFAULT_QUANTILES, axis=0)
        stats[key] = {
            "min": np.fmin.reduce(values),
            "max": np.fmax.reduce(values),
            "mean": np.nanmean(sample, 0),
            "std": np.nanstd(sample, 0),
            "count": np.array([len(values)]),
        } | {f"q{round(100 * q):02d}": value for q, value in zip(DEFAULT_QUANTILES, quantiles, strict=True)}
    return stats


def write_metadata(
    root: Path,
    features: dict[str, Any],
    episodes: pd.DataFrame,
    tasks: list[str],
    stats: dict[str, Any],
    **info: Any,
) -> None:
    """Args:
    episodes: LeRobot's columns and any others, with one `task` in place of the list `tasks`.
    info: Further fields of `info.json`, with `fps`.
    """
    count = len(episodes)
    write_info(
        DatasetInfo(
            codebase_version=CODEBASE_VERSION,
            features=features | DEFAULT_FEATURES,
            total_episodes=count,
            total_frames=int(episodes["length"].sum()),
            total_tasks=len(tasks),
            splits={"train": f"0:{count}"},
            video_path=None,
            **info,
        ),
        root,
    )
    write_stats(stats, root)
    write_tasks(pd.DataFrame({"task_index": range(len(tasks))}, pd.Index(tasks, name="task")), root)
    table = pa.Table.from_pandas(
        episodes.drop(columns="task"), preserve_index=False
    ).replace_schema_metadata()
    texts = pa.array(episodes["task"].tolist(), pa.string())
    table = table.append_column(
        "tasks", pa.ListArray.from_arrays(np.arange(count + 1, dtype=np.int32), texts)
    )
    path = root / DEFAULT_EPISODES_PATH.format(chunk_index=0, file_index=0)
    path.parent.mkdir(parents=True)
    # One row group becomes one Arrow chunk, which maps without a copy, and eval_split searches fastest.
    pq.write_table(table, path, row_group_size=count)
