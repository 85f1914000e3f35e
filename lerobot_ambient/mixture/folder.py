"""Replacing a mixture's `meta/` so that a kill at any moment leaves the old one whole, or the new."""

import ctypes
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from ..errors import AmbientError
from .manifest import MANIFEST_PATH

_WORK = ".mixing"


def check_destination(root: Path) -> None:
    """Refuse any folder but a mixture or an empty one."""
    if not root.exists() or (root / MANIFEST_PATH).exists() or (root / _WORK / "old").exists():
        return
    if root.is_file() or any(entry.name != _WORK for entry in root.iterdir()):
        raise AmbientError(
            f"{root} exists and is not a mixture, so it is left alone. Choose another repo_id or root."
        )


@contextmanager
def replacing(root: Path) -> Iterator[Path]:
    """Yields a scratch root. The `meta/` written there becomes `root`'s if the block succeeds."""
    work, meta = root / _WORK, root / "meta"
    work.mkdir(parents=True, exist_ok=True)
    with FileLock(work / "lock"):
        if (work / "old").exists() and not meta.exists():
            (work / "old").rename(meta)
        check_destination(root)
        for leftover in ("old", "meta"):
            shutil.rmtree(work / leftover, ignore_errors=True)
        (work / "meta").mkdir()
        yield work
        if not (meta.exists() and _exchange(work / "meta", meta)):
            # Without an exchange there is an instant with no meta/; the next mix puts the old one back.
            if meta.exists():
                meta.rename(work / "old")
            (work / "meta").rename(meta)
        for leftover in ("old", "meta"):
            shutil.rmtree(work / leftover, ignore_errors=True)


def _exchange(one: Path, other: Path) -> bool:
    """Swap two folders in one step, which Python cannot; false where the file system cannot either."""
    paths, swap, cwd = (os.fsencode(one), os.fsencode(other)), 2, -100
    if sys.platform == "linux":
        return ctypes.CDLL(None).renameat2(cwd, paths[0], cwd, paths[1], swap) == 0
    return sys.platform == "darwin" and ctypes.CDLL(None).renamex_np(*paths, swap) == 0
