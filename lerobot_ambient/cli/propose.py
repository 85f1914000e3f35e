"""`lerobot-ambient propose`."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

import draccus

from ..curation.ranking import propose_recipe, rank_episodes
from ..errors import AmbientError
from ..mixture.origin import Origin
from ..mixture.recipe import Source


@dataclass
class ProposeConfig:
    """Rank one dataset's episodes, and write a recipe, for you to edit, with the best as target."""

    repo_id: str  # The dataset: a Hub id, or a local folder.
    root: str | None = None  # The local folder that holds repo_id.
    new_repo_id: str | None = None  # The mixture's name; by default the dataset's, with _mix.
    output_path: Path = Path("recipe.yaml")  # A new file.
    target_fraction: float = 0.25  # Of the episodes; at least five are taken.
    score: str | None = None  # Rank by this score from lerobot-score instead; higher is better.
    score_column: str | None = None  # Which of the score's columns, if it has several.


def run(args: list[str]) -> None:
    config = draccus.parse(ProposeConfig, args=args, prog="lerobot-ambient propose")
    path = config.output_path.expanduser()
    if path.exists():
        raise AmbientError(f"{path} exists, so it is left alone. Choose another --output_path.")
    origin = Origin.of(Source(config.repo_id, config.root))
    ranking = rank_episodes(origin, config.score, config.score_column)
    source = Source(
        origin.repo_id, None if origin.commit else os.path.relpath(origin.folder, path.parent.resolve())
    )
    name = config.new_repo_id or "_".join([*origin.repo_id.split(), "mix"])
    propose_recipe(source, ranking, config.target_fraction, name).save(path)
    print(ranking.to_string(max_rows=200, float_format="{:.3g}".format, na_rep="-"))
    print("\nMotion does not show success. Watch the target episodes, edit the recipe, then run:")
    print(f"  lerobot-ambient mix --config_path={shlex.quote(str(path))}")
