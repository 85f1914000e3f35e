"""`mix`, which joins what the policy and the mixture may not import from each other."""

from lerobot.configs import PreTrainedConfig

from .errors import AmbientError
from .mixture.draft import make_draft
from .mixture.recipe import Recipe
from .mixture.stored import Mixture
from .mixture.writer import write_mixture
from .policy.configuration_ambient_diffusion import AmbientDiffusionConfig
from .profile import Profile


def mix(recipe: Recipe) -> Mixture:
    """Build the mixture that `recipe` describes, replacing an earlier one in the same place."""
    draft = make_draft(recipe, _parent(recipe.policy_path) if recipe.policy_path else None)
    write_mixture(draft)
    return Mixture.open(recipe.repo_id, draft.root)


def _parent(path: str) -> Profile:
    try:
        config = PreTrainedConfig.from_pretrained(path)
    except (OSError, ValueError) as error:
        raise AmbientError(f"Cannot read the checkpoint {path}: {error}") from error
    if not isinstance(config, AmbientDiffusionConfig) or config.profile is None:
        raise AmbientError(f"policy_path must be an ambient_diffusion checkpoint; {path} is {config.type}.")
    return config.profile
