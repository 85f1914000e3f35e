"""Reading a checkpoint that a user names."""

from draccus.utils import DraccusException
from lerobot.configs import PreTrainedConfig

from ..errors import AmbientError
from .configuration_ambient_diffusion import AmbientDiffusionConfig


def read_checkpoint(path: str) -> AmbientDiffusionConfig:
    """The configuration of an `ambient_diffusion` checkpoint, local or on the Hub."""
    try:
        config = PreTrainedConfig.from_pretrained(path)
    except (OSError, ValueError, DraccusException) as error:
        raise AmbientError(f"Cannot read the checkpoint {path}: {error.__cause__ or error}") from error
    if not isinstance(config, AmbientDiffusionConfig):
        raise AmbientError(f"This needs an ambient_diffusion checkpoint; {path} is {config.type}.")
    return config
