"""Where a source's files are, on this disk or at a commit on the Hub, and whether they have changed."""

import hashlib
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import HfApi, hf_hub_download, snapshot_download
from huggingface_hub.errors import RemoteEntryNotFoundError
from huggingface_hub.repocard import metadata_load
from lerobot.utils.constants import HF_LEROBOT_HOME, HF_LEROBOT_HUB_CACHE

from ..errors import AmbientError
from .recipe import Source


@dataclass
class Origin:
    """A dataset's folder. With a `commit` it is the Hub cache's, and files arrive when they are fetched."""

    repo_id: str
    folder: Path
    commit: str | None = None
    license: str | None = None

    @classmethod
    def of(cls, source: Source) -> "Origin":
        """Find a recipe's source. Anything that reads as a folder is never looked up on the Hub."""
        typed = Path(source.root or source.repo_id).expanduser()
        recorded = HF_LEROBOT_HOME / source.repo_id
        looks_like_id = len(typed.parts) == 2 and not source.repo_id.startswith((".", "~", "/"))
        if not source.root and looks_like_id and not typed.exists():
            if not source.revision and (recorded / "meta/info.json").exists():
                return cls._local(source.repo_id, recorded)
            if not typed.parent.is_dir() or source.revision:
                return cls.on_hub(source.repo_id, source.revision)
        if not (typed / "meta/info.json").exists():
            what = (
                "has no meta/info.json, so it is not a LeRobot dataset"
                if typed.exists()
                else "does not exist"
            )
            hint = " If you meant the Hub, add `revision: main`." if looks_like_id and not source.root else ""
            raise AmbientError(f"the folder {typed} {what}.{hint}")
        if source.revision:
            raise AmbientError("a local folder has no revision. Remove one of the two.")
        named = (
            source.root and source.repo_id.count("/") == 1 and not source.repo_id.startswith((".", "~", "/"))
        )
        return cls._local(source.repo_id if named else f"local/{typed.resolve().name}", typed)

    @classmethod
    def _local(cls, repo_id: str, folder: Path) -> "Origin":
        card = metadata_load(folder / "README.md") if (folder / "README.md").exists() else None
        return cls(repo_id, folder.resolve(), license=_text((card or {}).get("license")))

    @classmethod
    def on_hub(cls, repo_id: str, revision: str | None) -> "Origin":
        """Pin `revision`, by default the head of main since version tags go stale, and fetch `meta/`."""
        try:
            info = HfApi().dataset_info(repo_id, revision=revision)
            folder = snapshot_download(
                repo_id,
                repo_type="dataset",
                revision=info.sha,
                allow_patterns="meta/*",
                cache_dir=HF_LEROBOT_HUB_CACHE,
            )
        except Exception as error:  # the client's errors have no common base
            raise AmbientError(
                f"it is not a folder here, nor in {HF_LEROBOT_HOME}, and the Hub did not give it "
                f"({type(error).__name__}: {str(error).strip().splitlines()[0]})"
            ) from error
        return cls(repo_id, Path(folder), info.sha, _text(getattr(info.card_data, "license", None)))

    @classmethod
    def pinned(cls, repo_id: str, commit: str) -> "Origin":
        """A commit's folder. Asks the Hub nothing once it is cached."""
        return cls(repo_id, _download(repo_id, commit, "meta/info.json").parents[1], commit)

    def fetch(self, files: Iterable[str]) -> None:
        """Download those of `files` that are not here. One that the Hub lacks stays missing."""

        def download(file: str) -> None:
            try:
                _download(self.repo_id, self.commit, file)
            except RemoteEntryNotFoundError:
                return

        if self.commit:
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(download, {file for file in files if not (self.folder / file).exists()}))

    def fingerprint(self, file: str) -> str:
        """A table's digest, or a video's size: reading every video on every open would take minutes."""
        path = self.folder / file
        if not path.exists():
            return "missing"
        if is_video(file):
            return f"{path.stat().st_size} bytes"
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()


def labels(origins: Sequence[Origin]) -> list[str]:
    """Each source's name in a sheet: its repo_id, numbered where different datasets share one."""
    folders: dict[str, dict[Path, int]] = {}
    names = []
    for origin in origins:
        seen = folders.setdefault(origin.repo_id, {})
        number = seen.setdefault(origin.folder, len(seen) + 1)
        names.append(origin.repo_id + f" #{number}" * (number > 1))
    return names


def is_video(file: str) -> bool:
    return not file.endswith((".parquet", ".json", ".jsonl"))


def _download(repo_id: str, commit: str | None, file: str) -> Path:
    return Path(
        hf_hub_download(repo_id, file, repo_type="dataset", revision=commit, cache_dir=HF_LEROBOT_HUB_CACHE)
    )


def _text(licence: str | list[str] | None) -> str | None:
    return ", ".join(licence) if isinstance(licence, list) else licence
