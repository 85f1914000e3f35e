"""What the speed measures share: their data, their policies, and a clock."""

import json
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import draccus
import pandas as pd
import torch
from lerobot.configs import PreTrainedConfig
from lerobot.datasets import LeRobotDatasetMetadata
from lerobot.policies import PreTrainedPolicy, make_policy
from peers import ACT, OURS, STOCK, Flags, tuned_stock

from lerobot_ambient import AmbientDiffusionConfig, Recipe, Source, mix
from lerobot_ambient.images import reduced_size


@dataclass
class Bench:
    video: Path
    others: list[Path]
    device: str
    scratch: Path

    @cached_property
    def two_cameras(self) -> Path:
        """The video dataset, with its camera twice if it has only one."""
        keys = metadata(self.video).video_keys
        if len(keys) > 1:
            return self.video
        root, first, second = self.scratch / "two_cameras", keys[0], "observation.images.second"
        for part, copy in (("", ""), (f"videos/{first}", f"videos/{second}")):
            writable_copy(self.video / part, root / copy)
        for file, section in (("info.json", "features"), ("stats.json", None)):
            stored = json.loads((root / "meta" / file).read_text())
            entries = stored.get(section, stored)
            entries[second] = entries[first]
            (root / "meta" / file).write_text(json.dumps(stored))
        for file in root.glob("meta/episodes/*/*.parquet"):
            table = pd.read_parquet(file)
            copies = {name.replace(first, second): table[name] for name in table if first in name}
            table.assign(**copies).to_parquet(file)
        return root

    @cached_property
    def policies(self) -> dict[str, Flags]:
        meta = metadata(self.video)
        size = reduced_size(meta.shapes[meta.video_keys[0]][:2], AmbientDiffusionConfig().encoder.image_size)
        named = {"ours": OURS, "tuned stock": tuned_stock(size), "ACT": ACT, "stock": STOCK}
        return {name: flags | {"policy.device": self.device} for name, flags in named.items()}

    def policy(self, name: str, meta: LeRobotDatasetMetadata) -> PreTrainedPolicy:
        stated = {flag.removeprefix("policy."): value for flag, value in self.policies[name].items()}
        return make_policy(draccus.decode(PreTrainedConfig, stated), ds_meta=meta)

    def mixture(self, dataset: Path) -> Path:
        """A mixture of one, whose frame cache is empty."""
        for file in self.scratch.glob("home/ambient_cache/*.frames"):
            file.unlink()
        return mix(Recipe(f"local/{dataset.name}", target=[Source(str(dataset))])).root

    def seconds(self, work: Callable[[], object]) -> float:
        start = time.perf_counter()
        work()
        if self.device != "cpu":
            torch.accelerator.synchronize()
        return time.perf_counter() - start


def metadata(root: Path) -> LeRobotDatasetMetadata:
    return LeRobotDatasetMetadata("local/data", root)


def writable_copy(folder: Path, copy: Path) -> None:
    for file in (file for file in folder.rglob("*") if file.is_file()):
        (target := copy / file.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)
