"""`meta/local.json`: finding a mixture's local sources, and noticing if they changed. Never uploaded."""

import json
import os
from pathlib import Path

from lerobot.utils.constants import HF_LEROBOT_HOME

from ..errors import AmbientError
from .manifest import SourceRecord
from .origin import Origin

LOCAL_PATH = "meta/local.json"


def describe(root: Path, origin: Origin, record: SourceRecord) -> dict[str, object] | None:
    """A source's entry. Its folder is named three ways, since the mixture, the source or both may move."""
    if origin.commit:
        return None
    return {
        "from_mixture": os.path.relpath(origin.folder, root.resolve()),
        "from_cwd": os.path.relpath(origin.folder),
        "absolute": str(origin.folder),
        "stamps": {file: _stamp(origin.folder / file) for file in record.files},
    }


def find_origins(root: Path, records: list[SourceRecord]) -> list[Origin]:
    """Each source of the mixture in `root`, exactly as it was when mixed."""
    entries = (
        json.loads((root / LOCAL_PATH).read_text()) if (root / LOCAL_PATH).exists() else [None] * len(records)
    )
    return [
        Origin.pinned(record.repo_id, record.commit) if record.commit else _find_local(root, record, entry)
        for record, entry in zip(records, entries, strict=True)
    ]


def _find_local(root: Path, record: SourceRecord, entry: dict | None) -> Origin:
    places = [root.resolve() / entry["from_mixture"], entry["absolute"], entry["from_cwd"]] if entry else []
    folders = [Path(place).resolve() for place in (*places, HF_LEROBOT_HOME / record.repo_id)]
    stamps = entry["stamps"] if entry else {}
    changes = []
    for folder in dict.fromkeys(folder for folder in folders if (folder / "meta/info.json").exists()):
        origin = Origin(record.repo_id, folder, license=record.license)
        touched = (
            file for file in record.files if file not in stamps or _stamp(folder / file) != stamps[file]
        )
        changed = next((file for file in touched if origin.fingerprint(file) != record.files[file]), None)
        if changed is None:
            return origin
        changes.append(folder / changed)
    if changes:
        raise AmbientError(
            f"The source {record.repo_id} has changed since it was mixed ({changes[0]}). "
            "Run `lerobot-ambient mix` again: episode lists and sigmas follow their motions."
        )
    raise AmbientError(
        f"The source {record.repo_id} is no longer in {folders[0]}. Put it back, "
        "or run `lerobot-ambient mix` with its new root."
    )


def _stamp(path: Path) -> list[int] | None:
    """An untouched file need not be read to know that it is the same."""
    return [(status := path.stat()).st_size, status.st_mtime_ns] if path.exists() else None
