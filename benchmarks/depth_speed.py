"""Each encoder's time for a chunk and for a training step, with one emulated 480x640 RGB-D camera."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from lerobot.datasets import LeRobotDataset
from lerobot.policies import make_policy, make_pre_post_processors, prepare_observation_for_inference
from lerobot.utils.constants import ACTION, OBS_IMAGES, OBS_STATE
from paper import RESULTS

from lerobot_ambient import AmbientDiffusionConfig, Recipe, Source, mix
from lerobot_ambient.policy.encoders import Dp3Config, EncoderConfig, H3dpConfig, RgbConfig, RgbdConfig

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from emulation import Rig
from emulation.camera import DrawnCamera, DrawnCameraConfig

SIZE, BATCH = (480, 640), 8
COLOUR, DEPTH = f"{OBS_IMAGES}.top", f"{OBS_IMAGES}.top_depth"


def jobs(root: Path, encoder: EncoderConfig) -> dict[str, Callable[[], object]]:
    """A chunk goes from the robot's arrays through the processors. A step leaves out the loading."""
    data = LeRobotDataset("me/mix", root, delta_timestamps={ACTION: [step / 30 for step in range(48)]})
    policy = make_policy(AmbientDiffusionConfig(device="cpu", encoder=encoder), ds_meta=data.meta).offline()
    before, after = make_pre_post_processors(policy.config, dataset_stats=data.meta.stats)
    optimizer = policy.config.get_optimizer_preset().build(policy.get_optim_params())
    batch = torch.utils.data.default_collate([data[7 * place] for place in range(BATCH)])
    camera = DrawnCamera(DrawnCameraConfig(fps=30, height=SIZE[0], width=SIZE[1], use_depth=True))
    camera.connect()
    seen = {COLOUR: camera.read(), DEPTH: camera.read_latest_depth(), OBS_STATE: batch[OBS_STATE][0].numpy()}

    def chunk() -> None:
        prepared = before(prepare_observation_for_inference(dict(seen), torch.device("cpu")))
        after(policy.eval().predict_action_chunk(prepared))

    def step() -> None:
        policy.train()(batch)[0].backward()
        optimizer.step()
        optimizer.zero_grad()

    if not isinstance(encoder, Dp3Config):
        return {"chunk": chunk, "step": step}
    clouds, frame = policy.conditioner.cameras.clouds[0], torch.from_numpy(seen[DEPTH]).movedim(2, 0)[None]
    assert len(clouds(frame)[0][0].unique(dim=0)) == encoder.points  # or there was nothing to sample
    return {
        "chunk": chunk,
        "step": step,
        "chunk_cloud": lambda: clouds(frame),
        "step_cloud": lambda: clouds(batch[DEPTH]),
    }


def main() -> None:
    torch.set_num_threads(1)
    encoders = {"rgb": RgbConfig(), "rgbd": RgbdConfig(), "dp3": Dp3Config(), "h3dp": H3dpConfig()}
    with tempfile.TemporaryDirectory() as scratch:
        rig, data = Rig("so100", folder := Path(scratch), size=SIZE, depth=True), folder / "data"
        record = [Path(sys.executable).parent / "lerobot-record", *rig.record_flags(data, 2, 3)]
        subprocess.run(record, check=True, env=os.environ | rig.environment, stdin=subprocess.DEVNULL)
        root = mix(Recipe("me/mix", str(folder / "mix"), [Source(str(data))])).root
        work = {name: jobs(root, encoder) for name, encoder in encoders.items()}
    seconds = {name: {kind: [] for kind in own} for name, own in work.items()}
    for _ in range(20):  # in turns, so that a slow moment of the machine falls on all
        for name, own in work.items():
            for kind, job in own.items():
                start = time.perf_counter()
                job()
                seconds[name][kind].append(time.perf_counter() - start)
    milliseconds = {
        name: {kind: round(1000 * statistics.median(times), 1) for kind, times in own.items()}
        for name, own in seconds.items()
    }
    (RESULTS / "speed/encoders.json").write_text(json.dumps(milliseconds, indent=1) + "\n")
    print(milliseconds)


if __name__ == "__main__":
    main()
