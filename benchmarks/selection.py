"""What to borrow from a pool of 1,000 episodes: `select` beside its baselines. Run it again to resume."""

import argparse
import json
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from lerobot.utils.constants import ACTION
from paper import OUT, RESULTS, run
from plain import evaluate, train

from lerobot_ambient import Mixture
from lerobot_ambient.comparison.jobs import Jobs
from lerobot_ambient.comparison.scores import estimate, read_evaluation
from lerobot_ambient.mixture.numbering import format_episodes
from lerobot_ambient.tasks.pool import KINDS

FOLDER = Path(OUT, "pool").absolute()
SEEDS, EPISODES, POOL, KEPT, WINDOW = (0, 1, 2), 300, 1000, 100, 16
_TRAINING = {"policy.type": "ambient_diffusion", "steps": 3000}
_OPEN = "kind: rough, sigma_min: 0"
# Each method's keys for the pool in a recipe; or the method from whose mixture it selects.
WHOLE = {
    "target_only": None,
    "all": _OPEN,
    "ambient": "kind: rough",
    "ambient_other_task": "kind: other_task",
}
SELECTED = {"datamil": "all", "datamil_ambient": "ambient", "regression": "all"}
SELECTED["datamil_half"] = HALF = (
    "half_target"  # as "all", with the first ten target episodes; not trained on
)
METHODS = [*WHOLE, "random", "retrieval", *SELECTED]


def mix(root: Path, keys: str | None, episodes: str = "0-19") -> None:
    target = f"--target='[{{root: {FOLDER}/data/target, episodes: {episodes}}}]'"
    pool = f" --suboptimal='[{{root: {FOLDER}/data/suboptimal, {keys}}}]'" if keys else ""
    run(f"lerobot-ambient mix --repo_id=simulated/pool --root={root} {target}{pool}")


def select(name: str, root: Path, seed: int) -> None:
    flags = f"--repo_id=simulated/pool --root={mixture(SELECTED[name], seed)} --seed={seed}"
    flags += " --estimator=regression" * (name == "regression")
    run(f"lerobot-ambient select {flags} --new_repo_id=simulated/picked --new_root={root}")


def retrieval_scores() -> np.ndarray:
    """For each episode of the pool, how near its windows of actions come to the target's, on average."""

    def windows(part: str) -> list[torch.Tensor]:
        rows = pd.read_parquet(FOLDER / "data" / part / "data").groupby("episode_index")[ACTION]
        episodes = (np.pad(np.stack(own), ((0, WINDOW - 1), (0, 0)), "edge") for _, own in rows)
        return [torch.tensor(own).unfold(0, WINDOW, 1).flatten(1) for own in episodes]

    target = torch.cat(windows("target"))
    return -np.array([torch.cdist(own, target).amin(1).mean() for own in windows("suboptimal")])


def mixture(name: str, seed: int) -> Path:
    return FOLDER / name / ("mixture" if name in (*WHOLE, HALF) else f"mixture-{seed}")


def scores(name: str, seed: int) -> np.ndarray:
    """(POOL,), of which the highest are kept."""
    if name in SELECTED:
        clusters = Mixture.open("simulated/picked", mixture(name, seed)).selection().clusters
        return clusters.set_index("source_episode")["score"].sort_index().to_numpy()
    return retrieval_scores() if name == "retrieval" else np.random.default_rng(seed).random(POOL)


def train_and_score(jobs: Jobs, name: str, seed: int) -> None:
    root, folder = mixture(name, seed), FOLDER / name / f"seed-{seed}"
    if not (root / "meta").exists() and name in SELECTED:
        select(name, root, seed)
    elif not (root / "meta").exists():
        kept = format_episodes(sorted(scores(name, seed).argsort()[-KEPT:].tolist()))
        mix(root, f'{_OPEN}, episodes: "{kept}"')
    train(jobs, folder, root, seed, _TRAINING)
    evaluate(jobs, folder, "eval", seed, EPISODES, {"env.type": "ambient_sorting"})
    print(f"{name}, seed {seed}: done", flush=True)


def summary(name: str) -> dict[str, Any]:
    rows = pd.concat(read_evaluation(FOLDER / name / f"seed-{seed}/eval").assign(seed=seed) for seed in SEEDS)
    found: dict[str, Any] = {"success": estimate(rows, "success")}
    if name not in WHOLE:
        kinds, all_scores = np.resize(KINDS, POOL), [scores(name, seed) for seed in SEEDS]
        useful = kinds == "useful"
        found["auc"] = [round((own[useful, None] > own[~useful]).mean(), 3) for own in all_scores]
        kept = np.concatenate([kinds[own.argsort()[-KEPT:]] for own in all_scores])
        found["kept"] = {kind: round((kept == kind).sum() / len(SEEDS)) for kind in KINDS}
    return found


def costs() -> dict[str, float]:
    """Seconds of whole commands, one at a time, with empty caches."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HF_LEROBOT_HOME"], folder = scratch, Path(scratch)
        data = mixture("all", 0)
        work = {
            "datamil": lambda: select("datamil", folder / "a", 0),
            "regression": lambda: select("regression", folder / "b", 0),
            "training": lambda: train(Jobs(os.cpu_count() or 1), folder / "c", data, 0, _TRAINING),
        }
        seconds = {}
        for name, job in work.items():
            start = time.perf_counter()
            job()
            seconds[name] = round(time.perf_counter() - start)
        return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--at_once", type=int, default=2)
    parser.add_argument("--costs", action="store_true", help="time the commands instead")
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    (folder := RESULTS / "selection").mkdir(exist_ok=True)
    if not (FOLDER / "data/recipe.yaml").exists():
        run(f"lerobot-ambient simulate --task=sorting_pool --output_dir={FOLDER}/data")
    for name, keys in (WHOLE | {HALF: _OPEN}).items():
        if not (mixture(name, 0) / "meta").exists():
            mix(mixture(name, 0), keys, "0-9" if name == HALF else "0-19")
    if args.costs:
        (RESULTS / "speed/selection.json").write_text(json.dumps(costs(), indent=1) + "\n")
        return
    jobs = Jobs(args.at_once)
    with ThreadPoolExecutor(args.at_once) as pool:
        todo = [(name, seed) for seed in SEEDS for name in METHODS]
        list(pool.map(lambda pair: train_and_score(jobs, *pair), todo))
    (folder / "pool.json").write_text(json.dumps({name: summary(name) for name in METHODS}, indent=1) + "\n")


if __name__ == "__main__":
    main()
