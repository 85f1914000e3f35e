"""What the user asks for."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import draccus
import yaml

from ..errors import AmbientError, refuse
from ..profile import RECIPE_PATH
from .manifest import read_version

KINDS = ("rough", "other_task", "failed")
DRIVERS = ("human", "policy")
GRAINS = ("episode", "source", "chunk")
UNITS = ("percent", "degrees", "old_degrees", "radians", "ticks")
AUTO = "auto"
MAX_SOURCES = 1_000
MAX_EPISODES = 5_000_000
MAX_CHUNK_SIZE = 1_000


def read_numbers(given: str, what: str) -> list[int]:
    """ "0-2, 5" -> [0, 1, 2, 5]."""
    chosen: set[int] = set()
    text = re.sub(r"\s*[-\u2013]\s*", "-", given.strip("[] "))
    for part in re.split(r"[,\s]+", text.rstrip(",")):
        match = re.fullmatch(r"(\d+)(?:-(\d+))?", part)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (1, 0)
        if not first <= last < MAX_EPISODES:
            raise AmbientError(f'{what} must look like "0-40, 55"; cannot use {part!r} in {given!r}.')
        chosen.update(range(first, last + 1))
    return sorted(chosen)


@dataclass
class Source:
    """One dataset, or some of its episodes.

    Attributes:
        repo_id: A Hub id, or a local folder.
        root: The local folder that holds `repo_id`.
        revision: A branch, tag or commit on the Hub. The mixture pins the commit.
        episodes: Such as "0-40, 55"; all by default.
        frames: Episode -> those of its frames at which a chunk may start, such as "0-29, 60-74"; else all.
        driver: Only the `human`'s or the `policy`'s frames of a DAgger recording; by default it is split.
        kind: What is wrong with a suboptimal source: `rough` (the default), `other_task` or `failed`.
        weight: Its share, relative to the other sources of its list.
        sigma_min: It trains at noise levels above this, which is estimated if it is not given...
        sigma_max: ...and below this.
        annotations: A sheet of episode_index, sigma_min and sigma_max, which overrides the two above.
        cameras: The mixture's camera -> this source's, or null for none.
        keys: The mixture's feature -> this source's, or null for none.
        dimensions: For a feature: the mixture's dimension -> this source's name or index, or null for none.
        units: What its joint angles are in.
        scale: Joint -> factor, applied after `units`.
        offset: Joint -> addend, applied after `scale`.
    """

    repo_id: str = ""
    root: str | None = None
    revision: str | None = None
    episodes: str | list[int] | None = None
    driver: str | None = None
    kind: str | None = None
    weight: float | None = None
    sigma_min: float | None = None
    sigma_max: float | None = None
    annotations: str | None = None
    cameras: dict[str, str | None] = field(default_factory=dict)
    keys: dict[str, str | None] = field(default_factory=dict)
    dimensions: dict[str, dict[str, str | None]] = field(default_factory=dict)
    units: str | None = None
    scale: dict[str, float] = field(default_factory=dict)
    offset: dict[str, float] = field(default_factory=dict)
    frames: dict[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.episodes is not None and not isinstance(self.episodes, str):
            self.episodes = ", ".join(map(str, self.episodes))

    def episode_list(self) -> list[int] | None:
        """The episodes asked for, ascending; None for all."""
        return None if self.episodes is None else read_numbers(str(self.episodes), "episodes")

    def problems(self, is_target: bool) -> list[str]:
        found = []
        if not self.repo_id and not self.root:
            found.append("it needs a repo_id or a root.")
        if self.kind not in (None, *KINDS):
            found.append(f"kind must be one of {', '.join(KINDS)}; got {self.kind!r}.")
        if self.driver not in (None, *DRIVERS):
            found.append(f"driver must be one of {', '.join(DRIVERS)}; got {self.driver!r}.")
        if self.units not in (None, *UNITS):
            found.append(f"units must be one of {', '.join(UNITS)}; got {self.units!r}.")
        if self.weight is not None and not 0 < self.weight < math.inf:
            found.append(f"weight must be above 0; got {self.weight}. To leave a source out, remove it.")
        for name in ("sigma_min", "sigma_max"):
            if (value := getattr(self, name)) is not None and not 0 <= value <= 1:
                found.append(f"{name} must be in [0, 1]; got {value}.")
        if (
            not all(map(math.isfinite, [*self.scale.values(), *self.offset.values()]))
            or 0 in self.scale.values()
        ):
            found.append("scale and offset must be finite, and scale not 0.")
        if is_target and (self.sigma_min or self.sigma_max or self.annotations or self.kind):
            found.append("target data trains at every level, so it takes no kind, sigma or annotations.")
        if is_target and self.frames:
            found.append("target episodes are sampled whole, so it takes no frames.")
        try:
            self.episode_list()
            for text in self.frames.values():
                read_numbers(text, "frames")
        except AmbientError as error:
            found.append(str(error))
        return [f"{self.repo_id or self.root or 'A source'}: {text}" for text in found]


def unknown_keys(cls: type, given: dict[str, Any]) -> list[str]:
    """A problem for each key that the dataclass does not have."""
    known = [entry.name for entry in fields(cls)]
    return [
        f"Unknown recipe key {key!r}. "
        + (
            f"Did you mean {close[0]!r}?"
            if (close := get_close_matches(str(key), known))
            else f"Known: {', '.join(known)}."
        )
        for key in given
        if key not in known
    ]


def _decode_source(raw: Any, path: Sequence[str] = ()) -> Source:
    if not isinstance(raw, dict):
        return Source(str(raw))
    refuse(unknown_keys(Source, raw))
    values: dict[str, Any] = {}
    for entry in fields(Source):
        if (value := raw.get(entry.name)) is None:
            continue
        try:
            kind: Any = entry.type
            values[entry.name] = (
                value if entry.name == "episodes" and isinstance(value, list) else draccus.decode(kind, value)
            )
        except (draccus.utils.DraccusException, TypeError, AttributeError) as error:
            raise AmbientError(
                f"{raw.get('repo_id', 'A source')}: cannot use {value!r} as its {entry.name}."
            ) from error
    return Source(**values)


draccus.decode.register(Source, _decode_source)


@dataclass
class Recipe:
    """Mix datasets into one that `lerobot-train` reads. A source is a Hub id, a folder, or a mapping.

    Attributes:
        repo_id: The mixture's name, such as me/mix.
        root: Where to write it; by default where LeRobot looks for `repo_id`.
        target: The careful demonstrations. The first sets the features, and the frame rate.
        suboptimal: Everything else.
        target_share: The share of loaded frames that are target frames; null weighs every frame alike,
            and auto does too, unless that gives the target under 0.3.
        fps: The mixture's frame rate, if it should not be the first target's.
        deltas: The action dimensions that are increments, and so are summed when the rate changes.
        chunk_size: Steps in an action chunk; about 1.6 seconds by default.
        policy_path: A checkpoint whose action coding to take, for fine-tuning it.
        estimate_per: What gets an estimate of sigma_min of its own: each episode, source or chunk.
        seed: Of the estimates.
        imported: The sheet that `annotate` keeps; by default that of the mixture being replaced.
        selection: The scores that `select` keeps, for the report.
    """

    repo_id: str = ""
    root: str | None = None
    target: list[Source] = field(default_factory=list)
    suboptimal: list[Source] = field(default_factory=list)
    target_share: float | str | None = AUTO
    fps: int | None = None
    deltas: list[str] | None = None
    chunk_size: int | None = None
    policy_path: str | None = None
    estimate_per: str = GRAINS[0]
    seed: int = 0
    imported: str | None = None
    selection: str | None = None

    def __post_init__(self) -> None:
        self.target, self.suboptimal = (
            [source if isinstance(source, Source) else _decode_source(source) for source in sources]
            for sources in (self.target, self.suboptimal)
        )

    @classmethod
    def load(cls, path: str | Path, args: Sequence[str] = ()) -> "Recipe":
        """A recipe file, overridden by command-line `args`. Its paths are tried beside it, then from here."""
        path = Path(path).expanduser()
        try:
            stated = yaml.safe_load(path.read_bytes())
        except (OSError, yaml.YAMLError) as error:
            raise AmbientError(f"Cannot read the recipe {path}: {error}") from error
        if not isinstance(stated, dict):
            raise AmbientError(f"{path} is not a recipe: it should hold repo_id, target and suboptimal.")
        refuse(unknown_keys(cls, stated))
        root = path.absolute().parent.parent
        if "target_share" not in stated and path.absolute() == root / RECIPE_PATH and read_version(root) == 1:
            args = ["--target_share=0.5", *args]  # what a mixture of that format means by stating none
        recipe = draccus.parse(cls, path, list(args))

        def beside(value: str | None) -> str | None:
            return str((path.parent / value).resolve()) if value and (path.parent / value).exists() else value

        recipe.policy_path, recipe.imported = beside(recipe.policy_path), beside(recipe.imported)
        recipe.selection = beside(recipe.selection)
        for source in (*recipe.target, *recipe.suboptimal):
            source.root, source.annotations = beside(source.root), beside(source.annotations)
            if not source.root:
                source.repo_id = beside(source.repo_id) or ""
        return recipe

    def save(self, path: Path) -> None:
        """Write the recipe, without the keys that are at their defaults."""

        def stated(holder: Any) -> dict[str, Any]:
            blank = vars(type(holder)())
            return {name: value for name, value in vars(holder).items() if value != blank[name]}

        lists = {
            name: [stated(source) for source in getattr(self, name)] for name in ("target", "suboptimal")
        }
        path.write_bytes(
            yaml.safe_dump(stated(self) | lists, sort_keys=False, allow_unicode=True, encoding="utf-8")
        )

    def validate(self) -> None:
        problems = [text for source in self.target for text in source.problems(is_target=True)]
        problems += [text for source in self.suboptimal for text in source.problems(is_target=False)]
        if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", self.repo_id):
            problems.append(
                f"repo_id must look like me/mix; got {self.repo_id!r}. To choose the folder, set root."
            )
        if not self.target:
            problems.append("A mixture needs at least one target source.")
        if (count := len(self.target) + len(self.suboptimal)) > MAX_SOURCES:
            problems.append(f"A mixture takes at most {MAX_SOURCES:,} sources; got {count:,}.")
        share = self.target_share
        if self.suboptimal and share not in (None, AUTO) and not (isinstance(share, float) and 0 < share < 1):
            problems.append(f"target_share must be between 0 and 1, auto or null; got {share}.")
        if self.fps is not None and not 0 < self.fps <= 1000:
            problems.append(f"fps must be from 1 to 1000; got {self.fps}.")
        if self.chunk_size is not None and not 0 < self.chunk_size <= MAX_CHUNK_SIZE:
            problems.append(f"chunk_size must be from 1 to {MAX_CHUNK_SIZE}; got {self.chunk_size}.")
        if self.estimate_per not in GRAINS:
            problems.append(f"estimate_per must be one of {', '.join(GRAINS)}; got {self.estimate_per!r}.")
        if not 0 <= self.seed < 2**63:
            problems.append(f"seed must be from 0 to 2^63 - 1; got {self.seed}.")
        refuse(problems)
