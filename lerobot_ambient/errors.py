"""The error that bad input raises."""

from collections.abc import Sequence


class AmbientError(ValueError):
    """Something that the user can put right. The message names the cause and the way out."""


def refuse(problems: Sequence[str]) -> None:
    """Raise one error that lists all of `problems`, if there are any."""
    if len(problems) == 1:
        raise AmbientError(problems[0])
    if problems:
        raise AmbientError(f"{len(problems)} problems:\n" + "\n".join(f"- {text}" for text in problems))
