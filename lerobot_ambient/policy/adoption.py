"""Fitting a policy's configuration to the dataset on which it is about to train."""

import logging
import shlex
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow.dataset as arrow
from lerobot.configs import FeatureType
from lerobot.datasets import LeRobotDatasetMetadata
from lerobot.utils.constants import ACTION, HF_LEROBOT_HUB_CACHE, OBS_STATE

from ..actions import MAX_DEFAULT_CHUNK, default_chunk_size
from ..columns import INTERVENTION, joint_name, read_column, robot_names
from ..errors import AmbientError
from ..images import decline, request_size
from ..noise import closed_bands
from ..profile import RECIPE_PATH, STORAGE_FORMAT, Profile, SourceNote, measure_coding, measure_profile
from .configuration_ambient_diffusion import AmbientDiffusionConfig
from .denoisers import StockConfig
from .fitness import trained_episodes
from .sampling import sample_frames


def adopt(config: AmbientDiffusionConfig, meta: LeRobotDatasetMetadata) -> None:
    """Fill in what `config` takes from the data, or check what a checkpoint brought against it."""
    if config.profile is None:
        config.input_features = {
            key: feature
            for key, feature in (config.input_features or {}).items()
            if (
                config.encoder.reads(feature.shape[0])
                if feature.type is FeatureType.VISUAL
                else _numeric(meta, key)
            )
        }
        episodes = trained_episodes(meta.total_episodes)
        config.encoder.adopt(config.image_features, meta.features, partial(sample_frames, meta, episodes))
    config.validate_features()
    if config.profile:
        _check_sizes(config.profile, meta)

    is_mixture = meta.storage_format == STORAGE_FORMAT
    data = Profile.load(meta.root) if is_mixture else _measure(config, meta)
    remix = ["lerobot-ambient", "mix", f"--config_path={meta.root / RECIPE_PATH}", f"--root={meta.root}"]
    if not is_mixture:
        remix[2:] = ["--repo_id=me/fast", f"--target=[{meta.root}]"]
    elif meta.root.is_relative_to(HF_LEROBOT_HUB_CACHE):  # the Hub's cache is no place to write
        remix.pop()
    if config.task_conditioning:
        tasks = _tasks(meta)
        config.denoiser.adopt(tasks, config.profile)
        config.tasks = list(dict.fromkeys([*config.tasks, *tasks]))
    if config.profile is None:
        config.profile = _new(config, data, shlex.join(remix))
    else:
        config.profile = _extended(
            config.profile, data, shlex.join([*remix, f"--policy_path={config.pretrained_path}"])
        )
    config.action_feature_names = robot_names(config.profile.names.get(ACTION))
    if not is_mixture:
        logging.info(f"This dataset would load many times faster as a mixture of one: {shlex.join(remix)}")
        return
    for camera in (meta.features[key] for key in meta.camera_keys):
        if not config.encoder.reads(camera["shape"][2]):
            decline(camera)
        elif (longest := config.encoder.longest_side) and not isinstance(config.denoiser, StockConfig):
            request_size(camera, longest)


def _tasks(meta: LeRobotDatasetMetadata) -> list[str]:
    """The texts that will train. One that only left-out episodes have must not count as learnt."""
    if (chosen := trained_episodes(meta.total_episodes)) is None:
        return list(meta.tasks.index)
    texts = meta.episodes["tasks"][:]
    absent = set().union(*texts).difference(*(texts[episode] for episode in chosen))
    return [text for text in meta.tasks.index if text not in absent]


def _new(config: AmbientDiffusionConfig, data: Profile, remix: str) -> Profile:
    size = data.coding.chunk_size
    if config.chunk_size is None and size > MAX_DEFAULT_CHUNK:
        raise AmbientError(f"The mixture has chunks of {size} steps: add --policy.chunk_size={size}.")
    if config.chunk_size not in (None, size):
        if data.closed_bands:
            raise AmbientError(
                f"The mixture's sigmas are for chunks of {size} steps, not {config.chunk_size}. "
                f"Leave out --policy.chunk_size, or run:\n  {remix} --chunk_size={config.chunk_size}"
            )
        data.coding.chunk_size = config.chunk_size  # without windows, no sigma depends on it
    inputs = config.input_features or {}
    return replace(
        data,
        mean={key: value for key, value in data.mean.items() if key in inputs},
        std={key: value for key, value in data.std.items() if key in inputs},
    )


def _check_sizes(parent: Profile, meta: LeRobotDatasetMetadata) -> None:
    for key, size in ((ACTION, len(parent.coding.scale)), (OBS_STATE, len(parent.limits.state_low))):
        own = int(np.prod(meta.features[key]["shape"])) if key in meta.features else 0
        if own != size:
            raise AmbientError(
                f"The checkpoint's '{key}' has {size} dimensions, and the dataset's has {own}."
            )


