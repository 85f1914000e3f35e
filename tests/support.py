"""Small generated datasets, and shorthands for mixing, reading and training."""

import hashlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from lerobot.datasets import LeRobotDataset
from lerobot.policies import make_policy

from lerobot_ambient import AmbientDiffusionConfig, AmbientError, Recipe, mix
from lerobot_ambient.policy.denoisers import MlpConfig
from lerobot_ambient.policy.encoders import RgbConfig
from lerobot_ambient.tasks.recording import write_dataset

JOINTS = ["shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"]
NAMES = [f"{joint}.pos" for joint in JOINTS]
STATE = "observation.state"
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"  # of the commands
LAST = "checkpoints/last/pretrained_model"
SMALL = {"denoiser": MlpConfig(width=48, depth=2), "condition_dim": 48}
TINY_EYES = RgbConfig(backbone="test_resnet", pretrained=False, image_size=64)
DATA = "data/chunk-000/file-000.parquet"
EPISODES = "meta/episodes/chunk-000/file-000.parquet"


def motion(seed, frames=40, fps=10, joints=6):
    """A sine for each joint, (frames, joints), within -100..100."""
    rng = np.random.default_rng(seed)
    time = np.arange(frames)[:, None] / fps
    return 50 * np.sin(rng.uniform(1, 2, joints) * time + rng.uniform(0, 6, joints))


def motions(count, seed=0, **kwargs):
    return [motion((seed, episode), **kwargs) for episode in range(count)]


def dataset(
    root, actions=None, states=None, fps=10, names=NAMES, task="pick", extra=None, keys=("action", STATE)
):
    """A state-only dataset. By default the state is the action of one frame before."""
    actions = motions(4) if actions is None else actions
    states = [np.r_[a[:1], a[:-1]] for a in actions] if states is None else states
    columns = dict(zip(keys, map(np.concatenate, (actions, states)), strict=True)) | (extra or {})
    named = names if isinstance(names, dict) else dict.fromkeys(keys, names)
    write_dataset(Path(root), columns, np.array([len(a) for a in actions]), named, fps, task)
    return str(root)


def jittered(root, sizes, keep=None):
    """A dataset with an episode for each size of jitter on its commands; or with some of those, to `keep`."""
    rng, clean = np.random.default_rng(0), motions(len(sizes), 1)
    pairs = [
        (a + rng.normal(0, size, a.shape), np.r_[a[:1], a[:-1]]) for a, size in zip(clean, sizes, strict=True)
    ]
    return dataset(root, *zip(*(pairs[place] for place in keep or range(len(pairs))), strict=True))


def edit_info(root, change):
    path = Path(root) / "meta/info.json"
    info = json.loads(path.read_text())
    change(info)
    path.write_text(json.dumps(info))


def edit_table(path, change):
    table = pd.read_parquet(path)
    change(table)
    table.to_parquet(path)


def shade(episode, frame):
    """The grey of a generated video's frame."""
    return 20 + 60 * (episode % 3) + 8 * (frame % 12)


def write_video(path, shades, fps, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", fps, {"g": "2", "qp": "1", "preset": "ultrafast"})
        stream.height, stream.width = size
        for grey in shades:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((*size, 3), grey, np.uint8))))
        container.mux(stream.encode())


def add_camera(root, name, size=(32, 48), extra_frames=None):
    """Give a dataset a video, one file for each episode. `extra_frames` is {episode: frames too many}."""
    root, key = Path(root), f"observation.images.{name}"
    fps = json.loads((root / "meta/info.json").read_text())["fps"]
    template = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
    feature = {"dtype": "video", "shape": [*size, 3], "names": ["height", "width", "channels"]}
    edit_info(root, lambda info: (info.update(video_path=template), info["features"].update({key: feature})))

    def add(table):
        counts = [
            length + (extra_frames or {}).get(episode, 0) for episode, length in enumerate(table["length"])
        ]
        for episode, count in enumerate(counts):
            path = root / template.format(video_key=key, chunk_index=0, file_index=episode)
            write_video(path, [shade(episode, frame) for frame in range(count)], fps, size)
        columns = {
            "chunk_index": 0,
            "file_index": table.index,
            "from_timestamp": 0.0,
            "to_timestamp": np.array(counts) / fps,
        }
        for column, values in columns.items():
            table[f"videos/{key}/{column}"] = values

    edit_table(root / EPISODES, add)
    return str(root)


