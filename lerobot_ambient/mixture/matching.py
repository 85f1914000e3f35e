"""Pairing a source's keys, dimensions and cameras with the mixture's, from metadata alone."""

from typing import Any

import numpy as np
from lerobot.utils.constants import ACTION, OBS_PREFIX, OBS_STATE
from lerobot.utils.feature_utils import dataset_to_policy_features

from ..columns import dimension_names, joint_name
from ..errors import AmbientError, refuse
from .alignment import Alignment, ColumnMap
from .catalogue import Catalogue
from .recipe import Source
from .views import Features, camera_features, match_cameras

_BOOKKEEPING = ("timestamp", "frame_index", "episode_index", "index", "task_index")


def names_of(feature: dict[str, Any]) -> list[str]:
    """A numeric feature's dimension names; their indices, where it has none."""
    return dimension_names(feature) or [str(index) for index in range(np.prod(feature["shape"]))]


def numeric(features: Features) -> Features:
    kinds = ("float", "int", "uint", "bool")
    return {k: f for k, f in features.items() if f["dtype"].startswith(kinds) and k not in _BOOKKEEPING}


def mixture_features(source: Source, catalogue: Catalogue) -> Features:
    """The mixture's features, which the first target sets."""
    offered = numeric(catalogue.features)
    usual = (key for key in offered if key == ACTION or key.startswith(OBS_PREFIX))
    taken = {key: key for key in usual if key not in source.keys.values()} | source.keys
    features: Features = {}
    for key, own in taken.items():
        if key != ACTION and not key.startswith(OBS_PREFIX):
            raise AmbientError(
                f"keys maps to {key!r}; the mixture's features are 'action' and 'observation.*'."
            )
        if own is not None:
            if own not in offered:
                raise AmbientError(f"keys names {own!r}, which it lacks. It has {', '.join(offered)}.")
            names = dimension_names(offered[own])
            features[key] = {"dtype": "float32", "shape": (len(names_of(offered[own])),), "names": names}

    features |= camera_features(source.cameras, catalogue.features)

    unmapped = [key for key in (ACTION, OBS_STATE) if key not in taken and _guess(key, offered)]
    if unmapped or ACTION not in features:
        raise AmbientError(_ask_for_keys(unmapped or [ACTION], offered))
    if len(dataset_to_policy_features(features)) < 2:
        raise AmbientError("it has no observation to act on: no 'observation.*' feature and no camera.")
    return features


def _guess(key: str, offered: Features) -> str | None:
    word = key.split(".")[-1]
    return next((own for own in offered if own.lower().split(".")[-1] in (word, f"{word}s")), None)


def _ask_for_keys(keys: list[str], offered: Features) -> str:
    mapping = ", ".join(f"{key}: {_guess(key, offered) or 'null'}" for key in keys)
    return (
        f"it has no {' or '.join(map(repr, keys))}, only {', '.join(offered)}. "
        f"Say which is which (null: it has none), by adding\n    keys: {{{mapping}}}"
    )


def match(source: Source, catalogue: Catalogue, features: Features, fps: int, notes: list[str]) -> Alignment:
    """The source's alignment, before any conversion of units."""
    problems: list[str] = []
    offered, wanted = numeric(catalogue.features), numeric(features)
    owns = {key: source.keys.get(key, key) for key in wanted}
    if lacking := [key for key, own in owns.items() if own not in offered and (own or key == ACTION)]:
        problems.append(_ask_for_keys(lacking, offered))
    for key in [*(key for key, own in source.keys.items() if own), *source.dimensions]:
        if key not in wanted:
            problems.append(f"the mixture has no feature {key!r}, only {', '.join(wanted)}.")

    columns = {}
    proposals: dict[str, str] = {}
    for key, own in owns.items():
        size = wanted[key]["shape"][0]
        index = [-1] * size
        if own in offered:
            given = source.dimensions.get(key, {})
            index, proposals[key] = _match_dimensions(key, wanted[key], offered[own], given, problems)
        columns[key] = ColumnMap(own, index, [1.0] * size, [0.0] * size)
    if unmatched := [key for key, text in proposals.items() if text]:
        has = " and ".join(
            f"'{key}' has {', '.join(names_of(offered[owns[key] or key]))}" for key in unmatched
        )
        mapping = ", ".join(f"{key}: {{{proposals[key]}}}" for key in unmatched)
        problems.append(
            f"its {has}, which are not the target's. Check this pairing (the target's name: its own, "
            f"or null for none), and add it\n    dimensions: {{{mapping}}}"
        )
    paired = match_cameras(source.cameras, catalogue.features, features, problems, notes)
    refuse(problems)
    if max(columns[ACTION].index) < 0:
        raise AmbientError("none of its action's dimensions is used. Map at least one.")
    return Alignment(columns, paired, stride=catalogue.fps / fps)


def _match_dimensions(
    key: str,
    wanted: dict[str, Any],
    offered: dict[str, Any],
    given: dict[str, str | None],
    problems: list[str],
) -> tuple[list[int], str]:
    """The source's place for each of the mixture's dimensions, and a proposal for those with no match."""
    names, own = names_of(wanted), names_of(offered)
    places = {str(place): place for place in range(len(own))}
    if len(names) == len(own) and not (dimension_names(wanted) and dimension_names(offered)):
        index: dict[str, int | None] = {name: place for place, name in enumerate(names)}
    else:
        lookup = {joint_name(name): place for place, name in enumerate(dimension_names(offered) or [])}
        index = {name: lookup.get(joint_name(name)) for name in names}

    for name, value in given.items():
        ours = next((known for known in names if joint_name(known) == joint_name(name)), None)
        lookup = places | {joint_name(known): place for place, known in enumerate(own)}
        if ours is None:
            problems.append(f"the mixture's '{key}' has no dimension {name!r}, only {', '.join(names)}.")
        elif value is not None and joint_name(str(value)) not in lookup:
            problems.append(f"its '{key}' has no dimension {value!r}, only {', '.join(own)}.")
            index[ours] = -1
        else:
            index[ours] = -1 if value is None else lookup[joint_name(str(value))]

    spare = iter(name for place, name in enumerate(own) if place not in index.values())
    proposal = ", ".join(f"{name}: {next(spare, 'null')}" for name, place in index.items() if place is None)
    return [-1 if place is None else place for place in index.values()], proposal
