"""A mixture on disk, as seen from Python."""

import json
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ..columns import sampled_frames
from ..profile import RECIPE_PATH, Profile
from .draft import locate
from .layout import settled_share
from .manifest import SourceRecord, read_manifest
from .numbering import brief
from .origin import Origin
from .recipe import Recipe
from .selection import SELECTION_PATH, Selection
from .table import Table
from .whereabouts import find_origins


@dataclass
class Mixture:
    """`print` gives what was built. Train on it with `lerobot-train`, or read it with `LeRobotDataset`."""

    repo_id: str
    root: Path
    sources: list[SourceRecord]
    episodes: pd.DataFrame
    profile: Profile

    @classmethod
    def open(cls, repo_id: str, root: str | Path | None = None) -> "Mixture":
        folder = locate(repo_id, root)
        return cls(
            repo_id,
            folder,
            read_manifest(folder),
            pd.read_parquet(folder / "meta/episodes"),
            Profile.load(folder),
        )

    def origins(self) -> list[Origin]:
        """Where each source is today. Stops if one has changed since it was mixed."""
        return find_origins(self.root, self.sources)

    def features(self) -> dict[str, Any]:
        return json.loads((self.root / "meta/info.json").read_bytes())["features"]

    def episodes_of(self, place: int) -> pd.DataFrame:
        """The episodes of the source at `place`, in its own order."""
        return self.episodes[self.episodes["source"] == place].sort_values("row")

    def tables(self) -> list[Table]:
        """Each source's aligned rows."""
        return [
            Table.of(record, origin, partial(self.episodes_of, place))
            for place, (record, origin) in enumerate(zip(self.sources, self.origins(), strict=True))
        ]

    def recipe(self) -> Recipe:
        """What makes this mixture again, in its place."""
        recipe = Recipe.load(self.root / RECIPE_PATH)
        for source, origin in zip((*recipe.target, *recipe.suboptimal), self.origins(), strict=True):
            source.root = None if origin.commit else str(origin.folder)
        return replace(recipe, repo_id=self.repo_id, root=str(self.root))

    def selection(self) -> Selection | None:
        """The scores by which `select` made this mixture, if it did."""
        path = self.root / SELECTION_PATH
        return Selection.load(path) if path.exists() else None

    def target_share(self) -> float | None:
        """As the recipe came to set it; None where every frame weighs alike."""
        frames = sampled_frames(self.episodes)
        return settled_share(
            self.recipe().target_share, frames[self.episodes["is_target"]].sum() / frames.sum()
        )

    def summary(self) -> pd.DataFrame:
        """For each source: its kind, episodes, frames that are sampled, share of the items, and window."""
        table = pd.DataFrame(map(vars, self.profile.sources))
        return table.drop(columns=["commit", "license"]).rename(columns={"repo_id": "source"})

    def remarks(self, place: int) -> list[str]:
        """Everything left out of a source, with the reason, and its notes."""
        source, idle = self.sources[place], self.episodes_of(place).drop_duplicates("row")["idle"].sum()
        left_out = [
            f"left out {brief(sorted(episodes))}: {reason}." for reason, episodes in source.left_out.items()
        ]
        return left_out + [f"{idle:,} leading idle frames are not sampled."] * bool(idle) + source.notes

    def __str__(self) -> str:
        table = self.summary().to_string(
            index=False, formatters={"share": "{:.1%}".format, "frames": "{:,}".format}
        )
        remarks = [
            f"{source.repo_id}: {text}"
            for place, source in enumerate(self.sources)
            for text in self.remarks(place)
        ]
        fps, size = self.profile.fps, self.profile.coding.chunk_size
        head = f"{self.repo_id} in {self.root}: {fps:g} fps, chunks of {size} actions"
        return "\n\n".join([head, table, "\n".join(remarks)]).strip()
