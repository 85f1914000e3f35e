"""Train one policy for each value of a source's sigma, and evaluate them all. Run it again to resume."""

import argparse
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from lerobot_ambient import Recipe, Source, mix
from lerobot_ambient.tasks.maze.data import write_paths
from lerobot_ambient.tasks.maze.demonstrators import jagged_paths, smooth_paths
from lerobot_ambient.tasks.runs import Result, evaluate, results_table, train
from lerobot_ambient.tasks.sorting import write_demonstrations

# The environment, training steps, and the sigma that is swept, with its values.
TASKS = {
    "maze": ("ambient_maze", 3000, "sigma_min", "0 0.05 0.1 0.2 0.3 0.5 auto"),
    "pusht": ("ambient_pusht_keypoints", 5000, "sigma_min", "0 0.05 0.1 0.2 0.3 0.5 auto"),
    "sorting": ("ambient_sorting", 3000, "sigma_max", "none 0.05 0.1 0.2 0.3 0.46 0.7 1"),
}


def sources(task: str, data: Path, pusht_root: str | None) -> tuple[Source, Source]:
    """The task's target and its suboptimal source, written to `data` if they are not there."""
    rng, good, bad = np.random.default_rng(0), data / "target", data / "suboptimal"
    if task == "pusht":
        if not data.exists():
            script = Path(__file__).parents[1] / "examples/add_jitter.py"
            subprocess.run(
                [sys.executable, script, data, *[f"--root={pusht_root}"] * bool(pusht_root)], check=True
            )
        return Source(str(data), episodes="0-19"), Source(str(data), episodes="20-205")
    if task == "maze" and not data.exists():
        write_paths(good, smooth_paths(50, rng))
        write_paths(bad, jagged_paths(3000, rng))
    if task == "sorting" and not data.exists():
        write_demonstrations(good, 12, False, rng)
        write_demonstrations(bad, 200, True, rng)
    return Source(str(good)), Source(str(bad), kind="other_task" if task == "sorting" else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("--values", nargs="+", help="numbers; none, for target only; auto, source or chunk")
    parser.add_argument("--target_share", type=float, default=Recipe.target_share)
    parser.add_argument("--episodes", type=int, default=500, help="to evaluate each policy on")
    parser.add_argument("--seed", type=int, default=0, help="of the training")
    parser.add_argument("--eval_seed", type=int, default=1000, help="use 100000 when choosing a default")
    parser.add_argument("--pusht_root", help="a folder that holds lerobot/pusht_keypoints")
    parser.add_argument("--output_dir", type=Path, default=Path("outputs/sweep"))
    parser.add_argument("--at_once", type=int, default=2)
    args = parser.parse_args()
    env, steps, sigma, values = TASKS[args.task]
    out = args.output_dir / args.task
    target, other = sources(args.task, out / "data", args.pusht_root)

    runs = {
        value: out / f"{value}-{args.target_share}-{args.seed}-{args.eval_seed}"
        for value in args.values or values.split()
    }
    waiting = [value for value, run in runs.items() if not (run / "eval/eval_info.json").exists()]
    for start in range(0, len(waiting), args.at_once):
        group = {value: runs[value] for value in waiting[start : start + args.at_once]}
        for value, run in group.items():
            shutil.rmtree(run, ignore_errors=True)
            recipe = Recipe(
                "local/mixture",
                str(run / "mixture"),
                [target],
                [other] * (value != "none"),
                args.target_share,
            )
            if value in ("source", "chunk"):
                recipe.estimate_per = value
            elif value not in ("none", "auto"):
                recipe.suboptimal = [replace(other, **{sigma: float(value)})]
            print(mix(recipe), flush=True)
        train(group, steps, args.seed, args.at_once)
        evaluate(group, env, args.episodes, args.eval_seed, args.at_once)
    print(results_table({value: Result.read(run / "eval") for value, run in runs.items()}))


if __name__ == "__main__":
    main()
