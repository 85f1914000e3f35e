"""Pairing a source's cameras with the mixture's. A camera's depth goes where its colour goes."""

from typing import Any

from lerobot.configs import is_depth_map
from lerobot.utils.constants import OBS_IMAGE, OBS_IMAGES, OBS_PREFIX

from ..depth import DEPTH_SUFFIX, RANGE_KEYS, depth_range

Features = dict[str, dict[str, Any]]
Pairs = dict[str, str | None]  # the mixture's camera -> the source's


def cameras(features: Features) -> dict[str, tuple[int, int, int]]:
    """Each camera's (height, width, channels). Datasets state shapes channel-first or channel-last."""
    found = {}
    for key, feature in features.items():
        if feature["dtype"] in ("video", "image") and len(shape := feature["shape"]) == 3:
            channels = 1 if is_depth_map(feature) else 3
            if shape[2] == channels:
                found[key] = (shape[0], shape[1], channels)
            elif shape[0] == channels and shape[2] != 1:
                found[key] = (shape[1], shape[2], channels)
    return found


def short(camera: str) -> str:
    return camera.removeprefix(f"{OBS_IMAGES}.").removeprefix(OBS_PREFIX)


def _camera_key(name: str, known: dict[str, Any]) -> str | None:
    return next((key for key in known if name in (key, short(key))), None)


def _followers(stated: Pairs) -> Pairs:
    """What the pairs imply for the cameras' depth, where they do not say."""
    said = set(map(short, stated))
    implied = {name + DEPTH_SUFFIX: own and own + DEPTH_SUFFIX for name, own in stated.items()}
    return {name: own for name, own in implied.items() if short(name) not in said}


def camera_features(stated: Pairs, features: Features) -> Features:
    """The mixture's cameras, from the first target's `features` and its recipe's `cameras`."""
    stated = stated | _followers(stated)
    found: Features = {}
    for own, shape in cameras(features).items():
        renamed = [name for name, given in stated.items() if given in (own, short(own))]
        if not renamed and any(name in (own, short(own)) for name in stated):
            continue
        for name in renamed or [own]:
            key = name if name.startswith(OBS_IMAGE) else f"{OBS_IMAGES}.{short(name)}"
            found[key] = {"dtype": "video", "shape": shape, "names": ["height", "width", "channels"]}
            if shape[2] == 1:
                limits = dict(zip(RANGE_KEYS, depth_range(features[own]), strict=True))
                found[key]["info"] = {"is_depth_map": True, "depth_unit": "mm"} | limits
    return found


def match_cameras(
    stated: Pairs, features: Features, mixture: Features, problems: list[str], notes: list[str]
) -> dict[str, str]:
    """The mixture's camera -> the source's, for those that it has."""
    offered, wanted = cameras(features), cameras(mixture)
    given = {
        key: own and _camera_key(own, offered)
        for name, own in _followers(stated).items()
        if (key := _camera_key(name, wanted)) and wanted[key][2] == 1
    }
    for name, own in stated.items():
        key, own_key = _camera_key(name, wanted), own and _camera_key(own, offered)
        if own is not None and own_key is None:
            problems.append(f"it has no camera {own!r}, only {', '.join(map(short, offered)) or 'none'}.")
        if key is not None:
            given[key] = own_key
        elif own is not None or not _camera_key(name, offered):
            problems.append(
                f"the mixture has no camera {name!r}, only {', '.join(map(short, wanted)) or 'none'}."
            )

    free = {own: None for own in offered if own not in given.values()}
    pairs = {key: given[key] if key in given else _camera_key(short(key), free) for key in wanted}
    paired = {key: own for key, own in pairs.items() if own}
    problems += [
        f"its camera {short(own)} cannot be the target's {short(key)}: one is depth, and the other colour."
        for key, own in paired.items()
        if offered[own][2] != wanted[key][2]
    ]
    lacking = [key for key in wanted if key not in paired and key not in given]
    spare = [own for own in offered if own not in paired.values()]
    ours, theirs = (
        [short(key) for key in keys if known[key][2] == 3]
        for keys, known in ((lacking, wanted), (spare, offered))
    )
    if ours and theirs and not paired:
        mapping = ", ".join(
            f"{name}: {own}" for name, own in zip(ours, theirs + ["null"] * len(ours), strict=False)
        )
        problems.append(
            f"its cameras are {', '.join(theirs)}; the target's are {', '.join(ours)}. Check this pairing "
            f"(null: no such view), and add it\n    cameras: {{{mapping}}}"
        )
    if lacking:
        notes.append(f"has no camera {', '.join(map(short, lacking))}: masked.")
    if spare:
        notes.append(f"camera {', '.join(map(short, spare))} is not used.")
    return paired
