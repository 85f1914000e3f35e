"""The trainings that a sparse-expert policy has been through, and what each was allowed to change."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ...profile import Profile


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


def router_widths(stages: Sequence[Stage]) -> dict[str, int]:
    """For each task, in the order in which they were first learnt, how many experts it can reach."""
    return {text: stage.experts for stage in stages for text in stage.tasks}


def last_to_change(stages: Sequence[Stage], texts: Collection[str]) -> Stage:
    """The latest stage that altered how any of these tasks acts."""
    return next(
        stage for stage in reversed(stages) if not stage.frozen or not set(texts).isdisjoint(stage.tasks)
    )
