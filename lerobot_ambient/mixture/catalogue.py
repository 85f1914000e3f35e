"""A source's metadata and rows, read in place from format v3.0 or v2.1."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from lerobot.datasets import LEGACY_EPISODES_PATH, LEGACY_TASKS_PATH, load_tasks

from ..columns import read_column, rows_of
from ..errors import AmbientError
from ..profile import Columns
from .origin import Origin


@dataclass
class Rows:
    """Some episodes' rows, end to end.

    Attributes:
        columns: Includes `task_index`.
        lengths: (E,), the rows found, which a damaged dataset's metadata may misstate.
        file_rows: (E,), where each episode starts in its parquet file.
    """

    columns: Columns
    lengths: np.ndarray
    file_rows: np.ndarray


class Catalogue:
    """Attributes:
    episodes: Indexed by episode: `length`, `data` (its file) and, for each video key, that key
        (its file), `<key>/from` and `<key>/to` (seconds; infinite where the file is the episode's own).
    tasks: Task index -> text.
    meta_files: The files from which all this was read.
    """

    def __init__(self, origin: Origin) -> None:
        self.origin, folder = origin, origin.folder
        try:
            self.info: dict[str, Any] = json.loads(
                (folder / "meta/info.json").read_text(encoding="utf-8-sig")
            )
            self.features: dict[str, dict[str, Any]] = self.info["features"]
            self.fps: float = self.info["fps"]
            self._check_format()
            videos = [key for key, feature in self.features.items() if feature["dtype"] == "video"]
            read = self._read_v21 if self.info["codebase_version"] == "v2.1" else self._read_v30
            self.episodes, self.tasks, files = read(folder, videos)
        except AmbientError:
            raise
        except (OSError, KeyError, ValueError) as error:
            raise AmbientError(
                f"its meta/ folder is damaged or unfinished ({type(error).__name__}: {error})."
            ) from error
        self.meta_files = ["meta/info.json", *files]
        for file in self.episodes[["data", *videos]].melt()["value"].unique():
            if Path(file).is_absolute() or ".." in Path(file).parts:
                raise AmbientError(f"its info.json points outside the dataset, to {file}.")
        if not self.episodes.index.is_unique:
            raise AmbientError("its metadata lists an episode twice.")

    def _check_format(self) -> None:
        version, storage = self.info["codebase_version"], self.info.get("storage_format") or "lerobot"
        if storage != "lerobot":
            raise AmbientError(
                f"it is stored as {storage!r}. Name the parquet datasets from which it was made."
            )
        if version != "v2.1" and not version.startswith("v3."):
            raise AmbientError(
                f"it is in format {version}; v2.1 and v3 can be mixed. Convert v2.0 with lerobot 0.3.3: "
                "python -m lerobot.datasets.v21.convert_dataset_v20_to_v21 --repo-id=..."
            )
        if not self.info["total_episodes"]:
            raise AmbientError(
                "it has no episodes, as after an aborted recording. Remove it from the recipe."
            )
        if not self.fps > 0:
            raise AmbientError(f"its fps is {self.fps}.")

    def _read_v30(self, folder: Path, videos: list[str]) -> tuple[pd.DataFrame, dict[int, str], list[str]]:
        files = sorted(folder.glob("meta/episodes/*/*.parquet"))
        wanted = [
            name
            for file in files[:1]
            for name in pq.read_schema(file).names
            if not name.startswith(("stats/", "tasks"))
        ]
        table = (
            pd.concat([pd.read_parquet(file, columns=wanted) for file in files])
            .set_index("episode_index")
            .sort_index()
        )

        def paths(template: str, prefix: str, **names: str) -> np.ndarray:
            place = table[f"{prefix}/chunk_index"].to_numpy(int) << 32 | table[
                f"{prefix}/file_index"
            ].to_numpy(int)
            places, which = np.unique(place, return_inverse=True)
            found = [template.format(chunk_index=p >> 32, file_index=p & 0xFFFFFFFF, **names) for p in places]
            return np.array(found, object)[which]

        episodes = table[["length"]].assign(data=paths(self.info["data_path"], "data"))
        for key in videos:
            episodes[key] = paths(self.info["video_path"], f"videos/{key}", video_key=key)
            for end in ("from", "to"):
                episodes[f"{key}/{end}"] = table[f"videos/{key}/{end}_timestamp"]
        tasks = {int(index): str(text) for text, index in load_tasks(folder)["task_index"].items()}
        return (
            episodes,
            tasks,
            ["meta/tasks.parquet", *(file.relative_to(folder).as_posix() for file in files)],
        )

    def _read_v21(self, folder: Path, videos: list[str]) -> tuple[pd.DataFrame, dict[int, str], list[str]]:
        # LeRobot's converter would copy every video, and gives up if even an unused one is missing.
        files = [LEGACY_EPISODES_PATH, LEGACY_TASKS_PATH]
        listed, tasks = (pd.read_json(folder / file, lines=True, dtype=False) for file in files)
        episodes = listed.set_index("episode_index").sort_index()[["length"]]
        places = [
            {"episode_index": i, "episode_chunk": i // self.info["chunks_size"]} for i in episodes.index
        ]
        episodes["data"] = [self.info["data_path"].format(**place) for place in places]
        for key in videos:
            episodes[key] = [self.info["video_path"].format(video_key=key, **place) for place in places]
            episodes[[f"{key}/from", f"{key}/to"]] = 0.0, np.inf
        return episodes, dict(zip(tasks["task_index"].tolist(), tasks["task"], strict=True)), files

    def read(self, episodes: np.ndarray, keys: list[str]) -> Rows:
        """The rows of `episodes` (E,), ascending. One whose file is missing or unreadable has none."""
        listed = self.episodes.loc[episodes]
        self.origin.fetch(listed["data"].unique())
        keys = list(dict.fromkeys([*keys, "task_index"]))
        sizes = {key: int(np.prod(self.features[key]["shape"])) for key in keys}
        parts = {key: [np.empty((0, size), np.float32)] for key, size in sizes.items()}
        lengths, file_rows, places = np.zeros((3, len(episodes)), int)
        total = 0
        for file, group in listed.groupby("data").indices.items():
            try:
                table = pq.read_table(
                    self.origin.folder / file, columns=[*keys, "episode_index"], partitioning=None
                )
            except (OSError, pa.ArrowException):
                continue
            if not len(table):
                continue
            owner = table["episode_index"].to_numpy()
            starts = np.r_[0, np.flatnonzero(np.diff(owner)) + 1]
            runs = pd.DataFrame(
                {"start": starts, "length": np.diff(starts, append=len(owner))}, owner[starts]
            )
            found = runs[~runs.index.duplicated()].reindex(episodes[group], fill_value=0)
            lengths[group], file_rows[group] = found["length"], found["start"]
            places[group], total = total + file_rows[group], total + len(table)
            for key in keys:
                try:
                    parts[key].append(read_column(table, key).reshape(len(table), sizes[key]))
                except ValueError as error:
                    raise AmbientError(
                        f"'{key}' in {file} lacks the {sizes[key]} numbers a row that info.json states."
                    ) from error
        rows = rows_of(places, lengths)
        return Rows({key: np.concatenate(parts.pop(key))[rows] for key in keys}, lengths, file_rows)
