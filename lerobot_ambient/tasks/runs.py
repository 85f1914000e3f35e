"""Training and evaluating with LeRobot's own commands, several side by side."""

import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import AmbientError


@dataclass
class Result:
    """Means over the episodes of one `lerobot-eval`. The score is an episode's best reward."""

    episodes: int
    success: float
    score: float
    roughness: float
    succeeded: dict[int, bool]  # by seed

    @classmethod
    def read(cls, output_dir: Path) -> "Result":
        episodes = json.loads((output_dir / "eval_info.json").read_text())["per_task"][0]["metrics"][
            "per_episode"
        ]
        values = [
            (e["success"], e["max_reward"], e.get("metrics", {}).get("roughness", np.nan)) for e in episodes
        ]
        success, score, roughness = np.mean(values, 0).tolist()
        return cls(len(episodes), success, score, roughness, {e["seed"]: e["success"] for e in episodes})


def results_table(results: dict[str, Result]) -> str:
    head = f"{'policy':<14}{'episodes':>9}{'success':>9}{'score':>8}{'roughness':>11}"
    rows = [
        f"{name:<14}{r.episodes:>9}{r.success:>9.1%}{r.score:>8.3f}{r.roughness:>11.1f}"
        for name, r in results.items()
    ]
    return "\n".join([head, *rows])


def train(runs: dict[str, Path], steps: int, seed: int, at_once: int) -> None:
    """For each run's folder, train a default policy on its `mixture/`, into its `train/`."""
    flags = {
        "policy.type": "ambient_diffusion",
        "policy.device": "cpu",
        "policy.push_to_hub": "false",
        "trackio.enable": "false",
        "dataset.repo_id": "local/mixture",
        "batch_size": 128,
        "num_workers": 0,
        "steps": steps,
        "seed": seed,
    }
    jobs = {
        name: flags | {"dataset.root": f / "mixture", "output_dir": f / "train"} for name, f in runs.items()
    }
    _run_together("train", runs, jobs, at_once)


def evaluate(runs: dict[str, Path], env: str, episodes: int, seed: int, at_once: int) -> None:
    """Evaluate each run's last checkpoint, into its `eval/`. A maze's paths go to its `traces/`."""
    flags = {
        "env.type": env,
        "eval.n_episodes": episodes,
        "eval.batch_size": min(50, episodes),
        "eval.use_async_envs": "false",
        "seed": seed,
    }
    jobs = {
        name: flags
        | {"policy.path": f / "train/checkpoints/last/pretrained_model", "output_dir": f / "eval"}
        | ({"env.trace_dir": f / "traces"} if env == "ambient_maze" else {})
        for name, f in runs.items()
    }
    _run_together("eval", runs, jobs, at_once)


def _run_together(
    script: str, runs: dict[str, Path], jobs: dict[str, dict[str, object]], at_once: int
) -> None:
    """Run `lerobot-<script>` once for each job's flags, a thread each, and print their progress."""
    progress = dict.fromkeys(jobs, "starting")

    def run(name: str) -> None:
        command = [
            sys.executable,
            "-m",
            f"lerobot.scripts.lerobot_{script}",
            *(f"--{k}={v}" for k, v in jobs[name].items()),
        ]
        log = runs[name] / f"{script}.log"
        environment = os.environ | {"OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
        with (
            log.open("w") as file,
            subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment
            ) as process,
        ):
            for line in process.stdout or ():
                file.write(line)
                if bar := re.match(r"(?:Training|Stepping through eval batches): +(\d+%)", line):
                    progress[name] = bar[1]
        if process.returncode:
            raise AmbientError(
                f"lerobot-{script} failed for '{name}'. The end of {log}:\n{log.read_text()[-2000:]}"
            )
        progress[name] = "done"

    start = time.monotonic()
    with ThreadPoolExecutor(at_once) as pool:
        futures, pending = [pool.submit(run, name) for name in jobs], True
        while pending:
            pending = bool(wait(futures, timeout=10).not_done)
            states = ", ".join(f"{name} {state}" for name, state in progress.items())
            print(f"  {time.monotonic() - start:4.0f} s  {states}", flush=True)
    for future in futures:
        future.result()
