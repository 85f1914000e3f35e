"""A source's aligned rows, cached as arrays that every worker and rank maps rather than copies."""

import hashlib
import json
import shutil
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock
from lerobot.utils.constants import HF_LEROBOT_HOME

from ..columns import rows_of, starts_of
from ..profile import Columns
from .alignment import Alignment
from .catalogue import Catalogue
from .manifest import MIXTURE_VERSION, SourceRecord
from .origin import Origin

CACHE = HF_LEROBOT_HOME / "ambient_cache"
_UNUSED_FOR = 60 * 86400  # seconds, after which a table is deleted


def table_name(files: dict[str, str], alignment: Alignment, episodes: np.ndarray) -> str:
    """A digest of everything that the rows depend on."""
    content = json.dumps([MIXTURE_VERSION, files, asdict(alignment)], sort_keys=True).encode()
    return hashlib.sha256(content + episodes.tobytes()).hexdigest()[:32]


def cut(columns: Columns, starts: np.ndarray, lengths: np.ndarray) -> Columns:
    """The stretches of rows at `starts` (E,), end to end."""
    rows = rows_of(starts, lengths)
    return {key: values[rows] for key, values in columns.items()}


class Table:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Table, (self.folder,)  # pickling a memory map would copy it

    @cached_property
    def columns(self) -> Columns:
        """Feature -> (rows, dimensions), NaN in a dimension that the source lacks; and `task_index`."""
        keys = json.loads((self.folder / "keys.json").read_text())
        return {
            key: np.asarray(np.load(self.folder / f"{place}.npy", mmap_mode="r"))
            for place, key in enumerate(keys)
        }

    @cached_property
    def episodes(self) -> pd.DataFrame:
        """The source's `Catalogue.episodes` that are used, with each one's `file_row`."""
        return pd.read_parquet(self.folder / "episodes.parquet")

    @classmethod
    def cached(cls, name: str, make: Callable[[], tuple[Columns, pd.DataFrame]]) -> "Table":
        """The table of that name, from `make` if it is not on disk. It appears whole or not at all."""
        folder, partial = CACHE / name, CACHE / f"{name}.partial"
        CACHE.mkdir(parents=True, exist_ok=True)
        with FileLock(CACHE / f"{name}.lock"):
            if not folder.exists():
                columns, episodes = make()
                partial.mkdir(exist_ok=True)
                for place, values in enumerate(columns.values()):
                    np.save(partial / f"{place}.npy", values)
                (partial / "keys.json").write_text(json.dumps(list(columns)))
                episodes.to_parquet(partial / "episodes.parquet")
                partial.rename(folder)
            folder.touch()
        return cls(folder)

    @classmethod
    def of(cls, record: SourceRecord, origin: Origin, episodes: Callable[[], pd.DataFrame]) -> "Table":
        """A mixed source's table, aligned afresh on a machine that has none.

        Args:
            episodes: Gives its rows of the mixture's episodes table, in the order of `row`.
        """

        def make() -> tuple[Columns, pd.DataFrame]:
            origin.fetch(file for file in record.files if file.startswith("meta/"))
            catalogue, own, alignment = Catalogue(origin), episodes().drop_duplicates("row"), record.alignment
            used, place = np.unique(own["source_episode"], return_inverse=True)
            rows = catalogue.read(used, alignment.source_keys)
            listed = catalogue.episodes.loc[used].assign(file_row=rows.file_rows)
            if (rows.lengths != listed["length"]).any():
                raise OSError(f"The data files of {record.repo_id} in {origin.folder} are incomplete.")
            columns, lengths = alignment.resample(alignment.convert(rows.columns), rows.lengths)
            return cut(
                columns, starts_of(lengths)[place] + own["first_frame"].to_numpy(), own["frames"].to_numpy()
            ), listed

        return cls.cached(record.table, make)


def prune_cache() -> None:
    """Delete the tables that no mixture has opened for long, with their frames."""
    for folder in CACHE.glob("*/"):
        name = folder.name.partition(".")[0]
        with FileLock(CACHE / f"{name}.lock"):
            if folder.exists() and folder.stat().st_mtime < time.time() - _UNUSED_FOR:
                shutil.rmtree(folder.rename(CACHE / f"{name}.partial"))
                for frames in CACHE.glob(f"{name}-*.frames"):
                    frames.unlink(missing_ok=True)
