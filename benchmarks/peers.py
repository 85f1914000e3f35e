"""The policies that the benchmarks compare, as flags of `lerobot-train`, and a timed run of it."""

import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

Flags = dict[str, object]

OURS: Flags = {"policy.type": "ambient_diffusion"}
STOCK: Flags = {"policy.type": "diffusion"}
ACT: Flags = {"policy.type": "act"}


def tuned_stock(image_size: list[int] | None) -> Flags:
    """Stock diffusion as an expert would set it: our image size and crop, a small U-Net, ten DDIM steps."""
    images = {"policy.resize_shape": image_size, "policy.crop_ratio": 0.9} if image_size else {}
    solver = {"policy.noise_scheduler_type": "DDIM", "policy.num_inference_steps": 10}
    # By default it leaves an environment state unscaled, and then learns nothing from Push-T's keypoints.
    scaling = {"VISUAL": "MEAN_STD"} | dict.fromkeys(("STATE", "ENV", "ACTION"), "MIN_MAX")
    network = {"policy.down_dims": [64, 128, 256], "policy.normalization_mapping": scaling}
    return STOCK | network | solver | images


def lend_backbone(folder: Path) -> None:
    """Start the peers' ResNet-18 from the weights that ours starts from, so that one download serves all."""
    import timm
    import torch
    from torchvision.models import ResNet18_Weights

    os.environ["TORCH_HOME"] = str(folder.resolve())
    file = folder / "hub/checkpoints" / Path(ResNet18_Weights.IMAGENET1K_V1.url).name
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        torch.save(timm.create_model("resnet18.a1_in1k", pretrained=True).state_dict(), file)


@dataclass
class Run:
    """One finished command: its wall-clock seconds, its peak memory in GB, and what it printed."""

    seconds: float
    memory: float
    log: str

    def logged(self, name: str) -> list[float]:
        """A figure of the trainer's log, line by line."""
        return [float(value) for value in re.findall(rf" {re.escape(name)}:([\d.e+-]+)", self.log)]


def run(*command: str, flags: Flags | None = None) -> Run:
    """Run one of this environment's programs to its end."""
    words = [str(Path(sys.executable).with_name(command[0])), *command[1:]]
    words += [f"--{name}={value}" for name, value in (flags or {}).items()]
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as file:
        process = psutil.Popen(words, stdout=file, stderr=subprocess.STDOUT)
        while process.poll() is None:  # sampled: the system's own peak would count this process's memory
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
        file.seek(0)
        log = file.read()
    if process.returncode:
        raise SystemExit(f"{' '.join(words)} failed:\n{log[-3000:]}")
    return Run(time.perf_counter() - start, peak / 1e9, log)


def train(flags: Flags, dataset: Path, output: Path) -> Run:
    offline = {"policy.push_to_hub": "false", "trackio.enable": "false", "dataset.repo_id": "local/data"}
    return run("lerobot-train", flags=offline | {"dataset.root": dataset, "output_dir": output} | flags)
