"""From a recipe to a draft: every source checked and aligned, with the coding that its sigmas refer to."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np
from lerobot.utils.constants import ACTION, HF_LEROBOT_HOME, OBS_STATE

from ..actions import ActionCoding, default_chunk_size
from ..columns import joint_name
from ..errors import AmbientError, refuse
from ..profile import Columns, Profile, measure_coding
from .catalogue import Catalogue
from .checks import stillness
from .corrections import split_by_driver
from .folder import check_destination
from .ingest import Ingest, Part, Standard
from .matching import Features, mixture_features, names_of
from .numbering import Bindings, brief
from .origin import Origin, labels
from .recipe import DRIVERS, MAX_EPISODES, Recipe, Source
from .sheet import IMPORTED_PATH, Sheet, read_sheets


@dataclass
class Draft:
    """A mixture before it is weighted and written. `parts` follow the recipe: targets first."""

    recipe: Recipe
    root: Path
    features: Features
    fps: int
    robot_type: str | None
    units: str | None  # of an arm's joints, where they are stated or the servos' ticks show them
    coding: ActionCoding
    parts: list[Part]
    bindings: Bindings
    imported: dict[str, Sheet]  # by `labels`, with today's episode numbers

    @property
    def targets(self) -> list[Part]:
        return self.parts[: len(self.recipe.target)]

    @property
    def suboptimal(self) -> list[Part]:
        return self.parts[len(self.recipe.target) :]


def locate(repo_id: str, root: str | Path | None) -> Path:
    """Where LeRobot looks for a dataset."""
    return Path(root).expanduser() if root else HF_LEROBOT_HOME / repo_id


def joined(tables: list[Columns]) -> Columns:
    """Several sources' features, end to end."""
    return {key: np.concatenate([table[key] for table in tables]) for key in tables[0] if key != "task_index"}


def make_draft(recipe: Recipe, parent: Profile | None = None) -> Draft:
    """Read, check and align the sources, and report every source's problems in one error.

    Args:
        parent: The profile of the checkpoint that `recipe.policy_path` names.
    """
    recipe.validate()
    root = locate(recipe.repo_id, recipe.root)
    check_destination(root)
    problems: list[str] = []

    @contextmanager
    def collecting(source: Source) -> Iterator[None]:
        try:
            yield
        except AmbientError as error:
            problems.extend(f"{source.repo_id or source.root}: {text}" for text in error.problems)

    entries: list[tuple[Source, bool, Catalogue | None]] = []
    for place, source in enumerate([*recipe.target, *recipe.suboptimal]):
        found: list[tuple[Source, bool, Catalogue | None]] = [(source, place < len(recipe.target), None)]
        with collecting(source):
            origin = Origin.of(source)
            if root.resolve().is_relative_to(origin.folder):
                raise AmbientError(f"the mixture would be written inside it, in {root}. Choose another root.")
            catalogue = Catalogue(origin)
            found = [(*entry, catalogue) for entry in split_by_driver(source, found[0][1], catalogue)]
        entries += found
    entries.sort(key=lambda entry: not entry[1])
    sources, targets = [entry[0] for entry in entries], sum(entry[1] for entry in entries)
    if not targets:
        raise AmbientError(*problems, "The target holds no frame in which the human was driving.")
    recipe = replace(recipe, target=sources[:targets], suboptimal=sources[targets:])
    catalogues = {place: entry[2] for place, entry in enumerate(entries) if entry[2]}
    standard = None
    if 0 in catalogues:
        with collecting(sources[0]):
            standard = _standard(recipe, catalogues, parent)
    if standard is None:
        raise AmbientError(*problems)

    bindings, ingests = Bindings(root), {}
    sheet = Path(recipe.imported or root / IMPORTED_PATH).expanduser()
    imported, carried = read_sheets(sheet) if recipe.imported or sheet.exists() else {}, {}
    names = labels([catalogue.origin for catalogue in catalogues.values()])
    for (place, catalogue), name in zip(catalogues.items(), names, strict=True):
        with collecting(sources[place]):
            ingests[place] = Ingest(
                sources[place], place < targets, catalogue, standard, bindings, name, imported.get(name, {})
            )
            if place >= targets:
                carried[name] = ingests[place].imported
    problems += _overlaps(list(ingests.values()))
    if (count := sum(len(ingest.episodes) for ingest in ingests.values())) > MAX_EPISODES:
        refuse([*problems, f"A mixture takes at most {MAX_EPISODES:,} episodes; got {count:,}."])

    # Targets are loaded together, since together they say what counts as motion; the rest one at a time.
    loaded = []
    for ingest in (ingest for ingest in ingests.values() if ingest.is_target):
        with collecting(ingest.source):
            ingest.load()
            loaded.append(ingest)
    if loaded:
        standard.still = stillness(joined([ingest.columns for ingest in loaded]), standard.features)
    parts = []
    for ingest in (*loaded, *(ingest for ingest in ingests.values() if not ingest.is_target)):
        with collecting(ingest.source):
            if not ingest.is_target:
                ingest.load()
            if loaded:
                parts.append(ingest.finish())
    refuse(problems)

    columns = joined([part.table.columns for part in parts[:targets]])
    if parent:
        coding = parent.coding.widened(np.fmin.reduce(columns[ACTION]), np.fmax.reduce(columns[ACTION]))
    else:
        lengths = np.concatenate([part.lengths for part in parts[:targets]])
        coding = measure_coding(
            columns, lengths, standard.features, recipe.chunk_size or default_chunk_size(standard.fps)
        )
    robot_type = catalogues[0].info.get("robot_type")
    units = sources[0].units or (standard.gauge.units if standard.gauge and standard.gauge.ticks else None)
    if unused := sorted(imported.keys() - carried.keys()):
        parts[0].record.notes.append(
            f"the imported sigmas of {', '.join(unused)} are kept, but match no source."
        )
    draft = Draft(
        recipe,
        root,
        standard.features,
        standard.fps,
        robot_type,
        units,
        coding,
        parts,
        bindings,
        imported | carried,
    )
    _compare_parts(draft)
    return draft


