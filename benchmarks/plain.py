"""One `lerobot-train` or `lerobot-eval`, unless it is done. Each command heads its own log."""

import shutil
from pathlib import Path

from lerobot_ambient.comparison.jobs import Jobs, lerobot
from lerobot_ambient.comparison.settings import FIRST_SEED, Flags

LAST = "train/checkpoints/last/pretrained_model"


def train(jobs: Jobs, folder: Path, mixture: Path, seed: int, flags: Flags) -> None:
    if (folder / LAST).exists():
        return
    shutil.rmtree(folder, ignore_errors=True)
    flags = flags | {"dataset.repo_id": "simulated/data", "dataset.root": mixture, "num_workers": 0}
    flags |= {"batch_size": 128, "seed": seed, "output_dir": folder / "train"}
    flags |= {"policy.push_to_hub": "false", "trackio.enable": "false"}
    jobs.run(f"{folder.parent.name}/{seed}", folder / "train.log", lerobot, "train", flags)


def evaluate(jobs: Jobs, folder: Path, name: str, seed: int, episodes: int, flags: Flags) -> None:
    """Into `folder / name`, on episodes that no other seed gets."""
    if (folder / name / "eval_info.json").exists():
        return
    flags = flags | {"policy.path": folder / LAST, "output_dir": folder / name}
    flags |= {"eval.n_episodes": episodes, "eval.batch_size": 100, "eval.use_async_envs": "false"}
    flags |= {"seed": FIRST_SEED + seed * episodes}
    jobs.run(f"{folder.parent.name}/{seed}/{name}", folder / f"{name}.log", lerobot, "eval", flags)
