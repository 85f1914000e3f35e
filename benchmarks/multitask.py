"""Many tasks in one policy, on the chores: dense against sparse, adding a task, and transfer.

Every training and evaluation is a plain LeRobot command, and heads its own log. Run it again to resume.
"""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from paper import OUT, RESULTS, run
from plain import LAST, evaluate, train

from lerobot_ambient.comparison.jobs import Jobs
from lerobot_ambient.comparison.scores import estimate, read_evaluation
from lerobot_ambient.comparison.settings import Flags
from lerobot_ambient.policy.checkpoints import load_policy
from lerobot_ambient.tasks import CHORES

FOLDER = Path(OUT, "chores").absolute()
SEEDS, EPISODES, FEW = (0, 1, 2), 100, 10
FOUR = list(CHORES)[:4]
_MIXTURES = {
    "four": f"--config_path={FOLDER}/data/recipe.yaml",
    "drawer": f"--repo_id=simulated/drawer --target=[{FOLDER}/data/drawer]",
    "few": f"--repo_id=simulated/few "
    f"--target='[{{root: {FOLDER}/data/lamp_then_sort, episodes: 0-{FEW - 1}}}]'",
}
_NEW: Flags = {"policy.type": "ambient_diffusion", "policy.levels_per_item": 1}
_SPARSE = _NEW | {"policy.denoiser.type": "sparse_experts"}
_DENSE = _NEW | {"policy.denoiser.type": "transformer", "policy.task_conditioning": "true"}


@dataclass
class Run:
    data: str
    steps: int
    flags: Flags
    chores: list[str]
    parent: str | None = None


RUNS = {
    "sparse": Run("four", 2500, _SPARSE, FOUR),
    "dense": Run("four", 2500, _DENSE, FOUR),
    "no_information": Run("four", 2500, _SPARSE | {"policy.denoiser.information_weight": 0}, FOUR),
    "added": Run("drawer", 1000, {}, [*FOUR, "drawer"], "sparse"),
    "fully_tuned": Run("drawer", 1000, {"policy.denoiser.freeze": "false"}, [*FOUR, "drawer"], "sparse"),
    "router_only": Run(
        "few",
        600,
        {"policy.denoiser.new_experts": 0, "policy.optimizer_lr": 0.005},
        ["lamp_then_sort"],
        "sparse",
    ),
    "from_scratch": Run("few", 600, _SPARSE, ["lamp_then_sort"]),
    "from_scratch_long": Run("few", 2500, _SPARSE, ["lamp_then_sort"]),
    "mlp_from_scratch": Run("few", 2500, {"policy.type": "ambient_diffusion"}, ["lamp_then_sort"]),
}


def checkpoint(name: str, seed: int) -> Path:
    return FOLDER / name / f"seed-{seed}" / LAST


def train_and_score(jobs: Jobs, name: str, seed: int) -> None:
    own, folder = RUNS[name], FOLDER / name / f"seed-{seed}"
    parent = {"policy.path": checkpoint(own.parent, seed)} if own.parent else {}
    train(jobs, folder, FOLDER / own.data, seed, own.flags | parent | {"steps": own.steps})
    for chore in own.chores:
        evaluate(jobs, folder, chore, seed, EPISODES, {"env.type": "ambient_chores", "env.chore": chore})
    print(f"{name}, seed {seed}: done", flush=True)


def chunks(name: str, seed: int, chore: str) -> torch.Tensor:
    """From fixed observations and noise."""
    policy, generator = (
        load_policy(str(checkpoint(name, seed)), "cpu").offline(),
        torch.Generator().manual_seed(0),
    )
    batch: dict[str, Any] = {
        key: torch.rand(256, *feature.shape, generator=generator)
        for key, feature in policy.config.input_features.items()
    }
    return policy.predict_action_chunk(
        batch | {"task": CHORES[chore]}, torch.randn(256, 16, 3, generator=generator)
    )


def summary(name: str) -> dict[str, Any]:
    own = RUNS[name]
    scores = pd.concat(
        read_evaluation(FOLDER / name / f"seed-{seed}" / chore).assign(seed=seed, chore=chore)
        for seed in SEEDS
        for chore in own.chores
    )
    scores["episode"] += scores["chore"]
    groups = dict(list(scores.groupby("chore"))) | {"four": scores[scores["chore"].isin(FOUR)]}
    policies = [load_policy(str(checkpoint(name, seed)), "cpu") for seed in SEEDS]
    weights = dict(policies[0].named_parameters())
    count = sum(weight.numel() for weight in weights.values())
    found = {
        "steps": own.steps,
        "flags": own.flags,
        "success": {chore: estimate(rows, "success") for chore, rows in groups.items()},
        "parameters": count,
        "trained": sum(weight.numel() for weight in weights.values() if weight.requires_grad),
        "active": count,
    }
    if policies[0].config.denoiser.routes_tasks:
        blocks = policies[0].denoiser.blocks
        idle = [part for block in blocks for part in (*block.experts[block.top_k :], *block.routers[1:])]
        found["active"] = count - sum(weight.numel() for part in idle for weight in part.parameters())
        found["information"] = [
            round(policy.denoiser.figures()["expert_information"], 3) for policy in policies
        ]
    if own.parent:
        pairs = (
            (chunks(name, seed, chore), chunks(own.parent, seed, chore)) for seed in SEEDS for chore in FOUR
        )
        found["identical"] = all(torch.equal(*pair) for pair in pairs)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--at_once", type=int, default=2)
    at_once = parser.parse_args().at_once
    if not (FOLDER / "data/recipe.yaml").exists():
        run(f"lerobot-ambient simulate --task=chores --output_dir={FOLDER}/data")
    for name, flags in _MIXTURES.items():
        if not (FOLDER / name / "meta").exists():
            run(f"lerobot-ambient mix --root={FOLDER / name} {flags}")
    jobs = Jobs(at_once)
    with ThreadPoolExecutor(at_once) as pool:
        for children in (False, True):
            todo = [
                (name, seed) for seed in SEEDS for name, own in RUNS.items() if bool(own.parent) == children
            ]
            list(pool.map(lambda pair: train_and_score(jobs, *pair), todo))
    (RESULTS / "denoisers").mkdir(exist_ok=True)
    (RESULTS / "denoisers/chores.json").write_text(
        json.dumps({name: summary(name) for name in RUNS}, indent=1) + "\n"
    )


if __name__ == "__main__":
    main()
