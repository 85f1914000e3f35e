"""The ways of using one mixture's data, each as a mixture of its own."""

from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from ..errors import AmbientError
from ..mixture.numbering import format_episodes
from ..mixture.origin import labels
from ..mixture.recipe import Recipe, Source
from ..mixture.sheet import read_sheets, sheet_table, write_sheet
from ..mixture.stored import Mixture
from .settings import Settings


@dataclass(frozen=True)
class Variant:
    """Attributes:
    data: `target_only`, `co_trained`, or `ambient` for the mixture's windows, with any sigma given here.
    share: The target's; None weighs every frame alike.
    fine_tuning: The steps and the learning rate with which it then trains on the target alone.
    """

    data: str
    share: float | None = None
    sigma_min: float | None = None
    sigma_max: float | None = None
    fine_tuning: tuple[int, float] | None = None

    @property
    def setting(self) -> dict[str, float | str]:
        """What tells it from others of its method."""
        values = {
            "share": None if self.data == "target_only" else self.share or "unweighted",
            "sigma_min": self.sigma_min,
            "sigma_max": self.sigma_max,
        } | dict(zip(("steps", "rate"), self.fine_tuning or (), strict=False))
        return {name: value for name, value in values.items() if value is not None}

    @property
    def name(self) -> str:
        return "-".join([self.data, *(f"{name}-{value}" for name, value in self.setting.items())])


TARGET_ONLY = Variant("target_only")


def candidates(settings: Settings, share: float | None) -> dict[str, list[Variant]]:
    """For each method. `share` is the mixture's."""
    lows: list[float | None] = [*settings.sigma_min] or [None]
    highs: list[float | None] = [*settings.sigma_max] or [None]
    swept = product(settings.ambient_shares or [share], lows, highs)
    co_trained = [Variant("co_trained", own) for own in dict.fromkeys(settings.shares or [share])]
    steps = settings.fine_tune_steps or max(1, settings.steps // 10)
    # The best policy to fine-tune need not be the best as it stands, so every share is tried.
    tuned = product(co_trained, dict.fromkeys(settings.fine_tune_rates))
    return {
        "target_only": [TARGET_ONLY],
        "co_trained": co_trained,
        "fine_tuned": [replace(parent, fine_tuning=(steps, rate)) for parent, rate in tuned],
        "ambient": [Variant("ambient", share)],
        "ambient_swept": [Variant("ambient", *values) for values in dict.fromkeys(swept)],
    }


def recipe_for(variant: Variant, mixture: Mixture, held_out: list[int], root: str, scratch: Path) -> Recipe:
    """The mixture's own episodes, less those `held_out`, under the variant's share and windows.

    Args:
        scratch: A folder for a sheet, which must last until the recipe is mixed.
    """
    recipe, used = mixture.recipe(), mixture.episodes.drop(held_out)
    sheets = read_sheets(Path(recipe.imported)) if recipe.imported else {}
    names = labels(mixture.origins())

    def adapted(place: int, source: Source) -> Source:
        episodes = np.unique(used["source_episode"][used["source"] == place]).tolist()
        source, kind = replace(source, episodes=format_episodes(episodes)), mixture.sources[place].kind
        if kind == "target":
            return source
        source.kind = kind  # stated, since fewer target episodes may raise doubts that all did not
        if variant.data == "co_trained":
            sheets.pop(names[place], None)
            low, high = (0, 0) if kind == "rough" else (None, 1)  # either is every level
            return replace(source, sigma_min=low, sigma_max=high, annotations=None)
        sigma = "sigma_min" if kind == "rough" else "sigma_max"
        if (value := getattr(variant, sigma)) is not None:
            sheets.pop(names[place], None)  # it would outrank the value
            source.annotations = None
            setattr(source, sigma, value)
        return source

    sources = [adapted(*entry) for entry in enumerate([*recipe.target, *recipe.suboptimal])]
    write_sheet(sheet_table(sheets), imported := scratch / "imported.csv")
    return replace(
        recipe,
        root=root,
        target=sources[: len(recipe.target)],
        suboptimal=[] if variant.data == "target_only" else sources[len(recipe.target) :],
        target_share=variant.share,
        imported=str(imported) if sheets else None,
    )


def hold_out(mixture: Mixture, share: float) -> tuple[list[int], list[int]]:
    """The mixture's episodes on which sweeps are decided, a third of those held out; and the rest of them.

    They are spread evenly, since an operator improves. Every target source keeps an episode to train on.
    """
    targets = mixture.episodes[mixture.episodes["is_target"]]
    # A DAgger episode's stretches stay together.
    recordings = targets.groupby(["source", "source_episode"]).groups
    firsts = set(targets.groupby("source")["source_episode"].min().items())
    spare = [episodes.tolist() for key, episodes in sorted(recordings.items()) if key not in firsts]
    count = min(round(share * len(recordings)), len(spare))
    if count < 3:
        raise AmbientError(
            f"held_out={share:g} leaves out {count} of the {len(recordings)} target episodes, and scoring "
            "needs 3. Raise held_out, record more, or name an --env.type."
        )
    chosen = [spare[int((place + 0.5) * len(spare) / count)] for place in range(count)]
    tuning = [episode for own in chosen[1::3] for episode in own]
    return tuning, [episode for own in chosen for episode in own if episode not in tuning]
