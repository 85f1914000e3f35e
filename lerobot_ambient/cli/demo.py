"""`lerobot-ambient demo`."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

import draccus
import numpy as np

from ..api import mix
from ..errors import AmbientError
from ..mixture.recipe import Recipe, Source
from ..tasks.maze.data import write_paths
from ..tasks.maze.demonstrators import jagged_paths, smooth_paths
from ..tasks.maze.figure import draw_rollouts
from ..tasks.runs import Result, evaluate, results_table, train


@dataclass
class DemoConfig:
    """Train target-only, co-trained and ambient policies in a maze, and compare them."""

    output_dir: Path | None = None  # A new folder; by default under outputs/demo.
    smooth: int = 50  # Target demonstrations.
    jagged: int = 3000  # Suboptimal demonstrations.
    steps: int = 3000  # Training steps for each policy.
    episodes: int = 500  # Evaluation episodes for each policy.
    seed: int = 0  # Of the demonstrations and the training.


def run(args: list[str]) -> None:
    config = draccus.parse(DemoConfig, args=args, prog="lerobot-ambient demo")
    out = config.output_dir or Path("outputs/demo") / time.strftime("%Y-%m-%d_%H-%M-%S")
    if out.exists() and any(out.iterdir()):
        raise AmbientError(f"{out} is not empty. Choose another --output_dir.")
    if min(config.smooth, config.jagged, config.steps, config.episodes) < 1:
        raise AmbientError("smooth, jagged, steps and episodes must each be at least 1.")

    print(f"1/4 Planning {config.smooth} smooth and {config.jagged:,} jagged paths", flush=True)
    rng = np.random.default_rng(config.seed)
    write_paths(out / "data/smooth", smooth_paths(config.smooth, rng))
    write_paths(out / "data/jagged", jagged_paths(config.jagged, rng))

    print("2/4 Mixing, and estimating the sigmas", flush=True)
    smooth, jagged = (Source(f"maze/{name}", str(out / "data" / name)) for name in ("smooth", "jagged"))
    extras = {
        "target only": [],
        "co-trained": [replace(jagged, sigma_min=0)],
        "ambient": [jagged],
    }
    folders = {name: out / name.replace(" ", "-") for name in extras}
    for name, folder in folders.items():
        mixture = mix(Recipe(f"maze/{folder.name}", str(folder / "mixture"), [smooth], extras[name]))
        print(mixture, end="\n\n", flush=True)

    print("3/4 Training with lerobot-train", flush=True)
    train(folders, config.steps, config.seed, at_once=3)

    print("4/4 Evaluating with lerobot-eval", flush=True)
    evaluate(folders, "ambient_maze", config.episodes, seed=1000, at_once=3)

    results = {name: Result.read(folder / "eval") for name, folder in folders.items()}
    draw_rollouts(results, {name: f / "traces" for name, f in folders.items()}, out / "rollouts.png")
    print(f"\n{results_table(results)}\n")
    print("Roughness is the mean squared second difference of the actions, in square centimetres.")
    print(f"Rollouts: {out / 'rollouts.png'}")
