"""A whole mixture's sigmas as one sheet, out to a spreadsheet and back."""

import math
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import AmbientError, refuse
from .numbering import brief
from .origin import labels
from .sheet import IMPORTED_PATH, SIGMAS, Sheet, read_sheets, sheet_table, write_sheet
from .stored import Mixture


def export_sheet(mixture: Mixture, path: str | Path) -> None:
    """Write a row for each suboptimal episode, to a file that does not exist yet."""
    path = Path(path).expanduser()
    if path.exists():
        raise AmbientError(
            f"{path} exists and may hold your edits, so it is left alone. Choose another name."
        )
    write_sheet(_current(mixture), path)


def import_sheet(mixture: Mixture, path: Path, output: Path) -> None:
    """Write to `output` the values imported so far, changed by the sheet at `path`.

    A value that differs from the mixture's is set. An empty cell undoes an import. The rest stays as it is.
    """
    current, kept, sheets = _current(mixture), _imported(mixture), read_sheets(path)
    names = current.index.unique("repo_id").tolist()
    values = dict(zip(current.index, current[list(SIGMAS)].to_numpy().tolist(), strict=True))
    problems = []
    for given, sheet in sheets.items():
        name = given or (names[0] if len(names) == 1 else "")
        if name not in names:
            problems.append(f"{path}: repo_id must be one of {', '.join(names)}; got {given!r}.")
        elif unknown := sorted(episode for episode in sheet if (name, episode) not in values):
            problems.append(f"{path}: {name} has no suboptimal {brief(unknown)} in this mixture.")
        else:
            own = kept.setdefault(name, {})
            for episode, cells in sheet.items():
                before = own.pop(episode, (math.nan, math.nan))
                low, high = np.where(np.equal(cells, values[name, episode]), before, cells).tolist()
                if not (math.isnan(low) and math.isnan(high)):
                    own[episode] = (low, high)
    refuse(problems)
    write_sheet(sheet_table(kept), output)


def _imported(mixture: Mixture) -> dict[str, Sheet]:
    path = mixture.root / IMPORTED_PATH
    return read_sheets(path) if path.exists() else {}


def _current(mixture: Mixture) -> pd.DataFrame:
    """A `sheet_table`, with the interval of each `sigma_min` that is estimated."""
    episodes = mixture.episodes[~mixture.episodes["is_target"]]
    names = np.array(labels(mixture.origins()))
    table = episodes.assign(repo_id=names[episodes["source"]], episode_index=episodes["source_episode"])
    table = table.set_index(["repo_id", "episode_index"])[[*SIGMAS, "estimate_low", "estimate_high"]]
    table = table[~table.index.duplicated()]  # a DAgger episode's stretches share a row
    # An episode that an import shut out of every level is not in the mixture, and can be let back in.
    imported = sheet_table(_imported(mixture))
    return pd.concat([table, imported[~imported.index.isin(table.index)]]).sort_index()
