"""How one source's rows become the mixture's: which columns, in which units, at which rate."""

from dataclasses import dataclass, field

import numpy as np
from lerobot.utils.constants import ACTION

from ..columns import frames_of, starts_of
from ..profile import Columns


@dataclass
class ColumnMap:
    """`mixture[:, d] = source[key][:, index[d]] * scale[d] + offset[d]`; NaN where `index[d]` is -1."""

    key: str | None
    index: list[int]
    scale: list[float]
    offset: list[float]

    def apply(self, columns: Columns) -> np.ndarray:
        if self.key is None:
            return np.full((len(columns["task_index"]), len(self.index)), np.nan, np.float32)
        scale = np.where(np.array(self.index) < 0, np.nan, self.scale).astype(np.float32)
        return columns[self.key][:, self.index] * scale + np.array(self.offset, np.float32)


@dataclass
class Alignment:
    """Attributes:
    columns: For each numeric feature of the mixture.
    cameras: The mixture's camera key -> the source's, for those that it has.
    stride: Source frames in one frame of the mixture.
    deltas: The action dimensions that are increments.
    """

    columns: dict[str, ColumnMap]
    cameras: dict[str, str]
    stride: float
    deltas: list[int] = field(default_factory=list)

    @property
    def source_keys(self) -> list[str]:
        return [column.key for column in self.columns.values() if column.key]

    def convert(self, raw: Columns) -> Columns:
        """The source's columns as the mixture's features, still at the source's rate."""
        return {key: column.apply(raw) for key, column in self.columns.items()} | {
            "task_index": raw["task_index"]
        }

    def resample(self, columns: Columns, lengths: np.ndarray) -> tuple[Columns, np.ndarray]:
        """Converted episodes at the mixture's rate, and their new lengths."""
        if self.stride == 1:
            return columns, lengths
        counts = np.ceil(lengths / self.stride - 1e-9).astype(int)
        first, size = np.repeat(starts_of(lengths), counts), np.repeat(lengths, counts)
        time = frames_of(counts) * self.stride
        resampled = {
            key: _interpolate(values, first + np.minimum(time, size - 1)) for key, values in columns.items()
        }
        resampled["task_index"] = columns["task_index"][first + self.source_frame(frames_of(counts), size)]
        # An increment is the change over one frame, so it is the running sum that is interpolated.
        increments = columns[ACTION][:, self.deltas]
        travelled = np.concatenate([np.zeros((1, len(self.deltas))), increments.cumsum(0, dtype=float)])
        start, end = (
            _interpolate(travelled, first + np.minimum(t, size)) for t in (time, time + self.stride)
        )
        resampled[ACTION][:, self.deltas] = end - start
        return resampled, counts

    def source_frame(self, frames: np.ndarray, source_length: np.ndarray | int) -> np.ndarray:
        """The source's frame nearest in time to each of the mixture's."""
        return np.minimum(np.rint(frames * self.stride).astype(int), source_length - 1)


def _interpolate(values: np.ndarray, at: np.ndarray) -> np.ndarray:
    below, above = np.floor(at).astype(int), np.ceil(at).astype(int)
    return values[below] + (values[above] - values[below]) * (at - below).astype(values.dtype)[:, None]
