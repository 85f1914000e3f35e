"""`mix`, `annotate` and `select`, which join rooms that may not import each other."""

import tempfile
from dataclasses import replace
from pathlib import Path

from .curation.annotation import fill_windows
from .curation.selection.choice import choose, selected_recipe
from .curation.selection.scoring import score_clusters
from .curation.selection.settings import SelectConfig
from .errors import AmbientError
from .mixture.draft import locate, make_draft
from .mixture.edits import import_sheet
from .mixture.folder import check_destination
from .mixture.recipe import Recipe
from .mixture.stored import Mixture
from .mixture.writer import write_mixture
from .policy.parents import inheritance
from .profile import Profile


def mix(recipe: Recipe) -> Mixture:
    """Build the mixture that `recipe` describes, replacing an earlier one in the same place."""
    return build(recipe, inheritance(recipe.policy_path)[0]["profile"] if recipe.policy_path else None)


def annotate(
    repo_id: str,
    root: str | Path | None = None,
    estimate_per: str | None = None,
    seed: int | None = None,
    import_path: str | Path | None = None,
) -> Mixture:
    """Estimate a mixture's sigmas again. Values that were set by hand stay, and so does its action coding.

    Args:
        estimate_per, seed: As in a recipe; by default the mixture's.
        import_path: A sheet from `export_sheet`. The values that were edited are then set by hand.
    """
    mixture = Mixture.open(repo_id, root)
    recipe = mixture.recipe()
    recipe.estimate_per = estimate_per or recipe.estimate_per
    recipe.seed = recipe.seed if seed is None else seed
    with tempfile.TemporaryDirectory() as scratch:
        if import_path:
            recipe.imported = str(Path(scratch) / "imported.csv")
            import_sheet(mixture, Path(import_path).expanduser(), Path(recipe.imported))
        return build(recipe, mixture.profile)


def select(settings: SelectConfig) -> Mixture:
    """Score a mixture's suboptimal data by its effect on the target, and mix the best with the target."""
    settings.validate()
    mixture, root = (
        Mixture.open(settings.repo_id, settings.root),
        locate(settings.new_repo_id, settings.new_root),
    )
    if root.resolve() == mixture.root.resolve():
        raise AmbientError(f"The selection would replace the mixture that it is chosen from, in {root}.")
    check_destination(root)
    replace(mixture.recipe(), repo_id=settings.new_repo_id).validate()
    selection = choose(mixture, score_clusters(mixture, settings), settings.keep, settings.estimator)
    with tempfile.TemporaryDirectory() as scratch:
        recipe = selected_recipe(mixture, selection, Path(scratch))
        return build(replace(recipe, repo_id=settings.new_repo_id, root=str(root)), mixture.profile)


def build(recipe: Recipe, parent: Profile | None) -> Mixture:
    """As `mix`, with the action coding of `parent`."""
    draft = make_draft(recipe, parent)
    fill_windows(draft)
    write_mixture(draft)
    return Mixture.open(recipe.repo_id, draft.root)
