"""What actions alone cannot show: a source that does something else in the same situation."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .chunks import Chunks, group_means, shared_dimensions

_NEIGHBOURS = 5
_QUERIES = 2000


def doubts(target: Chunks, source: Chunks, target_tasks: Iterable[str], tasks: Iterable[str]) -> list[str]:
    """Reasons to think that a source does another task than the target."""
    reasons = []
    if texts := other_tasks(target_tasks, tasks):
        reasons.append(f"its task text differs from the target's ({texts[0]!r})")
    if (found := measure_disagreement(target, source)) and found.is_plain:
        reasons.append(
            f"it heads elsewhere in {found.target:.0%} of the target's situations, "
            f"against {found.own:.0%} of its own"
        )
    return reasons


def other_tasks(target: Iterable[str], source: Iterable[str]) -> list[str]:
    """The source's task texts that the target does not have, letter case and punctuation aside."""

    def words(text: str) -> tuple[str, ...]:
        return tuple(re.findall(r"\w+", text.casefold()))

    known = set(map(words, target))
    return [text for text in source if words(text) not in known]


@dataclass
class Disagreement:
    """How often the source, in situations like a chunk's, consistently heads over 60 degrees away from it.

    Attributes:
        target: For the target's chunks.
        own: For the source's chunks, against its other episodes: what chance and roughness give.
        error: The standard error of the difference.
    """

    target: float
    own: float
    error: float

    @property
    def is_plain(self) -> bool:
        return self.target - self.own > max(0.06, 3 * self.error)


def measure_disagreement(target: Chunks, source: Chunks) -> Disagreement | None:
    """None where there is nothing to compare by: no numeric observation, or too few episodes."""
    spread = target.observation.std(0)
    seen = (spread > 0) & ~source.observation[0].isnan()
    if not seen.any() or min(target.total, source.total) < 2 or len(source) < 10 * _NEIGHBOURS:
        return None
    shared = shared_dimensions(target, source)

    def describe(chunks: Chunks) -> tuple[Tensor, Tensor]:
        """Where each chunk starts (N, O), and where it is heading (N, A); the mean hides jitter."""
        heading = chunks.coded[:, chunks.coded.shape[1] // 2 :, shared].nan_to_num().mean(1)
        return (chunks.observation[:, seen] / spread[seen]).nan_to_num(), heading

    places, headings = describe(source)
    slow = 0.5 * headings.norm(dim=1).median()  # a pause heads nowhere

    def compare(chunks: Chunks) -> tuple[Tensor, Tensor, np.ndarray]:
        """For some chunks: how far off the source's nearest are, whether they contradict, the episode."""
        picks = np.unique(np.linspace(0, len(chunks) - 1, _QUERIES).astype(int))
        place, heading = (values[picks] for values in describe(chunks))
        distances = torch.cdist(place, places)
        if chunks is source:
            distances[torch.from_numpy(chunks.episode[picks, None] == source.episode)] = torch.inf
        distance, nearest = distances.topk(_NEIGHBOURS, largest=False)
        cosine = functional.cosine_similarity(headings[nearest], heading[:, None], dim=2)
        moving = (heading.norm(dim=1) > slow) & (headings[nearest].mean(1).norm(dim=1) > slow)
        return distance[:, 0], moving & (cosine < 0.5).all(1), chunks.episode[picks]

    theirs, ours = compare(source), compare(target)
    familiar = theirs[0].quantile(0.9, interpolation="lower")
    rates = [
        group_means(((far <= familiar) & against).numpy(), episode)
        for far, against, episode in (ours, theirs)
    ]
    error = sum(rate.var() / max(len(rate) - 1, 1) for rate in rates) ** 0.5
    return Disagreement(float(rates[0].mean()), float(rates[1].mean()), float(error))
