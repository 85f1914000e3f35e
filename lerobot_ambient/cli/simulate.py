"""`lerobot-ambient simulate`."""

import shlex
from dataclasses import dataclass
from pathlib import Path

import draccus

from ..tasks.catalogue import SUITE, TASKS, simulate


@dataclass
class SimulateConfig:
    """Write a simulated task's target and suboptimal demonstrations, and the recipe that mixes them."""

    task: str  # maze, arm, pusht, sorting, chores, tabletop, or a variant from docs/comparing.md.
    output_dir: Path | None = None  # A new folder; by default under outputs/simulated.
    target: int | None = None  # Episodes; by default the task's.
    suboptimal: int | None = None  # Likewise.
    seed: int = 0  # Of the demonstrations.


def run(args: list[str]) -> None:
    config = draccus.parse(SimulateConfig, args=args, prog="lerobot-ambient simulate")
    folder = (config.output_dir or Path("outputs/simulated") / config.task).expanduser()
    recipe = simulate(config.task, folder, config.target, config.suboptimal, config.seed)
    print(f"Next:\n  lerobot-ambient mix --config_path={shlex.quote(str(recipe))}")
    mixture = f"repo_id=simulated/{config.task}"
    if config.task == SUITE:
        print(
            f"  lerobot-train --dataset.{mixture} --policy.type=ambient_diffusion "
            "--policy.denoiser.type=sparse_experts --policy.push_to_hub=false"
        )
    else:
        print(f"  lerobot-ambient compare --{mixture} --env.type={TASKS[config.task].env}")
