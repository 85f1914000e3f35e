"""Serves a mixture's items to `LeRobotDataset`, which imports this module for our storage format."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import torch
from lerobot.configs import is_depth_map
from lerobot.datasets import BaseDatasetReader, LeRobotDatasetMetadata, resolve_episode_indices
from lerobot.datasets.feature_utils import check_delta_timestamps, get_delta_indices
from lerobot.utils.constants import ACTION

from ..actions import ACTION_MASK
from ..columns import sampled_range, starts_of
from ..images import is_declined, requested_size
from ..noise import IS_TARGET, WINDOW
from .cameras import Cameras, Stretch
from .frame_cache import cache_budget
from .items import Items
from .manifest import read_chunk_sigmas, read_manifest
from .table import Table
from .whereabouts import find_origins

_UNUSED = ("tasks", "estimate_low", "estimate_high")
_ABSENT = 128  # a missing camera's grey, for policies that do not read the mask


class MixtureReader(BaseDatasetReader):
    def __init__(
        self,
        meta: LeRobotDatasetMetadata,
        episodes: list[int] | None,
        delta_timestamps: dict[str, list[float]] | None,
        image_transforms: Callable | None,
        tolerance_s: float,
        return_uint8: bool,
        depth_output_unit: str,
        **_: Any,
    ) -> None:
        self.meta, self.return_uint8, self.depth_unit = meta, return_uint8, depth_output_unit
        chosen = resolve_episode_indices(episodes, meta.total_episodes)
        self.episodes = None if chosen is None else sorted(set(chosen))
        self.set_image_transforms(image_transforms)
        check_delta_timestamps(delta_timestamps or {}, meta.fps, tolerance_s)
        self.offsets = get_delta_indices(delta_timestamps or {}, meta.fps)

        cache_budget()  # a bad value stops here, not in a worker
        records = read_manifest(meta.root)
        origins = find_origins(meta.root, records)
        self.tables, self.cameras, self.task_indices = [], [], []
        self.tasks = meta.tasks.index.tolist()
        for place, (record, origin) in enumerate(zip(records, origins, strict=True)):
            self.tables.append(
                table := Table.of(record, origin, partial(self._episodes_of, place, slice(None)))
            )
            self.cameras.append(Cameras(origin, table, record.alignment, meta.fps))
            self.cameras[-1].fetch(self._episodes_of(place, self._chosen)["source_episode"].unique())
            self.task_indices.append(indices := np.zeros(max(record.tasks) + 1, int))
            indices[list(record.tasks)] = meta.tasks["task_index"][list(record.tasks.values())]

        alignments = [record.alignment for record in records]
        self.keys = list(alignments[0].columns)
        self.action_masks = np.array([alignment.columns[ACTION].index for alignment in alignments]) >= 0
        self.has_camera = {key: np.array([key in a.cameras for a in alignments]) for key in meta.camera_keys}

    def __getstate__(self) -> dict[str, Any]:
        # A worker maps the episodes table again, rather than receiving a copy.
        mapped = ("_episode", "_spans", "_chunk_sigmas")
        return {name: value for name, value in vars(self).items() if name not in mapped}

    @cached_property
    def _chunk_sigmas(self) -> list[np.ndarray | None]:
        return [read_chunk_sigmas(self.meta.root, place) for place in range(len(self.tables))]

    @cached_property
    def _episode(self) -> dict[str, np.ndarray]:
        table = self.meta.episodes.data
        return {name: table[name].to_numpy() for name in table.column_names if name not in _UNUSED}

    @property
    def _chosen(self) -> slice | list[int]:
        return slice(None) if self.episodes is None else self.episodes

    @cached_property
    def _spans(self) -> "Spans":
        return Spans(
            *(self._episode[name][self._chosen] for name in ("episode_index", "dataset_from_index", "length"))
        )

    def _episodes_of(self, place: int, chosen: slice | list[int]) -> pd.DataFrame:
        own, names = (
            self._episode["source"][chosen] == place,
            ("source_episode", "first_frame", "frames", "row"),
        )
        return pd.DataFrame({name: self._episode[name][chosen][own] for name in names}).sort_values("row")

    @property
    def num_frames(self) -> int:
        return len(self._spans)

    @property
    def num_episodes(self) -> int:
        return len(self._spans.episodes)

    @property
    def absolute_to_relative_idx(self) -> Mapping[int, int] | None:
        return None if self.episodes is None else self._spans

    def get_item(self, idx: int) -> dict[str, Any]:
        return dict(self.get_items([idx])[0])

    def get_items(self, indices: list[int]) -> Items:
        episode, step = self._spans.locate(np.array(indices, int))
        own = {name: values[episode] for name, values in self._episode.items()}
        start, stop = sampled_range(own)
        frame = start + step * (stop - start) // own["length"]
        source = own["source"]
        batch = {
            "index": own["dataset_from_index"] + step,
            "episode_index": episode,
            "frame_index": frame,
            "timestamp": (frame / self.meta.fps).astype(np.float32),
            "task_index": np.empty_like(frame),
            WINDOW: np.stack([own["sigma_min"], own["sigma_max"]], 1).astype(np.float32),
            IS_TARGET: own["is_target"],
        }
        if not self.action_masks.all():
            batch[ACTION_MASK] = self.action_masks[source]

        wanted = {}  # feature -> the frames to read, (items,) or (items, offsets)
        for key in (*self.keys, *self.has_camera):
            wanted[key] = frame
            if key in self.offsets:
                asked = frame[:, None] + self.offsets[key]
                wanted[key] = asked.clip(0, own["frames"][:, None] - 1)
                batch[f"{key}_is_pad"] = asked != wanted[key]
        for key in self.keys:
            batch[key] = np.empty((*wanted[key].shape, *self.meta.features[key]["shape"]), np.float32)
        for place in np.unique(source):
            mine, columns = source == place, self.tables[place].columns
            for key in self.keys:
                batch[key][mine] = columns[key][(wanted[key][mine].T + own["row"][mine]).T]
            row = own["row"][mine] + frame[mine]
            batch["task_index"][mine] = self.task_indices[place][columns["task_index"][row, 0].astype(int)]
            if (sigmas := self._chunk_sigmas[place]) is not None:
                batch[WINDOW][mine, 0] = sigmas[row]
        for key in self.keys:
            np.copyto(batch[key], self.meta.stats[key]["mean"], where=np.isnan(batch[key]))
        batch |= {f"{key}_padding_mask": has[source] for key, has in self.has_camera.items() if not has.all()}

        fields: dict[str, Any] = {key: torch.from_numpy(values) for key, values in batch.items()}
        fields["task"] = [self.tasks[index] for index in batch["task_index"].tolist()]
        for key in self.has_camera:
            if not is_declined(self.meta.features[key]):
                fields[key] = self._images(key, own, wanted[key].reshape(len(frame), -1))
        return Items(fields)

    def _images(self, key: str, own: dict[str, np.ndarray], frames: np.ndarray) -> torch.Tensor:
        """For frames (items, N): (items, N, channels, height, width), without N if it is 1, as LeRobot's."""
        feature = self.meta.features[key]
        requested = requested_size(feature)
        size = requested or list(feature["shape"][:2])
        is_depth = is_depth_map(feature)
        images = np.empty((*frames.shape, feature["shape"][2], *size), np.uint16 if is_depth else np.uint8)
        places = np.stack(
            [own[name] for name in ("source", "source_episode", "first_frame", "frames", "row")], 1
        )
        for (source, *place), wanted, shots in zip(places.tolist(), frames, images, strict=True):
            cameras, stretch = self.cameras[source], Stretch(*place)
            if not self.has_camera[key][source]:
                shots[:] = 0 if is_depth else _ABSENT
            elif requested:
                for frame, image in zip(wanted.tolist(), shots, strict=True):
                    cameras.read_cached(key, stretch, frame, image)
            else:
                shots[:] = cameras.frames(key, stretch.episode, wanted + stretch.first_frame, size).numpy()
        served = torch.from_numpy(images).squeeze(1)
        if is_depth:
            return served.float() / (1000 if self.depth_unit == "m" else 1)
        served = served if self.return_uint8 else served / 255
        return torch.stack([*map(self._image_transforms, served)]) if self._image_transforms else served


