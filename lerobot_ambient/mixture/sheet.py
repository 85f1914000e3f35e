"""The annotation sheet: episode_index, sigma_min, sigma_max, and for several sources repo_id."""

import csv
import math
import re
from pathlib import Path

import pandas as pd

from ..errors import AmbientError, refuse

SIGMAS = ("sigma_min", "sigma_max")
IMPORTED_PATH = "meta/imported.csv"
_EPISODE = "episode_index"
_FORMULA = r"[=+\-@]"

Sheet = dict[int, tuple[float, float]]  # episode -> its two sigmas, NaN for an empty cell


def sheet_table(sheets: dict[str, Sheet]) -> pd.DataFrame:
    """The sigmas, indexed by repo_id and episode_index."""
    rows = [(name, episode, *sheet[episode]) for name, sheet in sheets.items() for episode in sorted(sheet)]
    return pd.DataFrame(rows, columns=["repo_id", _EPISODE, *SIGMAS]).set_index(["repo_id", _EPISODE])


def write_sheet(table: pd.DataFrame, path: Path) -> None:
    """Save a `sheet_table`, with any further columns."""
    table = table.reset_index()
    # The apostrophe keeps a spreadsheet from running a name as a formula.
    table["repo_id"] = table["repo_id"].str.replace(f"^(?={_FORMULA})", "'", regex=True)
    table.to_csv(path, index=False, encoding="utf-8-sig")


def read_sheet(path: Path, name: str) -> Sheet:
    """The rows for the source of that name: all of them, if the sheet names no source."""
    sheets = read_sheets(path)
    if sheets and not sheets.keys() & {name, ""}:
        raise AmbientError(f"{path} has no row for {name}, only for {', '.join(sheets)}.")
    return sheets.get("", {}) | sheets.get(name, {})


def read_sheets(path: Path) -> dict[str, Sheet]:
    """Each repo_id's rows, as a spreadsheet saves them; those without one are under the empty name."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise AmbientError(f"Cannot read the sheet {path} as CSV in UTF-8: {error}") from error

    # The header is the first row to name the episode column; a title may stand above it.
    headers = (
        (number, delimiter, [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells])
        for number, line in enumerate(lines)
        for delimiter in ",;\t"
        for cells in csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    )
    start, delimiter, header = next((h for h in headers if _EPISODE in h[2] and len(h[2]) > 1), (0, ",", []))
    if not set(SIGMAS) & set(header):
        raise AmbientError(f"{path} needs a header row with {_EPISODE}, and sigma_min or sigma_max.")
    if odd := {n for n in header if n and (header.count(n) > 1 or ("sig" in n and n not in SIGMAS))}:
        raise AmbientError(f"{path} has a repeated or misspelt column: {', '.join(sorted(odd))}.")

    sheets: dict[str, Sheet] = {}
    problems = []
    rows = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
    for cells in rows:
        if not "".join(cells).strip():
            continue
        row = dict(zip(header, (cell.strip() for cell in cells), strict=False))
        try:
            if "".join(cells[len(header) :]).strip():
                raise ValueError("it has more cells than the header. Is a decimal comma unquoted?")
            episode = _number(row, _EPISODE, math.inf)
            if not episode.is_integer():
                raise ValueError(f"{_EPISODE} must be a whole number; got {row.get(_EPISODE, '')!r}.")
            sheet = sheets.setdefault(re.sub(f"^'(?={_FORMULA})", "", row.get("repo_id", "")), {})
            if episode in sheet:
                raise ValueError(f"episode {episode:.0f} is listed twice.")
            sheet[int(episode)] = (_number(row, SIGMAS[0], 1), _number(row, SIGMAS[1], 1))
        except ValueError as error:
            problems.append(f"{path}, line {start + 1 + rows.line_num}: {error}")
    refuse(problems[:20])
    return sheets


def _number(row: dict[str, str], column: str, most: float) -> float:
    if not (text := row.get(column, "")):
        return math.nan
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        raise ValueError(f"{column} is not a number: {text!r}.") from None
    if not 0 <= value <= most:
        raise ValueError(f"{column} must be in [0, {most:g}]; got {text}.")
    return value
