"""Reading a checkpoint that a user names."""

from ..errors import AmbientError
from .configuration_ambient_diffusion import AmbientDiffusionConfig
from .modeling_ambient_diffusion import AmbientDiffusionPolicy
from .parents import read_config


def load_policy(path: str, device: str | None) -> AmbientDiffusionPolicy:
    """An `ambient_diffusion` checkpoint, local or on the Hub; by default on the device that it names."""
    config = read_config(path)
    if not isinstance(config, AmbientDiffusionConfig):
        raise AmbientError(f"This needs an ambient_diffusion checkpoint; {path} is {config.type}.")
    config.device = device or config.device
    return AmbientDiffusionPolicy.from_pretrained(path, config=config)