def _extended(parent: Profile, data: Profile, remix: str) -> Profile:
    """The parent's coding and scales, opened to whatever the new demonstrations do beyond them."""
    if parent.fps not in (0, data.fps):
        raise AmbientError(
            f"The checkpoint acts at {parent.fps:g} fps and the dataset is at {data.fps:g}. "
            f"To resample it, run:\n  {remix}"
        )
    for key in parent.names.keys() & data.names.keys():
        theirs, ours = ([joint_name(name) for name in profile.names[key]] for profile in (parent, data))
        if theirs != ours:
            way = f" To reorder it, run:\n  {remix}" if sorted(theirs) == sorted(ours) else ""
            raise AmbientError(
                f"The checkpoint's '{key}' is {', '.join(theirs)}; the dataset's is {', '.join(ours)}.{way}"
            )
    if None not in (parent.in_degrees, data.in_degrees) and parent.in_degrees != data.in_degrees:
        raise AmbientError(
            "One of the checkpoint and the dataset is in degrees, and the other in -100..100. Mix the "
            "dataset behind a first target that is in the checkpoint's units, and state the `units` of each."
        )
    coding = data.coding if parent.coding.matches(data.coding) else parent.coding
    if data.closed_bands and coding is not data.coding:
        raise AmbientError(
            f"The mixture's sigmas are for another action coding than the checkpoint's. Run:\n  {remix}"
        )
    # A parent's bands stay: what it learnt at each level outlasts fine-tuning.
    bands = np.array([*parent.closed_bands, *data.closed_bands]).reshape(-1, 2)
    return replace(
        data,
        coding=coding.widened(data.limits.low, data.limits.high),
        limits=data.limits.covering(parent.limits, moves=bool(parent.fps)),
        mean=parent.mean,
        std={key: np.where(std, std, data.std.get(key, 0)).tolist() for key, std in parent.std.items()},
        in_degrees=data.in_degrees if parent.in_degrees is None else parent.in_degrees,
        closed_bands=closed_bands(bands[:, ::-1]),
    )


def _numeric(meta: LeRobotDatasetMetadata, key: str) -> bool:
    return key in meta.features and meta.features[key]["dtype"].startswith(("float", "int", "uint", "bool"))


def _measure(config: AmbientDiffusionConfig, meta: LeRobotDatasetMetadata) -> Profile:
    """The profile of a plain dataset, from its rows: `stats.json` says nothing of relative actions."""
    files = sorted(meta.root.glob("data/*/*.parquet"))
    if not files:
        raise AmbientError(
            f"ambient_diffusion scales actions from the rows of {meta.repo_id}, and {meta.root} has no "
            "parquet files. Train on LeRobot's default storage format, without --dataset.streaming."
        )
    wanted = dict.fromkeys((ACTION, OBS_STATE, INTERVENTION, *(config.input_features or {})))
    keys = [key for key in wanted if _numeric(meta, key)]
    table = arrow.dataset(files).to_table([*keys, "episode_index"])
    episode = table["episode_index"].to_numpy()
    columns = {key: read_column(table, key) for key in keys}
    if not columns.pop(INTERVENTION, np.ones(1)).all():
        raise AmbientError(
            f"{meta.repo_id} is a DAgger recording, so training on it whole would imitate the policy's own "
            "mistakes. `lerobot-ambient mix` splits it by who was driving."
        )
    for key, values in columns.items():
        if len(bad := np.unique(episode[~np.isfinite(values).all(1)])):
            raise AmbientError(
                f"{meta.repo_id} has NaN or infinity in '{key}', in episodes {bad.tolist()[:20]}. "
                "Leave them out with `lerobot-ambient mix`."
            )
    lengths = np.diff(np.r_[0, np.flatnonzero(np.diff(episode)) + 1, len(episode)])
    if config.profile:
        coding = config.profile.coding
    else:
        coding = measure_coding(
            columns, lengths, meta.features, config.chunk_size or default_chunk_size(meta.fps)
        )
    profile = measure_profile(columns, lengths, meta.features, meta.fps, coding)
    commit = meta.root.name if meta.root.is_relative_to(HF_LEROBOT_HUB_CACHE) else None
    name = meta.repo_id if meta.repo_id.count("/") == 1 else f"local/{meta.root.name}"  # never a path
    profile.sources = [
        SourceNote(name, commit, None, "target", len(lengths), len(episode), 1.0, "all levels")
    ]
    return profile
