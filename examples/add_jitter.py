"""Copy lerobot/pusht_keypoints, adding 15 px of Gaussian jitter to the actions of all but 20 episodes."""

import argparse
from pathlib import Path

import numpy as np
from lerobot.datasets import LeRobotDataset

from lerobot_ambient.tasks.recording import write_dataset

CLEAN_EPISODES = 20
JITTER = 15

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("output", type=Path, help="a new folder")
parser.add_argument("--root", help="a folder that holds the dataset; by default it comes from the Hub")
args = parser.parse_args()

source = LeRobotDataset("lerobot/pusht_keypoints", root=args.root)
rows = source.hf_dataset.with_format("numpy")[:]
columns = {key: rows[key] for key in ("action", "observation.state", "observation.environment_state")}
jitter = np.random.default_rng(0).normal(0, JITTER, rows["action"].shape)
columns["action"] = rows["action"] + jitter * (rows["episode_index"] >= CLEAN_EPISODES)[:, None]
names = {"action": ["x", "y"], "observation.state": ["x", "y"]}
write_dataset(
    args.output, columns, np.bincount(rows["episode_index"]), names, source.fps, source.meta.tasks.index[0]
)
