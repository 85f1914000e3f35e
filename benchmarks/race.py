"""How soon ours reaches the Push-T score that tuned stock diffusion has after about 30 minutes.

Each gets one core, and is timed from its first command to its last checkpoint. Run it again to resume.
"""

import argparse
import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from peers import OURS, Flags, lend_backbone, run, train, tuned_stock

from lerobot_ambient.comparison.scores import read_evaluation

_COMMON: Flags = {"num_workers": 0, "policy.device": "cpu"}
# Stock's horizon is the paper's for Push-T, and its learning rate is raised to suit a short run.
_SHORT: Flags = {"policy.horizon": 16, "policy.n_action_steps": 8, "policy.scheduler_warmup_steps": 100}
STOCK = {
    "keypoints": tuned_stock(None) | {"batch_size": 64, "policy.optimizer_lr": 1e-3, "steps": 10_000},
    "pixels": tuned_stock([96, 96]) | {"batch_size": 16, "policy.optimizer_lr": 5e-4, "steps": 2_387},
}
# The environment, episodes to evaluate on, our batch size, and the numbers of steps that ours tries.
TASKS = {
    "keypoints": ("ambient_pusht_keypoints", 200, 128, (3_000, 6_000, 12_000)),
    "pixels": ("pusht", 100, 16, (2_500, 6_000, 15_000)),
}


def train_ours(flags: Flags, dataset: Path, output: Path) -> float:
    """Seconds to mix and to train, from an empty cache."""
    os.environ["HF_LEROBOT_HOME"] = str(output.parent / "home")
    mixture = {"repo_id": "local/data", "root": output.parent / "mixture", "target": f"[{dataset}]"}
    return (
        run("lerobot-ambient", "mix", flags=mixture).seconds + train(flags, mixture["root"], output).seconds
    )


def entry(task: str, folder: Path, training: Callable[[Path], float]) -> tuple[float, float]:
    """Train and evaluate, unless that is done; print, and return the minutes and the score."""
    env, episodes, *_ = TASKS[task]
    if not (seconds := folder / "seconds.txt").exists():
        shutil.rmtree(folder, ignore_errors=True)
        seconds.write_text(str(training(folder / "train")))
    if not (folder / "eval/eval_info.json").exists():
        flags = {"policy.path": folder / "train/checkpoints/last/pretrained_model", "env.type": env}
        flags |= {"eval.n_episodes": episodes, "eval.batch_size": 50, "eval.use_async_envs": "false"}
        run("lerobot-eval", flags=flags | {"output_dir": folder / "eval"})
    minutes, result = (
        float(seconds.read_text()) / 60,
        read_evaluation(folder / "eval").mean(numeric_only=True),
    )
    print(
        f"{folder.name:<12}{minutes:6.1f} min   score {result.score:.3f}   success {result.success:.1%}",
        flush=True,
    )
    return minutes, result.score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument(
        "dataset", type=Path, help="the folder of lerobot/pusht_keypoints, or of lerobot/pusht"
    )
    parser.add_argument("--output_dir", type=Path, default=Path("outputs/race"))
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    out, dataset = args.output_dir.resolve(), args.dataset.resolve()
    lend_backbone(out / "torch")

    flags = STOCK[args.task] | _SHORT | _COMMON
    limit, goal = entry(
        args.task, out / args.task / "stock", lambda output: train(flags, dataset, output).seconds
    )
    *_, batch, tries = TASKS[args.task]
    for steps in tries:
        ours = partial(train_ours, OURS | _COMMON | {"batch_size": batch, "steps": steps}, dataset)
        minutes, score = entry(args.task, out / args.task / f"ours-{steps}", ours)
        if score >= goal:
            print(f"{limit / minutes:.1f} times sooner")
            return
    print("Ours did not reach that score.")


if __name__ == "__main__":
    main()
