"""What a policy takes from the checkpoint that it is fine-tuned from: one of ours, or a stock `diffusion`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import draccus
import numpy as np
from lerobot.configs import NormalizationMode, PreTrainedConfig
from lerobot.utils.constants import ACTION, OBS_STATE, POLICY_PREPROCESSOR_DEFAULT_NAME

from ..actions import ActionCoding
from ..errors import AmbientError
from ..limits import CommandLimits
from ..profile import Profile
from .denoisers import StockConfig

if TYPE_CHECKING:
    from lerobot.policies import DiffusionConfig

_KEPT = (
    "input_features",
    "output_features",
    "n_obs_steps",
    "chunk_size",
    "encoder",
    "denoiser",
    "condition_dim",
    "tasks",
    "profile",
)
_OFFERED = (
    "n_action_steps",
    "n_overlap_steps",
    "num_inference_steps",
    "temperature",
    "bfloat16",
    "levels_per_item",
    "task_conditioning",
)
_UNBOUNDED = 1e30


def read_config(path: str | Path, revision: str | None = None) -> PreTrainedConfig:
    """A checkpoint's configuration, from a folder or the Hub."""
    import lerobot.policies  # noqa: F401  It registers LeRobot's own types. Late, since it takes seconds.

    try:
        return PreTrainedConfig.from_pretrained(path, revision=revision)
    except (OSError, ValueError, draccus.utils.DraccusException) as error:
        raise AmbientError(f"Cannot read the checkpoint {path}: {error.__cause__ or error}") from error


def inheritance(path: str | Path, revision: str | None = None) -> tuple[dict[str, Any], dict[str, Any]]:
    """Fields of our configuration: those that the parent fixes, and those for which it sets the default."""
    parent: Any = read_config(path, revision)
    if parent.type == "ambient_diffusion":
        return {name: getattr(parent, name) for name in _KEPT}, {
            name: getattr(parent, name) for name in _OFFERED
        }
    if parent.type != "diffusion":
        raise AmbientError(
            f"A parent must be an ambient_diffusion or diffusion checkpoint; {path} is {parent.type}."
        )
    general = vars(PreTrainedConfig)["__annotations__"].keys() - {
        "n_obs_steps",
        "input_features",
        "output_features",
    }
    settings = {
        name: value for name, value in draccus.encode(parent).items() if name not in (*general, "type")
    }
    kept = {name: getattr(parent, name) for name in _KEPT[:3]} | {
        "chunk_size": parent.horizon,
        "denoiser": StockConfig(settings),
        "profile": _stock_profile(parent, path, revision),
    }
    offered = {
        "n_action_steps": parent.n_action_steps,
        "num_inference_steps": parent.num_inference_steps or parent.num_train_timesteps,
        "optimizer_lr": parent.optimizer_lr,
        "min_levels": 0,  # with so large a network, levels are not cheap
        "levels_per_item": 1,
        "bfloat16": False,
    }
    return kept, offered


def _stock_profile(parent: "DiffusionConfig", path: str | Path, revision: str | None) -> Profile:
    """The parent's normalisation as an action coding and moments. It records no rate, names or speeds."""
    from lerobot.processor import NormalizerProcessorStep, PolicyProcessorPipeline

    pipeline = PolicyProcessorPipeline.from_pretrained(
        path,
        f"{POLICY_PREPROCESSOR_DEFAULT_NAME}.json",
        revision=revision,
        overrides={"device_processor": {"device": "cpu"}},
    )
    normalizer = next(step for step in pipeline.steps if isinstance(step, NormalizerProcessorStep))
    stats = {
        key: {n: np.asarray(v, float).ravel() for n, v in own.items()}
        for key, own in (normalizer.stats or {}).items()
    }
    mean, std = {}, {}
    for key, feature in ((parent.input_features or {}) | (parent.output_features or {})).items():
        mode, own = normalizer.norm_map.get(feature.type, NormalizationMode.IDENTITY), stats.get(key)
        if mode is NormalizationMode.IDENTITY or own is None:
            centre, scale = np.zeros(feature.shape[0]), np.ones(feature.shape[0])
        elif mode is NormalizationMode.MEAN_STD:
            centre, scale = own["mean"], own["std"]
        elif mode is NormalizationMode.MIN_MAX:
            scale = (own["max"] - own["min"]) / 2
            # LeRobot maps a reading that never varied to -1, and any other value of it to millions.
            centre = own["min"] + np.where((scale > 0) | (key == ACTION), scale, 1)
        else:
            raise AmbientError(f"{path} normalises '{key}' by {mode.value}, which cannot be kept.")
        mean[key], std[key] = centre.tolist(), np.where((scale > 0) | (key == ACTION), scale, 1).tolist()

    if not {ACTION, OBS_STATE} <= stats.keys():
        raise AmbientError(f"{path} holds no statistics of its action and state.")
    size = len(mean[ACTION])
    low, high, state_low, state_high = (
        stats[key][end].tolist() for key in (ACTION, OBS_STATE) for end in ("min", "max")
    )
    limits = CommandLimits(
        [-1] * size, low, high, [_UNBOUNDED] * size, [_UNBOUNDED] * size, state_low, state_high
    )
    return Profile(
        0, ActionCoding(parent.horizon, [-1] * size, mean.pop(ACTION), std.pop(ACTION)), limits, mean, std
    )
