"""One source's camera frames, at the mixture's rate and size."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import datasets
import numpy as np
import torch
from lerobot.configs import DepthEncoderConfig, is_depth_map
from lerobot.datasets import decode_video_frames
from lerobot.datasets.video_utils import dequantize_depth_frames
from torch import Tensor
from torchvision.transforms.v2 import functional
from xxhash import xxh3_64, xxh3_64_hexdigest

from ..depth import depth_range, millimetres
from .alignment import Alignment
from .frame_cache import FrameCache
from .origin import Origin
from .table import Table

_BLOCK = 16  # frames decoded at a miss: in a row, each costs a fraction of one that is sought


class Stretch(NamedTuple):
    """A mixture episode: `frames` frames of a source's `episode` from `first_frame`, and its table `row`."""

    episode: int
    first_frame: int
    frames: int
    row: int


class Cameras:
    def __init__(self, origin: Origin, table: Table, alignment: Alignment, fps: float) -> None:
        self.origin, self.table, self.alignment = origin, table, alignment
        self.fps = fps * alignment.stride  # the source's
        self._opened: dict[tuple[str, str], datasets.Dataset] = {}
        self._caches: dict[tuple[str, int, int], FrameCache] = {}
        self._digests: dict[str, int] = {}
        self._seeds: dict[tuple[str, int], int] = {}

    @cached_property
    def _depths(self) -> dict[str, dict[str, Any]]:
        """The source's own features that are depth maps."""
        self.origin.fetch(["meta/info.json"])
        features = json.loads((self.origin.folder / "meta/info.json").read_bytes())["features"]
        return {key: feature for key, feature in features.items() if is_depth_map(feature)}

    def fetch(self, episodes: np.ndarray) -> None:
        """Download the videos of these episodes, for the cameras that are used."""
        if self.origin.commit and self.alignment.cameras:
            listed = self.table.episodes.loc[episodes]
            files = [listed[key if key in listed else "data"] for key in self.alignment.cameras.values()]
            self.origin.fetch(file for column in files for file in column.unique())

    def frames(self, key: str, episode: int, frames: np.ndarray, size: Sequence[int]) -> Tensor:
        """Of the mixture's camera: uint8 (frames, 3, *size), or uint16 millimetres (frames, 1, *size)."""
        own, listed = self.alignment.cameras[key], self.table.episodes
        at = self.alignment.source_frame(frames, listed.at[episode, "length"])
        depth = self._depths.get(own)
        if own in listed:
            # One video frame for each row; the rows' own timestamps may be wall-clock times.
            times = (listed.at[episode, f"{own}/from"] + at / self.fps).tolist()
            file = self.origin.folder / listed.at[episode, own]
            images = decode_video_frames(file, times, 0.5 / self.fps, return_uint8=True, is_depth=bool(depth))
            if depth:
                quantisation = DepthEncoderConfig.from_video_info(depth.get("info"))
                images = dequantize_depth_frames(images, quantisation, "mm")
        else:
            rows = self._pictures(listed.at[episode, "data"], own)[
                (listed.at[episode, "file_row"] + at).tolist()
            ]
            mode = "F" if depth else "RGB"
            images = torch.stack([functional.pil_to_tensor(image.convert(mode)) for image in rows[own]])
        if depth:
            return millimetres(images, size, depth_range(depth)).to(torch.uint16)
        return functional.resize(images, list(size))

    def read_cached(self, key: str, stretch: Stretch, frame: int, image: np.ndarray) -> None:
        """Fill `image`, (channels, height, width), with a frame of `stretch`, cached if it fits."""
        own, (_, height, width) = self.alignment.cameras[key], image.shape
        if (cache := self._caches.get((own, height, width))) is None:
            name = f"{self.table.folder.name}-{xxh3_64_hexdigest(own.encode())}"
            rows = len(self.table.columns["task_index"])
            cache = self._caches[own, height, width] = FrameCache(name, rows, image)

        def decode(frames: np.ndarray) -> np.ndarray:
            images = self.frames(key, stretch.episode, frames + stretch.first_frame, [height, width])
            return images.contiguous().numpy()

        if stretch.row + frame >= cache.capacity:
            image[:] = decode(np.array([frame]))[0]
        elif not cache.read(stretch.row + frame, seed := self._seed(own, stretch.episode), image):
            start = frame - frame % _BLOCK
            block = decode(np.arange(start, min(start + _BLOCK, stretch.frames)))
            image[:] = block[frame - start]
            cache.write(stretch.row + start, seed, block)

    def _seed(self, own: str, episode: int) -> int:
        """A digest of the file that holds an episode's frames. The table's name knows only a video's size."""
        if (own, episode) not in self._seeds:
            file = self.table.episodes.at[episode, own if own in self.table.episodes else "data"]
            if file not in self._digests:
                with (self.origin.folder / file).open("rb") as stream:
                    self._digests[file] = int.from_bytes(hashlib.file_digest(stream, xxh3_64).digest())
            self._seeds[own, episode] = self._digests[file]
        return self._seeds[own, episode]

    def _pictures(self, file: str, key: str) -> datasets.Dataset:
        """A column of pictures stored inside a parquet file, memory-mapped."""
        if (file, key) not in self._opened:
            column = datasets.Dataset.from_parquet(
                str(self.origin.folder / file),
                columns=[key],
                features=datasets.Features({key: datasets.Image()}),
            )
            self._opened[file, key] = column
        return self._opened[file, key]
