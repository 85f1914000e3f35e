"""`lerobot-ambient annotate`."""

from dataclasses import dataclass

import draccus

from ..api import annotate
from ..mixture.edits import export_sheet
from ..mixture.stored import Mixture


@dataclass
class AnnotateConfig:
    """Estimate a mixture's sigmas again, keeping those set by hand; export or import their sheet."""

    repo_id: str  # The mixture's name.
    root: str | None = None  # Its folder, if it is not where LeRobot looks for repo_id.
    estimate_per: str | None = None  # episode, source or chunk; by default as before.
    seed: int | None = None  # Of the estimates; by default as before.
    import_path: str | None = None  # A sheet whose edited values to set.
    export_path: str | None = None  # A new CSV file for the sheet. By itself, this changes nothing.


def run(args: list[str]) -> None:
    config = draccus.parse(AnnotateConfig, args=args, prog="lerobot-ambient annotate")
    changes = (config.estimate_per, config.seed, config.import_path)
    if config.export_path and all(value is None for value in changes):
        mixture = Mixture.open(config.repo_id, config.root)
    else:
        mixture = annotate(config.repo_id, config.root, *changes)
    print(mixture)
    if config.export_path:
        export_sheet(mixture, config.export_path)
        print(f"\nSheet: {config.export_path}")