def _standard(recipe: Recipe, catalogues: dict[int, Catalogue], parent: Profile | None) -> Standard:
    first = recipe.target[0]
    features = mixture_features(first, catalogues[0])
    if any(None in mapping.values() for mapping in first.dimensions.values()):
        raise AmbientError("the first target sets the mixture's dimensions, so it cannot lack one.")
    fps = recipe.fps or round((parent and parent.fps) or catalogues[0].fps)
    for key, order in parent.names.items() if parent else ():
        own = {joint_name(name): name for name in names_of(features[key])} if key in features else {}
        if own.keys() == set(map(joint_name, order)):
            features[key]["names"] = [own[joint_name(name)] for name in order]
    names = [joint_name(name) for name in names_of(features[ACTION])]
    if parent:
        ours = (fps, recipe.chunk_size or parent.coding.chunk_size, len(names))
        theirs = (round(parent.fps or fps), parent.coding.chunk_size, len(parent.coding.scale))
        if ours != theirs:
            raise AmbientError(
                f"its (fps, chunk_size, action size) would be {ours}; the checkpoint's are {theirs}."
            )

    deltas: list[int] | None = None
    if recipe.deltas is not None:
        if unknown := [name for name in recipe.deltas if joint_name(name) not in names]:
            raise AmbientError(f"deltas names {', '.join(unknown)}; its action has {', '.join(names)}.")
        deltas = [names.index(joint_name(name)) for name in recipe.deltas]
    elif all(catalogue.fps == fps for catalogue in catalogues.values()):
        deltas = []  # nothing is resampled, so it does not matter
    return Standard(first, features, fps, deltas)


def _overlaps(ingests: list[Ingest]) -> list[str]:
    problems = []
    for one, other in combinations(ingests, 2):
        a, b = one.catalogue.origin, other.catalogue.origin
        same = a.folder == b.folder or (a.repo_id == b.repo_id and (a.commit or b.commit))
        apart = {one.source.driver, other.source.driver} == set(DRIVERS)
        if same and not apart and len(shared := one.selected.intersection(other.selected)):
            roles = "both target and suboptimal" if one.is_target != other.is_target else "listed twice"
            problems.append(
                f"{a.repo_id}: {brief(sorted(shared))} would be {roles}. Give each entry its own `episodes`."
            )
    return problems


def _compare_parts(draft: Draft) -> None:
    """What shows only with the coding, or with the sources side by side."""
    problems = []
    names = names_of(draft.features[ACTION])
    target_motions = {motion for part in draft.targets for motion in part.episodes["motion"]}
    for part in draft.parts:
        columns = part.record.alignment.columns
        for name, own, anchor in zip(names, columns[ACTION].index, draft.coding.anchor, strict=True):
            if own >= 0 and anchor >= 0 and columns[OBS_STATE].index[anchor] < 0:
                problems.append(
                    f"{part.record.repo_id}: the action {name} is relative to its state, which this "
                    "source lacks. Map both, or neither."
                )
    for part in draft.suboptimal:
        copied = [motion in target_motions for motion in part.episodes["motion"]]
        if copies := part.episodes["source_episode"][copied].tolist():
            part.record.notes.append(
                f"{brief(copies)}: the same actions as target episodes, so a held-out split may leak."
            )
    refuse(problems)
