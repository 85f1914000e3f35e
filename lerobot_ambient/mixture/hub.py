"""Publishing a mixture, so that it trains on any machine."""

import json
import shutil
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from huggingface_hub import HfApi
from huggingface_hub.errors import RevisionNotFoundError

from ..errors import AmbientError, refuse
from ..profile import RECIPE_PATH
from .card import dataset_card
from .manifest import MANIFEST_PATH, SourceRecord, write_manifest
from .origin import Origin, is_video, labels
from .recipe import Recipe
from .sheet import IMPORTED_PATH, read_sheets, sheet_table, write_sheet
from .stored import Mixture
from .summary import summarise
from .whereabouts import LOCAL_PATH


def push(
    repo_id: str, root: str | Path | None = None, private: bool | None = None, push_sources: bool = False
) -> Mixture:
    """Upload a mixture with its card and version tag, and return it as published.

    Args:
        private: For repositories that this creates; by default the account's own setting.
        push_sources: Also upload the local sources that are not on the Hub yet.
    """
    api, mixture = HfApi(), Mixture.open(repo_id, root)
    origins = mixture.origins()
    if _holds_files(api, repo_id) and not api.file_exists(repo_id, MANIFEST_PATH, repo_type="dataset"):
        raise AmbientError(
            f"{repo_id} is on the Hub and is not a mixture, so it is left alone. Choose another repo_id."
        )

    # Everything is checked before anything is uploaded.
    problems: list[str] = []
    uploads: dict[str, Path] = {}
    renamed = {label: label for label in labels(origins)}
    for record, origin, label in zip(mixture.sources, origins, labels(origins), strict=True):
        if record.commit:
            continue
        name = record.repo_id = renamed[label] = _hub_name(record.repo_id, repo_id)
        if name == repo_id or uploads.get(name, origin.folder) != origin.folder:
            problems.append(
                f"Two datasets would both be {name}. Give the source its own repo_id, and mix again."
            )
        elif _holds_files(api, name):
            copy = Origin.on_hub(name, None)
            record.commit, record.license = copy.commit, copy.license
            if not _is_copy(api, copy, record):
                problems.append(
                    f"{name} on the Hub differs from the local folder. Upload the folder yourself, "
                    "or mix it under another repo_id."
                )
        elif push_sources:
            uploads[name] = origin.folder
        else:
            problems.append(f"{name} is only on this machine. Add --push_sources=true to upload it too.")
    refuse(list(dict.fromkeys(problems)))

    # Only what a dataset consists of: other files in its folder are the user's own.
    commits = {
        name: _upload(api, name, folder, private, ["meta/*", "data/*", "videos/*", "README.md"])
        for name, folder in uploads.items()
    }
    for record in mixture.sources:
        record.commit = record.commit or commits[record.repo_id]
    with tempfile.TemporaryDirectory() as scratch:
        _stage(mixture, Path(scratch), renamed)
        _upload(api, repo_id, Path(scratch), private, None)
    return mixture


def _hub_name(source: str, mixture: str) -> str:
    """A folder that was given no repo_id goes beside the mixture, under its own name."""
    owner, _, name = source.partition("/")
    return f"{mixture.partition('/')[0]}/{'-'.join(name.split())}" if owner == "local" else source


def _holds_files(api: HfApi, repo_id: str) -> bool:
    if not api.repo_exists(repo_id, repo_type="dataset"):
        return False
    return any(file != ".gitattributes" for file in api.list_repo_files(repo_id, repo_type="dataset"))


def _is_copy(api: HfApi, copy: Origin, record: SourceRecord) -> bool:
    """Whether the Hub has the very files that were mixed. Videos are compared by size, as on disk."""
    tree = api.list_repo_tree(copy.repo_id, repo_type="dataset", revision=copy.commit, recursive=True)
    sizes = {entry.path: f"{getattr(entry, 'size', None)} bytes" for entry in tree}
    copy.fetch(file for file in record.files if not is_video(file))
    return all(
        (sizes.get(file) if is_video(file) else copy.fingerprint(file)) == own
        for file, own in record.files.items()
    )


def _stage(mixture: Mixture, scratch: Path, renamed: dict[str, str]) -> None:
    """The files to upload: the mixture's, with every source named by its commit and no local path."""
    shutil.copytree(mixture.root / "meta", scratch / "meta")
    (scratch / LOCAL_PATH).unlink(missing_ok=True)
    write_manifest(scratch, mixture.sources)
    mixture.profile.sources = summarise(mixture.sources, mixture.episodes)
    mixture.profile.save(scratch)
    recipe = Recipe.load(mixture.root / RECIPE_PATH)
    for source, record in zip((*recipe.target, *recipe.suboptimal), mixture.sources, strict=True):
        source.repo_id, source.revision, source.root = record.repo_id, record.commit, None
        source.annotations = source.annotations and Path(source.annotations).name
    if recipe.imported:
        sheets = {
            renamed[name]: sheet
            for name, sheet in read_sheets(Path(recipe.imported)).items()
            if name in renamed
        }
        write_sheet(sheet_table(sheets), scratch / IMPORTED_PATH)
        recipe.imported = Path(IMPORTED_PATH).name
    recipe.selection = recipe.selection and Path(recipe.selection).name
    parent = recipe.policy_path
    if parent and (parent.startswith((".", "/")) or parent.count("/") != 1):
        parent = None
    replace(recipe, repo_id=mixture.repo_id, policy_path=parent).save(scratch / RECIPE_PATH)
    (scratch / "README.md").write_text(dataset_card(mixture), encoding="utf-8")


def _upload(api: HfApi, repo_id: str, folder: Path, private: bool | None, patterns: list[str] | None) -> str:
    """Upload in one commit, and move LeRobot's version tag to it."""
    api.create_repo(repo_id, repo_type="dataset", private=private, exist_ok=True)
    commit = api.upload_folder(
        repo_id=repo_id,
        repo_type="dataset",
        folder_path=folder,
        allow_patterns=patterns,
        delete_patterns="meta/*",
    ).oid
    tag = json.loads((folder / "meta/info.json").read_bytes())["codebase_version"]
    with suppress(RevisionNotFoundError):
        api.delete_tag(repo_id, tag=tag, repo_type="dataset")
    api.create_tag(repo_id, tag=tag, revision=commit, repo_type="dataset")
    return commit
