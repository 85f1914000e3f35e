"""Frames decoded once at training size, in files that every worker and rank fills and reads.

A file is a row of slots, each a frame and its checksum. The checksum is seeded with a digest of the video, so
a slot that is empty, half written or from another video is simply a miss, and writers need no lock.
"""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock
from xxhash import xxh3_64_digest

from ..errors import AmbientError
from .table import CACHE

BUDGET_VARIABLE = "AMBIENT_FRAME_CACHE_GB"
_DEFAULT_GB = 32
_IN_USE = 3600  # seconds for which a file that was read is safe from eviction
_CHECKSUM = 8  # bytes


def cache_budget() -> float:
    """The bytes that all frame files together may take."""
    stated = os.environ.get(BUDGET_VARIABLE) or _DEFAULT_GB
    with suppress(ValueError):
        if float(stated) >= 0:
            return float(stated) * 1e9
    raise AmbientError(f"{BUDGET_VARIABLE} must be a number of gigabytes, or 0 for no cache; got {stated!r}.")


class FrameCache:
    """One camera of one table. Rows from `capacity` on did not fit. No disk error reaches the caller."""

    def __init__(self, name: str, rows: int, like: np.ndarray) -> None:
        """Each frame has the shape (channels, height, width) and the type of `like`."""
        self.path = CACHE / f"{name}-{like.shape[1]}x{like.shape[2]}.frames"
        self.slot = like.nbytes + _CHECKSUM
        self.capacity, self._touched = 0, 0.0
        with suppress(OSError), FileLock(CACHE / "frames.lock"):
            self.capacity = min(rows, _reserve(self.path, rows * self.slot) // self.slot)

    def read(self, row: int, seed: int, frame: np.ndarray) -> bool:
        """Fill `frame`, which is contiguous, and say whether it is the right one."""
        if row >= self.capacity:
            return False
        try:
            if time.time() > self._touched + _IN_USE / 10:
                os.utime(self.path)
                self._touched = time.time()
            with self.path.open("rb", buffering=0) as file:
                file.seek(row * self.slot)
                file.readinto(frame.data)
                return file.read(_CHECKSUM) == xxh3_64_digest(frame.data, seed ^ row)
        except OSError:
            self.capacity = 0
            return False

    def write(self, first: int, seed: int, frames: np.ndarray) -> None:
        """Keep contiguous `frames` (N, channels, height, width), as the rows from `first` on."""
        try:
            with self.path.open("r+b") as file:
                file.seek(first * self.slot)
                for row, frame in zip(range(first, self.capacity), frames, strict=False):
                    file.write(frame.tobytes() + xxh3_64_digest(frame.data, seed ^ row))
        except OSError:
            self.capacity = min(self.capacity, first)


def _reserve(path: Path, wanted: int) -> int:
    """Grow the sparse file towards `wanted` bytes, evicting those unused longest, and return its size."""
    if not (budget := cache_budget()):
        return 0
    path.touch()
    if (size := path.stat().st_size) >= wanted:
        return size
    limit = min(budget, shutil.disk_usage(CACHE).free / 2)  # checkpoints need the disk too
    others = {file: file.stat() for file in CACHE.glob("*.frames") if file != path}
    room = limit - sum(status.st_size for status in others.values())
    for file, status in sorted(others.items(), key=lambda entry: entry[1].st_mtime):
        if room < wanted and status.st_mtime < time.time() - _IN_USE:
            file.unlink()
            room += status.st_size
    os.truncate(path, size := max(size, int(min(wanted, room))))
    return size
