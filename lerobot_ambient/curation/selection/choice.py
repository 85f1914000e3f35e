"""From scores to the recipe of a mixture that holds the best clusters."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ...columns import rows_of
from ...mixture.numbering import format_episodes
from ...mixture.origin import labels
from ...mixture.recipe import Recipe
from ...mixture.selection import Selection
from ...mixture.sheet import read_sheets, sheet_table, write_sheet
from ...mixture.stored import Mixture


def choose(mixture: Mixture, scored: pd.DataFrame, keep: float, estimator: str) -> Selection:
    """The top share, and at least one. `scored` is from `score_clusters`."""
    scores = scored.groupby("cluster")["score"].first()
    best = scores.nlargest(max(1, round(keep * len(scores)))).index
    targets, tables, parts = int(scored["source"].min()), mixture.tables(), []
    for place, rows in scored.groupby("source"):
        alignment, lengths = mixture.sources[place].alignment, tables[place].episodes["length"]
        first, last = (
            alignment.source_frame(
                (rows["first_frame"] + end).to_numpy(), lengths[rows["source_episode"]].values
            )
            for end in (rows["start"], rows["stop"] - 1)
        )
        parts.append(rows.assign(source=place - targets, from_frame=first, to_frame=last))
    clusters = pd.concat(parts, ignore_index=True)
    clusters = clusters.assign(
        frames=clusters["stop"] - clusters["start"],
        score=clusters["score"].astype(float).round(4),
        selected=clusters["cluster"].isin(best),
    )
    return Selection(mixture.repo_id, estimator, [own.repo_id for own in mixture.sources[targets:]], clusters)


def selected_recipe(mixture: Mixture, selection: Selection, scratch: Path) -> Recipe:
    """The mixture's own, less what was not selected. `scratch` must last until the recipe is mixed."""
    recipe, origins, kept = mixture.recipe(), mixture.origins(), {}
    targets = len(recipe.target)
    for place, rows in selection.clusters.groupby("source"):
        if (chosen := rows[rows["selected"]]).empty:
            continue
        source, cut = recipe.suboptimal[place], set(rows["source_episode"][~rows["selected"]])
        frames = {
            int(episode): _frames(own, mixture.sources[targets + place].alignment.stride)
            for episode, own in chosen.groupby("source_episode")
            if episode in cut or episode in source.frames
        }
        kept[targets + place] = replace(
            source,
            episodes=format_episodes(np.unique(chosen["source_episode"]).tolist()),
            frames=frames,
            weight=None,  # it would now fall on a few episodes
            kind=mixture.sources[
                targets + place
            ].kind,  # stated, since a part may raise doubts that all did not
        )
    # A source's label depends on the others, some of which may be gone.
    places = [*range(targets), *kept]
    before, after = labels(origins), labels([origins[place] for place in places])
    sheets = read_sheets(Path(recipe.imported)) if recipe.imported else {}
    sheets = {new: sheets[before[p]] for p, new in zip(places, after, strict=True) if before[p] in sheets}
    write_sheet(sheet_table(sheets), imported := scratch / "imported.csv")
    selection.save(scores := scratch / "selection.json")
    return replace(recipe, suboptimal=list(kept.values()), imported=str(imported), selection=str(scores))


def _frames(clusters: pd.DataFrame, stride: float) -> str:
    """The source's frames, with those that resampling passes over between neighbouring clusters."""
    first, last = clusters["from_frame"].to_numpy(), clusters["to_frame"].to_numpy(copy=True)
    joined = first[1:] - last[:-1] <= np.ceil(stride)
    last[:-1][joined] = first[1:][joined]
    return format_episodes(np.unique(rows_of(first, last - first + 1)).tolist())
