"""Shuffled batches through a DataLoader in one process: LeRobotDataset, and a mixture of one."""

import time
from pathlib import Path

from bench import Bench
from lerobot.datasets import LeRobotDataset, resolve_delta_timestamps
from torch.utils.data import DataLoader

from lerobot_ambient import AmbientDiffusionConfig

BATCH = 64
SECONDS = 8


def loader(bench: Bench, root: Path) -> DataLoader:
    """As `lerobot-train` builds it for our policy."""
    steps = resolve_delta_timestamps(AmbientDiffusionConfig(), LeRobotDataset("local/data", root).meta)
    data = LeRobotDataset("local/data", root, delta_timestamps=steps, return_uint8=True)
    bench.policy("ours", data.meta)
    return DataLoader(data, BATCH, shuffle=True)


def rate(batches: DataLoader, seconds: float) -> float:
    """Samples a second, over an epoch or `seconds`."""
    start, samples = time.perf_counter(), 0
    for batch in batches:
        samples += len(batch["index"])
        if time.perf_counter() > start + seconds:
            break
    return samples / (time.perf_counter() - start)


def measure(bench: Bench) -> None:
    for root in (bench.video, *bench.others):
        plain, ours = loader(bench, root), loader(bench, bench.mixture(root))
        rates = {"LeRobotDataset": rate(plain, SECONDS), "ours, first epoch": rate(ours, float("inf"))}
        rates["ours"] = rate(ours, SECONDS)
        for name, own in rates.items():
            print(f"  {root.name:<24}{name:<20}{own:10,.0f} samples/s{own / rates['LeRobotDataset']:8.1f}x")
