"""Ambient Diffusion Policy for LeRobot. Importing this registers the policy, mixtures and environments."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lerobot.datasets import register_dataset_reader

from . import tasks  # noqa: F401
from .errors import AmbientError
from .policy.configuration_ambient_diffusion import AmbientDiffusionConfig
from .profile import STORAGE_FORMAT

if TYPE_CHECKING:
    from .api import annotate, mix, select
    from .curation.selection.settings import SelectConfig
    from .mixture.edits import export_sheet
    from .mixture.hub import push
    from .mixture.recipe import Recipe, Source
    from .mixture.stored import Mixture
    from .policy.modeling_ambient_diffusion import AmbientDiffusionPolicy

__all__ = [
    "AmbientDiffusionConfig",
    "AmbientDiffusionPolicy",
    "AmbientError",
    "Mixture",
    "Recipe",
    "SelectConfig",
    "Source",
    "annotate",
    "export_sheet",
    "mix",
    "push",
    "select",
]

register_dataset_reader(STORAGE_FORMAT, f"{__name__}.mixture.reader")

# Every LeRobot command imports the plugin, so the rest loads on first use.
_LAZY = {
    "AmbientDiffusionPolicy": ".policy.modeling_ambient_diffusion",
    "Mixture": ".mixture.stored",
    "Recipe": ".mixture.recipe",
    "SelectConfig": ".curation.selection.settings",
    "Source": ".mixture.recipe",
    "annotate": ".api",
    "export_sheet": ".mixture.edits",
    "mix": ".api",
    "push": ".mixture.hub",
    "select": ".api",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)
