"""Each denoiser's time for a chunk, from states at batch 1, and how it grows with the experts."""

import json
import statistics
import tempfile
import time
from pathlib import Path

import torch
from lerobot.datasets import LeRobotDatasetMetadata
from lerobot.policies import make_policy
from paper import RESULTS

from lerobot_ambient import AmbientDiffusionConfig
from lerobot_ambient.policy.denoisers import MlpConfig, SparseConfig, TransformerConfig, UnetConfig
from lerobot_ambient.tasks import CHORES
from lerobot_ambient.tasks.catalogue import simulate

_PAPER = {"width": 256, "depth": 8, "steps_per_token": 1, "direct": False, "spectral": False}
# Untrained routers spread their tokens the widest, which is the dearest case.
DENOISERS = {
    "mlp": MlpConfig(),
    "unet": UnetConfig(),
    "transformer": TransformerConfig(),
    "sparse_8": SparseConfig(),
    "sparse_32": SparseConfig(experts=32),
    "large_sparse_8": SparseConfig(**_PAPER),
    "large_sparse_32": SparseConfig(experts=32, **_PAPER),
}


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        simulate("chores", Path(folder), 5, None, 0)
        meta = LeRobotDatasetMetadata("local/sort", Path(folder, "sort"))
        policies = {
            name: make_policy(AmbientDiffusionConfig(device="cpu", denoiser=own), ds_meta=meta)
            .eval()
            .offline()
            for name, own in DENOISERS.items()
        }
    seconds: dict[str, list[float]] = {name: [] for name in policies}
    for _ in range(20):  # in turns, so that a slow moment of the machine falls on all
        for name, policy in policies.items():
            for _ in range(5):
                batch = {key: torch.rand(1, *own.shape) for key, own in policy.config.input_features.items()}
                start = time.perf_counter()
                policy.predict_action_chunk(batch | {"task": CHORES["sort"]})
                seconds[name].append(time.perf_counter() - start)
    milliseconds = {name: round(1000 * statistics.median(own), 2) for name, own in seconds.items()}
    (RESULTS / "speed/denoisers.json").write_text(json.dumps(milliseconds, indent=1) + "\n")
    print(milliseconds)


if __name__ == "__main__":
    main()
