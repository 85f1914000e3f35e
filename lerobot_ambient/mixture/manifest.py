"""`meta/mixture.json`: each source as it was mixed. It holds no path of the machine that wrote it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import draccus
import numpy as np

from ..errors import AmbientError
from .alignment import Alignment

MIXTURE_VERSION = 3
MANIFEST_PATH = "meta/mixture.json"
CHUNK_SIGMAS_PATH = "meta/chunk-sigmas-{}.npy"
CURVES_PATH = "meta/classifier-{}.json"


@dataclass
class SourceRecord:
    """Attributes:
    commit: On the Hub; None for a local folder.
    kind: The recipe's, or `target`.
    files: Each file that is used -> its fingerprint.
    tasks: The source's task index -> the text.
    table: The name of its aligned rows in the cache.
    left_out: Reason -> episodes.
    notes: What the user should know of it.
    """

    repo_id: str
    commit: str | None
    license: str | None
    kind: str
    alignment: Alignment
    files: dict[str, str]
    tasks: dict[int, str]
    table: str
    left_out: dict[str, list[int]]
    notes: list[str]


def write_manifest(root: Path, sources: list[SourceRecord]) -> None:
    stored = {"format_version": MIXTURE_VERSION, "sources": [asdict(source) for source in sources]}
    (root / MANIFEST_PATH).write_text(json.dumps(stored, indent=1))


def read_manifest(root: Path) -> list[SourceRecord]:
    if not (root / MANIFEST_PATH).exists():
        raise AmbientError(
            f"There is no mixture in {root}. Make one with `lerobot-ambient mix`, or pass its --root."
        )
    stored = json.loads((root / MANIFEST_PATH).read_text())
    if stored["format_version"] > MIXTURE_VERSION:
        raise AmbientError(
            f"The mixture in {root} has format {stored['format_version']}. Upgrade lerobot-ambient."
        )
    return draccus.decode(list[SourceRecord], stored["sources"])


def read_version(root: Path) -> int | None:
    """None where there is no mixture."""
    path = root / MANIFEST_PATH
    return json.loads(path.read_text())["format_version"] if path.exists() else None


def read_chunk_sigmas(root: Path, place: int) -> np.ndarray | None:
    """`sigma_min` for each row of the source at `place`, mapped; None if its episodes' values hold."""
    path = root / CHUNK_SIGMAS_PATH.format(place)
    return np.load(path, mmap_mode="r") if path.exists() else None
