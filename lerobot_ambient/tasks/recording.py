"""Saving generated demonstrations as a LeRobot dataset."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from lerobot.datasets import DEFAULT_DATA_PATH, LeRobotDataset
from lerobot.utils.constants import ACTION, OBS_STATE

from ..columns import frames_of, starts_of
from ..mixture.metadata import column_stats, write_metadata
from ..profile import Columns

FPS = 10  # of every task


def fresh_seed(rng: np.random.Generator) -> int:
    """For a demonstration's start, far from any evaluation's seeds."""
    return int(rng.integers(2**32, 2**62))


@dataclass
class Demonstrations:
    """Attributes:
    episodes: Each a feature -> (frames, dimensions), or (frames, height, width, channels) of a camera.
    names: Of the dimensions of the action, and of the state.
    """

    episodes: list[Columns]
    names: tuple[str, ...]
    task: str

    def save(self, root: Path) -> None:
        names = {key: list(self.names) for key in (ACTION, OBS_STATE)}
        if any(values.shape[3:] == (1,) for values in self.episodes[0].values()):
            return self._record(root, names)
        columns = {key: np.concatenate([own[key] for own in self.episodes]) for key in self.episodes[0]}
        lengths = np.array([len(own[ACTION]) for own in self.episodes])
        write_dataset(root, columns, lengths, names, FPS, self.task)

    def _record(self, root: Path, names: dict[str, list[str]]) -> None:
        """By LeRobot's own recorder, so that depth becomes the video that a real camera's does."""
        features = _features(self.episodes[0], names)
        for feature in features.values():
            if feature["shape"][2:] == (1,):
                feature |= {"dtype": "video", "info": {"is_depth_map": True}}
        dataset = LeRobotDataset.create(f"simulated/{root.name}", FPS, features, root)
        for episode in self.episodes:
            for row in zip(*episode.values(), strict=True):
                frame = (own if own.dtype == np.uint8 else own.astype(np.float32) for own in row)
                dataset.add_frame(dict(zip(episode, frame, strict=True)) | {"task": self.task})
            dataset.save_episode(parallel_encoding=False)
        dataset.finalize()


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
    numbers = {key: values for key, values in columns.items() if values.ndim == 2}
    table = {key: _numbers(v) if key in numbers else _pictures(v) for key, v in columns.items()} | {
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
    write_metadata(root, _features(columns, names), episodes, [task], column_stats(numbers), fps=fps)


def _features(columns: Columns, names: dict[str, list[str]]) -> dict[str, dict[str, Any]]:
    return {
        key: {"dtype": "float32", "shape": values.shape[1:], "names": names.get(key)}
        if values.ndim == 2
        else {"dtype": "image", "shape": values.shape[1:], "names": ["height", "width", "channels"]}
        for key, values in columns.items()
    }


def _numbers(values: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(values.astype(np.float32).ravel(), values.shape[1])


def _pictures(pictures: np.ndarray) -> pa.Array:
    files = [{"bytes": cv2.imencode(".png", rgb[..., ::-1])[1].tobytes(), "path": None} for rgb in pictures]
    return pa.array(files, pa.struct({"bytes": pa.binary(), "path": pa.string()}))
