"""One source's camera frames, at the mixture's rate and size."""

import datasets
import numpy as np
import torch
from lerobot.datasets import decode_video_frames
from torch import Tensor
from torchvision.transforms.v2 import functional

from .alignment import Alignment
from .origin import Origin
from .table import Table


class Cameras:
    def __init__(self, origin: Origin, table: Table, alignment: Alignment, fps: float) -> None:
        self.origin, self.table, self.alignment = origin, table, alignment
        self.fps = fps * alignment.stride  # the source's
        self._opened: dict[tuple[str, str], datasets.Dataset] = {}

    def fetch(self, episodes: np.ndarray) -> None:
        """Download the videos of these episodes, for the cameras that are used."""
        if self.origin.commit and self.alignment.cameras:
            listed = self.table.episodes.loc[episodes]
            files = [listed[key if key in listed else "data"] for key in self.alignment.cameras.values()]
            self.origin.fetch(file for column in files for file in column.unique())

    def frames(self, key: str, episode: int, frames: np.ndarray, size: tuple[int, int]) -> Tensor:
        """uint8 (frames, 3, height, width) from the mixture's camera `key`."""
        own, listed = self.alignment.cameras[key], self.table.episodes
        at = self.alignment.source_frame(frames, listed.at[episode, "length"])
        if own in listed:
            # One video frame for each row; the rows' own timestamps may be wall-clock times.
            times = (listed.at[episode, f"{own}/from"] + at / self.fps).tolist()
            images = decode_video_frames(
                self.origin.folder / listed.at[episode, own], times, 0.5 / self.fps, return_uint8=True
            )
        else:
            rows = self._pictures(listed.at[episode, "data"], own)[
                (listed.at[episode, "file_row"] + at).tolist()
            ]
            images = torch.stack([functional.pil_to_tensor(image.convert("RGB")) for image in rows[own]])
        return functional.resize(images, list(size))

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
