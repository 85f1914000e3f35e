"""Time `mix`, `annotate` and the start of training on generated state-only sources, with their memory."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from lerobot_ambient import Recipe, Source
from lerobot_ambient.tasks.recording import write_dataset

# Suboptimal sources, their episodes in all, frames in an episode, fps, and sigma_min (None: estimated).
SIZES = {
    "annotate-2k": (1, 2_000, 300, 30, None),
    "annotate-20k": (1, 20_000, 300, 30, None),
    "tenth": (48, 140_000, 40, 10, 0.3),
    "full": (48, 1_400_000, 40, 10, 0.3),
}


def generate(root: Path, episodes: int, frames: int, fps: int, jitter: float, seed: int) -> str:
    """Seven joints on sines; the state is the command of a frame before, without its jitter."""
    rng = np.random.default_rng(seed)
    rate, phase = rng.uniform([[[[1]]], [[[0]]]], [[[[2]]], [[[6]]]], (2, episodes, 1, 7)).astype(np.float32)
    path = 50 * np.sin(rate * np.arange(frames + 1, dtype=np.float32)[:, None] / fps + phase)
    action, state = path[:, 1:].reshape(-1, 7), path[:, :-1].reshape(-1, 7)
    action = action + jitter * rng.standard_normal(action.shape, np.float32)
    write_dataset(
        root, {"action": action, "observation.state": state}, np.full(episodes, frames), {}, fps, "move"
    )
    return str(root)


def measure(name: str, command: list[str], folder: Path) -> None:
    """Print a command's time (for training, to its first step) and the peak memory of its processes."""
    start, log, first_step, peaks = time.monotonic(), folder / "log", None, {}
    command[0] = str(Path(sys.executable).parent / command[0])
    with log.open("w") as file:
        environment = os.environ | {"HF_HOME": str(folder / "hf"), "HF_HUB_OFFLINE": "1"}
        process = psutil.Popen(command, stdout=file, stderr=subprocess.STDOUT, env=environment)
        while process.poll() is None:
            if first_step is None and "step:1 " in log.read_text():
                first_step = time.monotonic()
            with suppress(psutil.Error):
                for own in (process, *process.children(recursive=True)):
                    memory = own.memory_info()  # its `shared` part is mapped files, which all processes share
                    peaks[own.pid] = np.maximum(
                        peaks.get(own.pid, 0), [memory.rss, memory.rss - memory.shared]
                    )
            time.sleep(0.2)
    if process.returncode:
        sys.exit(log.read_text())
    main, worker = peaks.pop(process.pid) / 1e9, np.max([[0, 0], *peaks.values()], 0) / 1e9
    seconds = (first_step or time.monotonic()) - start
    text = f"  {name:<12}{seconds:7.1f} s   {main[0]:.1f} GB ({main[1]:.1f} its own)"
    print(text + f"; a worker {worker[0]:.1f} GB ({worker[1]:.1f} its own)" * bool(first_step), flush=True)


def run(size: str, folder: Path) -> None:
    sources, episodes, frames, fps, sigma = SIZES[size]
    print(f"{size}: {sources} sources, {episodes:,} episodes, {episodes * frames:,} frames", flush=True)
    target = Source(generate(folder / "target", 50, frames, fps, 0, 0))
    others = [
        Source(generate(folder / str(n), episodes // sources, frames, fps, 2, n + 1), sigma_min=sigma)
        for n in range(sources)
    ]
    Recipe("me/mix", str(folder / "mix"), [target], others).save(folder / "recipe.yaml")
    measure("mix", ["lerobot-ambient", "mix", f"--config_path={folder / 'recipe.yaml'}"], folder)
    if sigma is None:
        measure(
            "annotate",
            ["lerobot-ambient", "annotate", "--repo_id=me/mix", f"--root={folder / 'mix'}"],
            folder,
        )
        return
    flags = (
        "--policy.type=ambient_diffusion --policy.device=cpu --policy.push_to_hub=false "
        "--trackio.enable=false --dataset.repo_id=me/mix --steps=200 --log_freq=1 "
        "--batch_size=128 --num_workers=2 --save_checkpoint=false"
    )
    paths = [f"--dataset.root={folder / 'mix'}", f"--output_dir={folder / 'run'}"]
    measure("first step", ["lerobot-train", *flags.split(), *paths], folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="+", choices=SIZES, help="full needs about 10 GB of temporary disk")
    for size in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as scratch:
            run(size, Path(scratch))
