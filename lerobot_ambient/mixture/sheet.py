"""The annotation sheet: episode_index, sigma_min, sigma_max, as a spreadsheet saves it."""

import csv
import math
import re
from pathlib import Path

from ..errors import AmbientError, refuse

SIGMAS = ("sigma_min", "sigma_max")
_EPISODE = "episode_index"


def read_sheet(path: Path) -> dict[int, tuple[float, float]]:
    """Episode -> (sigma_min, sigma_max), with NaN for an empty cell."""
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
    if odd := {n for n in header if n and header.count(n) > 1} | {n for n in header if "sig" in n} - set(
        SIGMAS
    ):
        raise AmbientError(f"{path} has a repeated or misspelt column: {', '.join(sorted(odd))}.")

    sheet: dict[int, tuple[float, float]] = {}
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
            if episode in sheet:
                raise ValueError(f"episode {episode:.0f} is listed twice.")
            sheet[int(episode)] = (_number(row, SIGMAS[0], 1), _number(row, SIGMAS[1], 1))
        except ValueError as error:
            problems.append(f"{path}, line {start + 1 + rows.line_num}: {error}")
    refuse(problems[:20])
    return sheet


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