def rough(folder, sigma_min=0.3, **keys):
    return {"repo_id": folder, "sigma_min": sigma_min, **keys}


def mixed(target, *suboptimal, root="mix", **keys):
    return mix(
        Recipe("me/mix", root, target if isinstance(target, list) else [target], list(suboptimal), **keys)
    )


def refusal(*sources, **keys):
    with pytest.raises(AmbientError) as caught:
        mixed(*sources, **keys)
    return str(caught.value)


def proposal(message):
    """The recipe lines that a refusal says to add."""
    return yaml.safe_load("\n".join(re.findall(r"^    (\w+: \{.*)", message, re.MULTILINE)))


def greys(images):
    return (255 * images.mean((1, 2, 3))).tolist()


def digest(folder):
    return {p: hashlib.sha1(p.read_bytes()).digest() for p in Path(folder).rglob("*") if p.is_file()}


def opened(root="mix", chunk=None, **kwargs):
    fps = json.loads((Path(root) / "meta/info.json").read_text())["fps"]
    deltas = {"action": [step / fps for step in range(chunk)]} if chunk else None
    # LeRobot keeps video decoders by path, and every test has a folder "a".
    return LeRobotDataset("me/mix", root=Path(root).absolute(), delta_timestamps=deltas, **kwargs)


def frames(mixture, source, episode=0, **kwargs):
    """One source episode's items, a frame each, stacked."""
    table = mixture.episodes
    index = table.index[(table["source"] == source) & (table["source_episode"] == episode)].item()
    data = opened(mixture.root, episodes=[index], **kwargs)
    items = {int(item["frame_index"]): item for item in data.__getitems__(range(len(data)))}
    return torch.utils.data.default_collate(list(items.values()))


def new_policy(data, device="cpu", **config):
    return make_policy(AmbientDiffusionConfig(device=device, **config), ds_meta=data.meta)


def batch_of(data, size):
    return torch.utils.data.default_collate(data.__getitems__(torch.randint(len(data), (size,)).tolist()))


def moved(batch, device):
    return {key: own.to(device) if torch.is_tensor(own) else own for key, own in batch.items()}


def fit(policy, data, steps, size=64):
    """LeRobot's loop in brief, for tests of what is learnt rather than of the commands."""
    optimizer = policy.config.get_optimizer_preset().build(policy.get_optim_params())
    schedule = policy.config.get_scheduler_preset().build(optimizer, steps)
    policy.train()
    for _ in range(steps):
        policy(moved(batch_of(data, size), policy.config.device))[0].backward()
        torch.nn.utils.clip_grad_norm_(policy.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    return policy.eval()


def command(name, *args, succeeds=True, stdin=subprocess.DEVNULL, **environment):
    """Run an installed command, and return what it printed."""
    done = subprocess.run(
        [str(Path(sys.executable).parent / name), *map(str, args)],
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | environment,
        timeout=600,
    )
    assert (done.returncode == 0) == succeeds, done.stdout[-4000:]
    return done.stdout


def train_flags(root="mix", **overrides):
    """Flags for a short `lerobot-train`. Write `a__b` for `a.b`; None removes a flag."""
    flags = {
        "policy__type": "ambient_diffusion",
        "policy__device": DEVICE,
        "policy__push_to_hub": "false",
        "trackio__enable": "false",
        "dataset__repo_id": "me/mix",
        "dataset__root": root,
        "output_dir": "run",
        "steps": 4,
        "log_freq": 2,
        "num_workers": 0,
    } | overrides
    return [f"--{name.replace('__', '.')}={value}" for name, value in flags.items() if value is not None]
