"""The trainings that a sparse-expert policy has been through, and what each was allowed to change."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ...profile import Profile
from .routers import RouterPlan

_MAX_BLENDED = 8  # earlier tasks, those that share the most words with the new one; each costs a pass


@dataclass
class Stage:
    """Attributes:
    tasks: The texts in its data. Their routers span all its experts.
    experts: In each layer, with those of earlier stages.
    frozen: Whether it trained nothing but the experts that it added, and its tasks' routers.
    profile: Its scales, limits and solver steps, once a later stage has widened the policy's own.
    """

    tasks: list[str]
    experts: int
    frozen: bool
    profile: Profile | None = None


def plan_routers(stages: Sequence[Stage]) -> dict[str, RouterPlan]:
    """Each task's, in the order in which they were first learnt."""
    plans: dict[str, RouterPlan] = {}
    for before, stage in zip([None, *stages], stages, strict=False):
        transfers = before is not None and stage.frozen and stage.experts == before.experts
        plain = [
            (text, place, plan.reach) for place, (text, plan) in enumerate(plans.items()) if not plan.blends
        ]
        for text in stage.tasks:
            if text in plans:
                blends = plans[text].blends
            else:
                words = set(text.lower().split())
                alike = sorted(
                    plain * transfers, key=lambda other: -len(words & set(other[0].lower().split()))
                )
                blends = {place: reach for _, place, reach in alike[:_MAX_BLENDED]}
            plans[text] = RouterPlan(stage.experts, blends)
    return plans


def last_to_change(stages: Sequence[Stage], texts: Collection[str]) -> Stage:
    """The latest stage that altered how any of these tasks acts."""
    return next(
        stage for stage in reversed(stages) if not stage.frozen or not set(texts).isdisjoint(stage.tasks)
    )
