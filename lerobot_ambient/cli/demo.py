"""`lerobot-ambient demo`."""

import time
from dataclasses import dataclass
from pathlib import Path

import draccus
import numpy as np

from ..api import mix
from ..comparison.output import number, save, table
from ..comparison.settings import Settings
from ..comparison.study import Study
from ..errors import AmbientError
from ..mixture.recipe import Recipe
from ..tasks.catalogue import TASKS, simulate
from ..tasks.reaching.figure import draw_rollouts

_SHOWN = 24  # episodes in the pictures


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
    settings = Settings(
        "simulated/maze",
        str(out / "mixture"),
        out / "comparison",
        config.steps,
        seeds=[config.seed],
        methods=["target_only", "co_trained", "ambient"],
        episodes=config.episodes,
        at_once=3,
    )
    settings.validate()

    print(f"1/3 Planning {config.smooth} smooth and {config.jagged:,} jagged paths", flush=True)
    recipe = simulate("maze", out / "data", config.smooth, config.jagged, config.seed)

    print("2/3 Mixing, and estimating the sigmas", flush=True)
    print(mix(Recipe.load(recipe, [f"--root={settings.root}"])), end="\n\n", flush=True)

    print("3/3 Training with lerobot-train, and evaluating with lerobot-eval", flush=True)
    env = {"env.type": TASKS["maze"].env, "env.trace_dir": "{output_dir}/traces"}
    study = Study(settings, {"policy.device": "cpu"}, dict(env))
    save(results := study.run(lambda line: print(line, flush=True)), settings.folder)

    panels = {}
    for method, outcome in study.outcomes.items():
        traces = study.runs.evaluation(outcome.variant, config.seed, tuning=False) / "traces"
        success, roughness = (number(key, outcome.scores[key].mean()) for key in ("success", "roughness"))
        panels[f"{results['methods'][method]['label']}\n{success} success, roughness {roughness}"] = [
            (np.load(traces / f"{Path(episode).name}.npy"), bool(succeeded))
            for episode, succeeded in outcome.scores[["episode", "success"]].to_numpy()[:_SHOWN]
        ]
    draw_rollouts(panels, out / "rollouts.png", out / "rollouts.gif")
    print(f"\n{table(results)}")
    print("Roughness is the mean squared second difference of the actions, in square centimetres.")
    print(f"Rollouts: {out / 'rollouts.png'}, and moving in rollouts.gif beside it")
