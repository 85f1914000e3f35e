"""Each source of a mixture in a line."""

import pandas as pd

from ..columns import sampled_frames
from ..profile import SourceNote
from .manifest import SourceRecord


def summarise(records: list[SourceRecord], episodes: pd.DataFrame) -> list[SourceNote]:
    """From a mixture's manifest and its episodes table."""
    return [
        SourceNote(
            record.repo_id,
            record.commit,
            record.license,
            record.kind,
            episodes=own["source_episode"].nunique(),
            frames=int(sampled_frames(own).sum()),
            share=float(own["length"].sum() / episodes["length"].sum()),
            window=_window(own["sigma_min"], own["sigma_max"]),
        )
        for record, (_, own) in zip(records, episodes.groupby("source"), strict=True)
    ]


def _window(low: pd.Series, high: pd.Series) -> str:
    def span(values: pd.Series) -> str:
        least, most = values.min(), values.max()
        return f"{least:.3g}" if least == most else f"{values.median():.2g} ({least:.2g} to {most:.2g})"

    if (low <= high).all():
        return "all levels"
    sides = {f"sigma > {span(low)}": (low < 1).any(), f"sigma < {span(high)}": (high > 0).any()}
    return " or ".join(text for text, applies in sides.items() if applies)
