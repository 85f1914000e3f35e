"""The error that bad input raises."""

from collections.abc import Sequence


class AmbientError(ValueError):
    """Something that the user can put right. The message names the cause and the way out."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        return f"{len(self.problems)} problems:" + "".join(f"\n- {text}" for text in self.problems)


def refuse(problems: Sequence[str]) -> None:
    """Raise one error that lists all of `problems`, if there are any."""
    if problems:
        raise AmbientError(*problems)


def our_cause(error: BaseException) -> BaseException:
    """The `AmbientError` behind `error`, if there is one: draccus wraps our messages in its own."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, AmbientError):
        cause = cause.__cause__
    return cause or error


def too_small(settings: object, prefix: str = "", **least: float) -> list[str]:
    """A problem for each of these fields that is set below its bound."""
    return [
        f"{prefix}{name} must be at least {bound}; got {value}."
        for name, bound in least.items()
        if (value := getattr(settings, name)) is not None and value < bound
    ]
