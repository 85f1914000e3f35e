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


def task_texts(batch: dict[str, Any]) -> Sequence[str]:
    """One for each item, or one for all."""
    texts = batch.get("task", "")
    return [texts] if isinstance(texts, str) else texts


def task_places(known: dict[str, int], asked: Sequence[str]) -> list[int]:
    """Where each text stands among the `known` ones."""
    if not known.keys() >= set(asked):
        refuse(task_problems(list(known), asked))
    return [known[text] for text in asked]


class TaskCodes(nn.Module):
    """A learnt vector for each task. Each starts at zero, so a new task starts from what all share."""

    def __init__(self, count: int, size: int, inherited: int) -> None:
        """The first `inherited` tasks are those of the checkpoint that is about to be loaded."""
        super().__init__()
        if count > MAX_TASKS:
            raise AmbientError(f"task_conditioning takes at most {MAX_TASKS:,} tasks; got {count:,}.")
        self.codes = nn.Parameter(torch.zeros(count, size))
        self.inherited = inherited
        self.register_load_state_dict_pre_hook(TaskCodes._add_new_tasks)

    def _add_new_tasks(self, weights: dict[str, Tensor], prefix: str, *_: Any) -> None:
        old = weights.get(f"{prefix}codes", self.codes.detach()[:0])
        if len(old) == self.inherited:
            weights[f"{prefix}codes"] = torch.cat([old, self.codes.detach()[len(old) :].to(old)])

    def forward(self, places: Tensor) -> Tensor:
        """(B,) -> (B, size)."""
        return self.codes[places]
