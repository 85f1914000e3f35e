"""Fitting a policy's configuration to the dataset on which it is about to train."""

import shlex
from dataclasses import replace

import numpy as np
import pyarrow.dataset as arrow
from lerobot.configs import FeatureType
from lerobot.datasets import LeRobotDatasetMetadata
from lerobot.utils.constants import ACTION, HF_LEROBOT_HUB_CACHE

from ..actions import MAX_DEFAULT_CHUNK, default_chunk_size
from ..columns import read_column
from ..errors import AmbientError
from ..limits import CommandLimits
from ..noise import closed_bands
from ..profile import RECIPE_PATH, STORAGE_FORMAT, Profile, measure_coding, measure_extremes, measure_moments
from .configuration_ambient_diffusion import AmbientDiffusionConfig


def adopt(config: AmbientDiffusionConfig, meta: LeRobotDatasetMetadata) -> None:
    """Fill in what `config` takes from the data, or check what a checkpoint brought against it."""
    if config.profile is None:
        config.input_features = {
            key: feature
            for key, feature in (config.input_features or {}).items()
            if (config.encoder.reads(feature) if feature.type is FeatureType.VISUAL else _numeric(meta, key))
        }
    config.validate_features()

    data = Profile.load(meta.root) if meta.storage_format == STORAGE_FORMAT else _measure(config, meta)
    bands = data.closed_bands
    flags = [f"--config_path={meta.root / RECIPE_PATH}", f"--root={meta.root}"]
    downloaded = meta.root.is_relative_to(HF_LEROBOT_HUB_CACHE)  # the Hub's cache is no place to write
    remix = shlex.join(["lerobot-ambient", "mix", *flags[: 1 if downloaded else 2]])

    if config.profile is None:
        size = data.coding.chunk_size
        if config.chunk_size is None and size > MAX_DEFAULT_CHUNK:
            raise AmbientError(f"The mixture has chunks of {size} steps: add --policy.chunk_size={size}.")
        if config.chunk_size not in (None, size):
            if bands:
                raise AmbientError(
                    f"The mixture's sigmas are for chunks of {size} steps, not {config.chunk_size}. "
                    f"Leave out --policy.chunk_size, or run:\n  {remix} --chunk_size={config.chunk_size}"
                )
            data.coding.chunk_size = config.chunk_size  # without windows, no sigma depends on it
        inputs = config.input_features or {}
        config.profile = replace(
            data,
            mean={key: value for key, value in data.mean.items() if key in inputs},
            std={key: value for key, value in data.std.items() if key in inputs},
        )
    else:
        if config.profile.fps != data.fps:
            raise AmbientError(
                f"The checkpoint acts at {config.profile.fps:g} fps and the dataset is at {data.fps:g}. "
                f"Resample it with `lerobot-ambient mix --fps={config.profile.fps:g}`."
            )
        if bands and not config.profile.coding.matches(data.coding):
            raise AmbientError(
                "The mixture's sigmas are for another action coding than the checkpoint's. Run:\n"
                f"  {remix} --policy_path={shlex.quote(str(config.pretrained_path))}"
            )
        config.profile.limits = config.profile.limits.union(data.limits)
        # A parent's bands stay: what it learnt at each level outlasts fine-tuning.
        both = np.array([*config.profile.closed_bands, *bands]).reshape(-1, 2)
        config.profile.closed_bands = closed_bands(both[:, ::-1])
        config.profile.scarcest_share = data.scarcest_share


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
    keys = [key for key in (ACTION, *(config.input_features or {})) if _numeric(meta, key)]
    table = arrow.dataset(files).to_table([*keys, "episode_index"])
    episode = table["episode_index"].to_numpy()
    columns = {key: read_column(table, key) for key in keys}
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
    limits = CommandLimits.fit(measure_extremes(columns, lengths, coding))
    return Profile(meta.fps, coding, limits, *measure_moments(columns))
