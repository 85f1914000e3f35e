"""From one recipe source to its checked, aligned episodes."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from lerobot.utils.constants import ACTION

from ..columns import starts_of
from ..errors import AmbientError, refuse
from ..profile import Columns
from .catalogue import Catalogue
from .checks import find_deltas, idle_frames, joint_notes, non_finite
from .corrections import stretches
from .manifest import SourceRecord
from .matching import Features, match
from .numbering import Bindings, brief, format_episodes, motion_digests
from .origin import Origin
from .recipe import Source
from .segments import sampled_ranges
from .sheet import SIGMAS, Sheet, read_sheet
from .table import Table, cut, table_name
from .units import Gauge, check_units, convert_units
from .videos import video_faults

MAX_SOURCE_FRAMES = 100_000_000


@dataclass
class Standard:
    """What the first target sets for every source. The fields that need its rows are filled as it is read."""

    source: Source
    features: Features
    fps: int
    deltas: list[int] | None
    gauge: Gauge | None = None
    still: Columns = field(default_factory=dict)


@dataclass
class Part:
    """A source, ready to be laid out.

    Attributes:
        source: The recipe's entry, with today's episode numbers.
        sheet: Its annotations, likewise.
        episodes: `source_episode`, its `first_frame` here, first `row` in `table`, `frames`,
            leading `idle` frames, `motion`, `task`, `sigma_min` and `sigma_max`. A sigma that nobody gave
            is NaN until it is estimated; `estimate_low` and `estimate_high` are then its interval.
        ranges: Each run of frames that is sampled: its episode's `place`, its `start` and its `stop`.
        chunk_sigmas: `sigma_min` for each row of `table`, where it is estimated per chunk.
        curves: The classifier's, if a sigma was estimated.
    """

    source: Source
    sheet: Sheet
    origin: Origin
    record: SourceRecord
    table: Table
    episodes: pd.DataFrame
    ranges: pd.DataFrame
    chunk_sigmas: np.ndarray | None = None
    curves: dict[str, object] | None = None

    @property
    def lengths(self) -> np.ndarray:
        return self.episodes["frames"].to_numpy()

    @property
    def segments(self) -> pd.DataFrame:
        """`episodes`, with a row for each range."""
        rows = self.episodes.iloc[self.ranges["place"]].reset_index(drop=True)
        return rows.join(self.ranges[["start", "stop"]])


class Ingest:
    """The steps for one source: match its metadata and resolve its lists, `load` it, `finish` it."""

    columns: Columns  # of `episodes`, once loaded
    lengths: np.ndarray

    def __init__(
        self,
        source: Source,
        is_target: bool,
        catalogue: Catalogue,
        standard: Standard,
        bindings: Bindings,
        label: str,
        imported: Sheet,
    ) -> None:
        """`label` is the source's name in sheets, and `imported` its rows of the imported one."""
        self.is_target, self.catalogue, self.standard = is_target, catalogue, standard
        self.notes: list[str] = []
        self.left_out: dict[str, list[int]] = {}
        self.alignment = match(source, catalogue, standard.features, standard.fps, self.notes)
        action = self.alignment.columns[ACTION].key or ACTION

        self.episodes = catalogue.episodes
        if (listed := source.episode_list()) is not None:
            listed = sorted(
                bindings.carry(dict.fromkeys(listed), "episode list", catalogue, action, self.notes)
            )
            self.episodes, source = (
                self.episodes.loc[listed],
                replace(source, episodes=format_episodes(listed)),
            )
        if source.frames:
            frames = bindings.carry(source.frames, "list of frames", catalogue, action, self.notes)
            source = replace(source, frames=frames)
        self.sheet = {}
        if source.annotations:
            sheet = read_sheet(Path(source.annotations).expanduser(), label)
            self.sheet = bindings.carry(sheet, "sheet", catalogue, action, self.notes)
        self.imported = {}
        if imported and not is_target:
            self.imported = bindings.carry(
                imported, "imported sheet", catalogue, action, self.notes, needed=False
            )
        self.source = source
        self.selected = self.episodes.index
        if (frames := self.episodes["length"].sum() / min(1, self.alignment.stride)) > MAX_SOURCE_FRAMES:
            raise AmbientError(
                f"it has {frames:,.0f} frames; the limit is {MAX_SOURCE_FRAMES:,}. Split it by `episodes`."
            )
        self.episodes = self.episodes.assign(**self._windows())

    def _windows(self) -> dict[str, np.ndarray]:
        source, rough = self.source, self.source.kind in (None, "rough")
        defaults = (0, 0) if self.is_target else (np.nan, 0) if rough else (1, np.nan)
        imported, own = (
            pd.DataFrame(list(sheet.values()), list(sheet), SIGMAS, dtype=float).reindex(self.episodes.index)
            for sheet in (self.imported, self.sheet)
        )
        given = imported.fillna(own)
        windows = {
            name: given[name]
            .fillna(default if (value := getattr(source, name)) is None else value)
            .to_numpy()
            for name, default in zip(SIGMAS, defaults, strict=True)
        }
        if not rough and (windows["sigma_min"] < 1).any():
            raise AmbientError(
                f"only rough data may shape the plan, so kind {source.kind} takes sigma_max, not sigma_min."
            )
        return windows

    def _leave_out(self, bad: np.ndarray, reason: str, damaged: bool = False) -> None:
        """Drop the episodes marked in `bad` (E,), and their rows once those are loaded."""
        if not bad.any():
            return
        episodes = self.episodes.index[bad].unique().tolist()
        self.left_out.setdefault(reason, []).extend(episodes)
        if damaged and self.is_target:
            self.damage.append(f"{brief(episodes)}: {reason}")
        keep = np.repeat(~bad, self.lengths)
        self.columns = {key: values[keep] for key, values in self.columns.items()}
        self.episodes, self.lengths = self.episodes[~bad], self.lengths[~bad]

    def _require_episodes(self) -> None:
        if self.damage:
            rest = format_episodes(self.episodes.index.tolist())
            way = f'add `episodes: "{rest}"`' if rest else "use another target"
            if any("video" in reason for reason in self.damage):
                way += ", or do without the camera by `cameras: {<name>: null}`"
            raise AmbientError(
                f"{'; '.join(self.damage[:10])}. Target data is not dropped unasked: repair it, or {way}."
            )
        if self.episodes.empty:
            reasons = "; ".join(
                f"{brief(episodes)}: {reason}" for reason, episodes in list(self.left_out.items())[:10]
            )
            raise AmbientError(
                f"none of its episodes can be used ({reasons}). Repair it, or remove it from the recipe."
            )

    def load(self) -> None:
        """Read and check the rows and videos, and bring the rows to the mixture's units and rate."""
        catalogue, alignment, standard = self.catalogue, self.alignment, self.standard
        rows = catalogue.read(self.episodes.index.to_numpy(), alignment.source_keys)
        self.columns, self.lengths = rows.columns, rows.lengths
        self.episodes = self.episodes.assign(file_row=rows.file_rows)
        self.damage: list[str] = []

        self._leave_out((self.episodes["length"] == 0).to_numpy(), "empty")
        never = (self.episodes["sigma_min"] == 1) & (self.episodes["sigma_max"] == 0)
        self._leave_out(never.to_numpy(), "its window admits no noise level")
        unlisted = (self.episodes["length"] != self.lengths).to_numpy()
        self._leave_out(
            unlisted, "its data file is missing, unreadable, or has another length than meta/ states", True
        )
        self._check_videos()
        for key in alignment.columns:
            if len(self.lengths):
                bad = non_finite(alignment.columns[key], self.columns, self.lengths)
                self._leave_out(bad, f"NaN or infinity in '{key}'", damaged=True)
        self._require_episodes()

        def gauge() -> Gauge:
            return Gauge.measure(alignment.convert(self.columns), self.lengths, standard.features)

        own = gauge()
        is_first = standard.gauge is None
        convert_units(alignment, standard.features, self.source, own, standard.source, standard.gauge or own)
        if self.source.units or self.source.scale or self.source.offset:
            own = gauge()
        standard.gauge = standard.gauge or own
        if not is_first:
            check_units(self.source, own, standard.source, standard.gauge)
        self.columns = alignment.convert(self.columns)
        self.notes += joint_notes(self.columns, self.lengths, standard.features)

        if standard.deltas is None:
            standard.deltas = find_deltas(self.columns, self.lengths, standard.features)
        alignment.deltas = standard.deltas
        self.columns, self.lengths = alignment.resample(self.columns, self.lengths)
        if alignment.stride != 1:
            self.notes.append(f"resampled from {catalogue.fps:g} to {standard.fps} fps.")
        self.episodes = self.episodes.assign(first_frame=0)
        if self.source.driver:
            self._keep_stretches(self.source.driver)

    def _keep_stretches(self, driver: str) -> None:
        """Each of the driver's stretches becomes an episode, so that no chunk spans a hand-over."""
        kept = stretches(self.catalogue, self.episodes.index, self.lengths, self.alignment, driver)
        if kept.empty:
            raise AmbientError(f"the {driver} drives in none of its episodes.")
        place, first, frames = kept.to_numpy().T
        self.columns, self.lengths = cut(self.columns, starts_of(self.lengths)[place] + first, frames), frames
        self.episodes = self.episodes.iloc[place].assign(first_frame=first)
        self.notes.append(f"the {driver} drives in {len(kept):,} stretch{'es' * (len(kept) > 1)}.")

    def _check_videos(self) -> None:
        origin = self.catalogue.origin
        for key in self._video_keys():
            origin.fetch(self.episodes[key].unique())
            faults = pd.Series(
                video_faults(origin.folder, self.episodes, key, self.catalogue.fps), dtype=object
            )
            for reason, episodes in faults.groupby(faults).groups.items():
                self._leave_out(self.episodes.index.isin(episodes), str(reason), damaged=True)

    def _video_keys(self) -> list[str]:
        return [key for key in dict.fromkeys(self.alignment.cameras.values()) if key in self.episodes]

    def finish(self) -> Part:
        """Find the idle frames by the target's standard, and cache the rows."""
        self.episodes = self.episodes.assign(
            idle=idle_frames(self.columns, self.lengths, self.standard.still)
        )
        self._leave_out(
            (self.episodes["idle"] == self.lengths).to_numpy(),
            "a motionless stretch" if self.source.driver else "motionless",
        )
        self._require_episodes()

        catalogue, origin, used = self.catalogue, self.catalogue.origin, self.episodes.index.to_numpy()
        files = [
            *catalogue.meta_files,
            *(f for key in ("data", *self._video_keys()) for f in self.episodes[key].unique()),
        ]
        prints = {file: origin.fingerprint(file) for file in files}
        indices = np.unique(self.columns["task_index"]).astype(int).tolist()
        refuse(
            [
                f"its rows name task {index}, which meta/ does not list."
                for index in indices
                if index not in catalogue.tasks
            ][:1]
        )
        record = SourceRecord(
            repo_id=origin.repo_id,
            commit=origin.commit,
            license=origin.license,
            kind="target" if self.is_target else self.source.kind or "rough",
            alignment=self.alignment,
            files=prints,
            tasks={index: catalogue.tasks[index] for index in indices},
            table=table_name(
                prints, self.alignment, np.stack([used, self.episodes["first_frame"], self.lengths])
            ),
            left_out=self.left_out,
            notes=self.notes,
        )
        starts = starts_of(self.lengths)
        episodes = pd.DataFrame(
            {
                "source_episode": used,
                "row": starts,
                "frames": self.lengths,
                "motion": motion_digests(self.columns[ACTION], self.lengths),
                "task": pd.Series(self.columns["task_index"][starts, 0].astype(int)).map(record.tasks),
                **{name: self.episodes[name].to_numpy() for name in ("first_frame", "idle", *SIGMAS)},
                "estimate_low": np.nan,
                "estimate_high": np.nan,
            }
        )
        table = Table.cached(
            record.table,
            lambda: (
                self.columns,
                self.episodes[[*catalogue.episodes, "file_row"]][~self.episodes.index.duplicated()],
            ),
        )
        ranges = sampled_ranges(episodes, self.source.frames, self.alignment, catalogue.episodes["length"])
        self.columns = {}  # from here on the rows are mapped from disk
        return Part(self.source, self.sheet, origin, record, table, episodes, ranges)
