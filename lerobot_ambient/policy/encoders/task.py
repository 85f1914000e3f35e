"""Conditioning on which task is asked for, by its text."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ...errors import AmbientError, refuse

MAX_TASKS = 10_000


def task_problems(known: Sequence[str], asked: Sequence[str]) -> list[str]:
    """A problem for each text that a policy conditioned on the `known` ones has not learnt."""
    listing = ", ".join(map(repr, known[:50])) + ", ..." * (len(known) > 50)
    return [
        f"The policy does not know the task {text!r}. It knows {listing}."
        for text in dict.fromkeys(asked)
        if text not in known
    ]


class TaskCodes(nn.Module):
    """A learnt vector for each text. Each starts at zero, so a new task starts from what all share."""

    def __init__(self, texts: list[str], size: int, inherited: int) -> None:
        """The first `inherited` texts are those of the checkpoint that is about to be loaded."""
        super().__init__()
        if len(texts) > MAX_TASKS:
            raise AmbientError(f"task_conditioning takes at most {MAX_TASKS:,} tasks; got {len(texts):,}.")
        self.texts, self.places = texts, {text: place for place, text in enumerate(texts)}
        self.codes = nn.Parameter(torch.zeros(len(texts), size))
        self.inherited = inherited
        self.register_load_state_dict_pre_hook(TaskCodes._add_new_tasks)

    def _add_new_tasks(self, weights: dict[str, Tensor], prefix: str, *_: Any) -> None:
        old = weights.get(f"{prefix}codes", self.codes.detach()[:0])
        if len(old) == self.inherited:
            weights[f"{prefix}codes"] = torch.cat([old, self.codes.detach()[len(old) :].to(old)])

    def forward(self, texts: str | Sequence[str]) -> Tensor:
        """(B, size), or (1, size) for one text."""
        asked = [texts] if isinstance(texts, str) else texts
        if not self.places.keys() >= set(asked):
            refuse(task_problems(self.texts, asked))
        return self.codes[[self.places[text] for text in asked]]
