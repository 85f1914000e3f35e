"""LeRobot's default pipelines. They rename, batch and move; the policy does its own scaling."""

from typing import Any

from lerobot.processor import PolicyProcessorPipeline, make_default_pre_post_processors

from .configuration_ambient_diffusion import AmbientDiffusionConfig


def make_ambient_diffusion_pre_post_processors(
    config: AmbientDiffusionConfig, dataset_stats: dict[str, Any] | None = None
) -> tuple[PolicyProcessorPipeline, PolicyProcessorPipeline]:
    return make_default_pre_post_processors(config, dataset_stats)
