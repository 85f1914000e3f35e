"""LeRobot's default pipelines. They rename, batch and move; the policy does its own scaling."""

from pathlib import Path
from typing import Any

from lerobot.processor import (
    PolicyProcessorPipeline,
    RenameObservationsProcessorStep,
    make_default_pre_post_processors,
)

from .configuration_ambient_diffusion import AmbientDiffusionConfig
from .denoisers import StockConfig
from .parents import read_config


def make_ambient_diffusion_pre_post_processors(
    config: AmbientDiffusionConfig, dataset_stats: dict[str, Any] | None = None
) -> tuple[PolicyProcessorPipeline, PolicyProcessorPipeline]:
    return make_default_pre_post_processors(config, dataset_stats)


def make_ambient_diffusion_pre_post_processors_from_pretrained(
    config: AmbientDiffusionConfig,
    pretrained_path: str | Path,
    revision: str | None = None,
    preprocessor_overrides: dict[str, Any] | None = None,
    **_: Any,
) -> tuple[PolicyProcessorPipeline, PolicyProcessorPipeline] | None:
    """Ours in place of a stock parent's, which would normalise a second time. None lets LeRobot load ours."""
    if (
        not isinstance(config.denoiser, StockConfig)
        or read_config(pretrained_path, revision).type == config.type
    ):
        return None
    before, after = make_default_pre_post_processors(config)
    renaming = (preprocessor_overrides or {}).get("rename_observations_processor", {})
    before.steps = [RenameObservationsProcessorStep(**renaming), *before.steps[1:]]
    return before, after