class Spans(Mapping[int, int]):
    """The chosen episodes' indices, laid end to end. Maps a mixture's index to its place among them."""

    def __init__(self, episodes: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> None:
        self.episodes, self.starts, self.lengths = episodes, starts, lengths
        self.places, self.size = starts_of(lengths), int(lengths.sum())

    def locate(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each place, its episode and how far into that episode's indices it lies."""
        if ((places < -self.size) | (places >= self.size)).any():
            raise IndexError(f"Index out of range for a mixture of {self.size} items.")
        places = places % self.size
        which = self.places.searchsorted(places, "right") - 1
        return self.episodes[which], places - self.places[which]

    def __getitem__(self, index: int) -> int:
        which = self.starts.searchsorted(index, "right") - 1
        if not 0 <= (step := index - self.starts[which]) < self.lengths[which]:
            raise KeyError(index)
        return int(self.places[which] + step)

    def __iter__(self) -> Iterator[int]:
        for start, length in zip(self.starts, self.lengths, strict=True):
            yield from range(start, start + length)

    def __len__(self) -> int:
        return self.size


def localize_root(repo_id: str | None, root: str | Path, *_: Any, **__: Any) -> NoReturn:
    """LeRobot asks every format about an object-store root; this is how a format says no."""
    raise FileNotFoundError("A mixture is read from a folder or a Hub dataset.")


DATASET_READER = MixtureReader
