"""The controlled tasks: who demonstrates each, how much, and what is wrong with the suboptimal data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ..errors import AmbientError
from ..mixture.recipe import Recipe, Source
from . import CHORES, chores, pool, sorting, tabletop
from .pushing import demonstrators as pushing
from .reaching import planners
from .reaching.arm import ARM
from .reaching.maze import MAZE
from .recording import Demonstrations

MAX_EPISODES = 100_000


@dataclass(frozen=True)
class Task:
    """Attributes:
    demonstrate: (episodes, whether suboptimal, random generator) -> demonstrations.
    target, suboptimal: Episodes of each, by default.
    most: Episodes of either; all are held in memory.
    """

    env: str
    demonstrate: Callable[[int, bool, np.random.Generator], Demonstrations]
    target: int
    suboptimal: int
    kind: str = "rough"
    most: int = MAX_EPISODES


_FROM_PIXELS = partial(sorting.demonstrate, pixels=True)

TASKS = {
    "maze": Task("ambient_maze", partial(planners.demonstrate, MAZE), 50, 3000),
    "arm": Task("ambient_arm", partial(planners.demonstrate, ARM), 100, 3000),
    "pusht": Task("ambient_pusht_keypoints", pushing.demonstrate, 50, 2000),
    "pusht_physics_only": Task("ambient_pusht_keypoints", partial(pushing.demonstrate, jitter=0), 50, 2000),
    "sorting": Task("ambient_sorting", sorting.demonstrate, 20, 200, "other_task"),
    "sorting_pixels": Task("ambient_sorting", _FROM_PIXELS, 20, 200, "other_task", 2000),
    "sorting_shifted": Task(
        "ambient_sorting", partial(_FROM_PIXELS, camera_shift=0.06), 20, 200, "other_task", 2000
    ),
    "sorting_pool": Task("ambient_sorting", pool.demonstrate, 20, 1000),
    "tabletop": Task("ambient_tabletop", tabletop.demonstrate, 40, 100, most=2000),
}


SUITE = "chores"  # several tasks, with no suboptimal data
_SUITE_EPISODES = 200
_SUITE_MIXED = 4  # the other chores are for fine-tuning


def simulate(name: str, folder: Path, target: int | None, suboptimal: int | None, seed: int) -> Path:
    """Write a task's datasets into a new folder, and return their recipe, which lies beside them."""
    makers: dict[str, Callable[[np.random.Generator], Demonstrations]]
    if name == SUITE:
        if suboptimal is not None:
            raise AmbientError(f"{SUITE} has no suboptimal data: leave out --suboptimal.")
        counts, most = [_SUITE_EPISODES if target is None else target], MAX_EPISODES // 10
        makers = {chore: partial(chores.demonstrate, chore, counts[0]) for chore in CHORES}
        good, bad = [Source(f"{name}/{chore}", chore) for chore in CHORES][:_SUITE_MIXED], []
    elif task := TASKS.get(name):
        counts = [
            task.target if target is None else target,
            task.suboptimal if suboptimal is None else suboptimal,
        ]
        makers = {
            "target": partial(task.demonstrate, counts[0], False),
            "suboptimal": partial(task.demonstrate, counts[1], True),
        }
        good, bad = ([Source(f"{name}/{part}", part)] for part in makers)
        bad[0].kind, most = task.kind, task.most
    else:
        raise AmbientError(f"task must be one of {', '.join([*TASKS, SUITE])}; got {name!r}.")
    if not all(1 <= count <= most for count in counts) or seed < 0:
        raise AmbientError(f"Each dataset takes from 1 to {most:,} episodes, and seed is at least 0.")
    if folder.exists() and any(folder.iterdir()):
        raise AmbientError(f"{folder} is not empty. Choose another --output_dir.")
    # A stream of its own for each, so that the size of one does not change the other.
    made = {
        part: make(np.random.default_rng([seed, place])) for place, (part, make) in enumerate(makers.items())
    }
    for part, demonstrations in made.items():
        demonstrations.save(folder / part)
    Recipe(f"simulated/{name}", None, [*good], [*bad]).save(folder / "recipe.yaml")
    return folder / "recipe.yaml"
