"""`meta/selection.json`: the scores by which a mixture's episodes were chosen, those left out included."""

import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ..errors import AmbientError

SELECTION_PATH = "meta/selection.json"
COLUMNS = ["source", "source_episode", "from_frame", "to_frame", "frames", "score", "selected"]


@dataclass
class Selection:
    """Attributes:
    repo_id: The mixture that was chosen from.
    sources: The names of its suboptimal sources.
    clusters: A `source`'s place among those, a `source_episode`, the source's frames `from_frame` to
        `to_frame`, both included, how many `frames` of the mixture those are, their `score`, and whether
        they were `selected`. A higher score is better for the target.
    """

    repo_id: str
    estimator: str
    sources: list[str]
    clusters: pd.DataFrame

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(vars(self) | {"clusters": self.clusters[COLUMNS].to_dict("list")}))

    @classmethod
    def load(cls, path: Path) -> "Selection":
        try:
            stored = json.loads(path.read_bytes())
            return cls(**stored | {"clusters": pd.DataFrame(stored["clusters"])[COLUMNS]})
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise AmbientError(f"Cannot read the scores {path}: {error}") from error

    def shares(self) -> pd.DataFrame:
        """For each source: its clusters, how many were selected, what share that is, and the mean score."""
        groups = self.clusters.groupby("source")
        table = groups.agg(clusters=("score", "size"), selected=("selected", "sum"), score=("score", "mean"))
        table.insert(2, "share", table["selected"] / table["clusters"])
        table.insert(0, "source", self.sources)
        return table.reset_index(drop=True)
