"""From a draft whose windows are all known to the mixture on disk."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..columns import spread_rows
from ..noise import closed_bands, scarcest_share
from ..profile import RECIPE_PATH, STORAGE_FORMAT, Profile, measure_profile
from .draft import Draft, joined
from .folder import replacing
from .ingest import Part
from .layout import lay_out, window_shares
from .manifest import CHUNK_SIGMAS_PATH, CURVES_PATH, write_manifest
from .metadata import column_stats, write_metadata
from .recipe import Source
from .selection import SELECTION_PATH, Selection
from .sheet import IMPORTED_PATH, SIGMAS, sheet_table, write_sheet
from .summary import summarise
from .table import prune_cache
from .whereabouts import LOCAL_PATH, describe


def write_mixture(draft: Draft) -> None:
    episodes = lay_out(draft.parts, draft.recipe.target_share)
    records = [part.record for part in draft.parts]
    tasks = list(dict.fromkeys(text for record in records for text in record.tasks.values()))
    profile, stats = _measure(draft)
    windows, weights = _windows(draft, episodes)
    profile.sources = summarise(records, episodes)
    profile.closed_bands = closed_bands(windows)
    profile.scarcest_share = scarcest_share(windows, weights / weights.sum())
    with replacing(draft.root) as scratch:
        info = {"fps": draft.fps, "robot_type": draft.robot_type, "storage_format": STORAGE_FORMAT}
        write_metadata(scratch, draft.features, episodes, tasks, stats, **info)
        write_manifest(scratch, records)
        profile.save(scratch)
        for place, part in enumerate(draft.parts):
            if part.chunk_sigmas is not None:
                np.save(scratch / CHUNK_SIGMAS_PATH.format(place), part.chunk_sigmas.astype(np.float32))
            if part.curves:
                (scratch / CURVES_PATH.format(place)).write_text(json.dumps(part.curves))
        draft.bindings.save(scratch)
        _write_recipe(draft, scratch)
        (scratch / LOCAL_PATH).write_text(
            json.dumps([describe(draft.root, p.origin, p.record) for p in draft.parts])
        )
    prune_cache()


def _windows(draft: Draft, episodes: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The mixture's windows (N, 2), and the indices (N,) that have each."""
    shares = pd.concat(
        window_shares(own, draft.parts[place].chunk_sigmas)
        for place, (_, own) in enumerate(episodes.groupby("source"))
    )
    return shares[list(SIGMAS)].to_numpy(), shares["length"].to_numpy()


def _measure(draft: Draft) -> tuple[Profile, dict[str, Any]]:
    """Scales come from the target, so that no suboptimal episode can shift them."""

    target = joined([part.table.columns for part in draft.targets])
    stats = column_stats(target)
    if draft.suboptimal:
        # Where the target never varies, other policies would divide the other sources' values by 1e-8.
        tables = [part.table.columns for part in draft.parts]
        sample = joined(
            [{key: v[spread_rows(len(v), 10_000)] for key, v in table.items()} for table in tables]
        )
        for key, pooled in column_stats(sample).items():
            flat = stats[key]["min"] == stats[key]["max"]
            stats[key] |= {
                name: np.where(flat, pooled[name], stats[key][name]) for name in pooled if name != "count"
            }
    lengths = np.concatenate([part.lengths for part in draft.targets])
    # A policy's own rollouts run up to its limits, and would widen them with every round of corrections.
    others = [(part.table.columns, part.lengths) for part in draft.suboptimal if part.record.kind != "failed"]
    profile = measure_profile(target, lengths, draft.features, draft.fps, draft.coding, others)
    if draft.units:
        profile.in_degrees = {"degrees": True, "old_degrees": True, "percent": False}.get(draft.units)
    return profile, stats


def _write_recipe(draft: Draft, scratch: Path) -> None:
    """A recipe that makes this mixture again: commits pinned, today's episode numbers, sheets beside it."""
    meta = draft.root.resolve() / "meta"

    def stored(place: int, part: Part) -> Source:
        sheet = f"sheet-{place}.csv" if part.sheet else None
        if sheet:
            table = pd.DataFrame(list(part.sheet.values()), list(part.sheet), SIGMAS)
            table.sort_index().to_csv(scratch / "meta" / sheet, index_label="episode_index")
        origin = part.origin
        root = None if origin.commit else os.path.relpath(origin.folder, meta)
        return replace(
            part.source, repo_id=origin.repo_id, root=root, revision=origin.commit, annotations=sheet
        )

    sources, targets = [stored(*entry) for entry in enumerate(draft.parts)], len(draft.targets)
    parent = draft.recipe.policy_path
    if parent and Path(parent).exists():
        parent = os.path.relpath(parent, meta)
    recipe = replace(
        draft.recipe,
        root=None,
        target=sources[:targets],
        suboptimal=sources[targets:],
        policy_path=parent,
        imported=None,
    )
    if any(draft.imported.values()):
        write_sheet(sheet_table(draft.imported), scratch / IMPORTED_PATH)
        recipe.imported = Path(IMPORTED_PATH).name
    if recipe.selection:
        Selection.load(Path(recipe.selection).expanduser()).save(scratch / SELECTION_PATH)
        recipe.selection = Path(SELECTION_PATH).name
    recipe.save(scratch / RECIPE_PATH)
