"""Keeping episode lists and sheets attached to their motions when a source is renumbered."""

import hashlib
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from ..columns import starts_of
from ..errors import AmbientError
from .catalogue import Catalogue

BINDINGS_PATH = "meta/bindings.parquet"


def motion_digests(actions: np.ndarray, lengths: np.ndarray) -> list[bytes]:
    """For each episode, a digest of its actions."""
    actions = np.ascontiguousarray(actions)
    return [
        hashlib.blake2b(actions[start : start + length].tobytes(), digest_size=12).digest()
        for start, length in zip(starts_of(lengths).tolist(), lengths.tolist(), strict=True)
    ]


def format_episodes(episodes: list[int]) -> str:
    """[0, 1, 2, 5] -> "0-2, 5"."""
    runs = np.split(episodes, np.flatnonzero(np.diff(episodes) != 1) + 1)
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs if len(run))


def brief(episodes: list[int]) -> str:
    """`format_episodes` for a message."""
    more = f" and {len(episodes) - 40:,} more" if len(episodes) > 40 else ""
    return f"episode{'s' * (len(episodes) > 1)} {format_episodes(episodes[:40])}{more}"


class Bindings:
    """For each list or sheet of a mixture, the motion that each of its numbers meant when first mixed.

    While the list or sheet stays the same its numbers keep that meaning. Once it is edited, they are today's.
    """

    def __init__(self, root: Path) -> None:
        self.old: dict[str, dict[int, bytes]] = {}
        self.new: dict[str, dict[int, bytes]] = {}
        self.seen: Counter[str] = Counter()
        if (root / BINDINGS_PATH).exists():
            for key, rows in pd.read_parquet(root / BINDINGS_PATH).groupby("key"):
                self.old[str(key)] = dict(zip(rows["episode"].tolist(), rows["motion"], strict=True))

    def save(self, root: Path) -> None:
        rows = [(key, *entry) for key, bound in self.new.items() for entry in bound.items()]
        pd.DataFrame(rows, columns=["key", "episode", "motion"]).to_parquet(root / BINDINGS_PATH)

    def carry[T](
        self,
        entries: dict[int, T],
        what: str,
        catalogue: Catalogue,
        action_key: str,
        notes: list[str],
        needed: bool = True,
    ) -> dict[int, T]:
        """`entries`, by today's episode numbers. `what` names them in messages.

        Args:
            needed: Whether it is an error that none of their motions is left.
        """

        def motions(episodes: np.ndarray) -> dict[int, bytes]:
            rows = catalogue.read(episodes, [action_key])
            return dict(
                zip(episodes.tolist(), motion_digests(rows.columns[action_key], rows.lengths), strict=True)
            )

        name, existing = catalogue.origin.repo_id, catalogue.episodes.index.to_numpy()
        self.seen[name + what] += 1  # two folders may share a name

        def key(content: dict[int, T]) -> str:
            return hashlib.sha256(
                repr((name, what, self.seen[name + what], sorted(content.items()))).encode()
            ).hexdigest()

        today = motions(np.intersect1d(existing, list(entries)).astype(int))
        bound = self.old.get(key(entries), today)
        moved = {number: number for number in today}
        if bound != today:
            today = motions(existing)
            where = {motion: number for number, motion in reversed(today.items())}
            moved = {
                n: n if today.get(n) == motion else where[motion]
                for n, motion in bound.items()
                if motion in where
            }
            if needed and not moved:
                raise AmbientError(
                    f"none of the motions in its {what} is in it any more. "
                    f"Edit the {what}, or mix into a new folder."
                )
            if gone := sorted(bound.keys() - moved.keys()):
                notes.append(f"its {what} names {brief(gone)}, since deleted or edited.")
            if shifted := sorted(number for number, now in moved.items() if number != now):
                notes.append(
                    f"was renumbered; its {what} followed the motions of {brief(shifted)}. "
                    "Before you edit it, take today's numbers from the mixture's meta/recipe.yaml."
                )
        elif unknown := sorted(entries.keys() - today.keys()):
            raise AmbientError(
                f"its {what} names {brief(unknown)}, but it has only {brief(existing.tolist())}."
            )

        carried = {now: entries[number] for number, now in moved.items()}
        # The recipe that the mixture stores has today's numbers, and must follow later edits too.
        self.new[key(carried)] = {now: today[now] for now in carried}
        self.new[key(entries)] = bound
        return carried
