"""The page that goes with a checkpoint. LeRobot's trainer writes README.md itself, and knows no plugin."""

import re
import shlex

from lerobot.utils.constants import OBS_IMAGES

from ..depth import DEPTH_SUFFIX
from ..markdown import as_text, sources_table
from ..profile import Profile
from .configuration_ambient_diffusion import AmbientDiffusionConfig

PAGE_NAME = "AMBIENT.md"


def _cameras(config: AmbientDiffusionConfig) -> str:
    """As a robot's flag lists them. A RealSense named `top` gives both `top` and `top_depth`."""
    listed: dict[str, str] = {}
    for key, camera in sorted(config.image_features.items(), key=lambda pair: -pair[1].shape[0]):
        name, (channels, height, width) = key.removeprefix(f"{OBS_IMAGES}."), camera.shape
        if channels == 1:
            name, kind = (
                name.removesuffix(DEPTH_SUFFIX),
                "intelrealsense, serial_number_or_name: SERIAL, use_depth: true",
            )
        else:
            kind = f"opencv, index_or_path: {len(listed)}"
        listed[name] = f"{name}: {{type: {kind}, width: {width}, height: {height}, fps: 30}}"
    return ", ".join(listed.values())


def policy_page(config: AmbientDiffusionConfig, profile: Profile) -> str:
    cameras = _cameras(config)
    flags = [
        f"--policy.path={shlex.quote(config.repo_id or 'CHECKPOINT')}",
        "--robot.type=ROBOT --robot.port=PORT --robot.id=ID",
    ]
    if cameras:
        flags.append(f"--robot.cameras={shlex.quote('{' + re.sub(r'[\n`]', '', cameras) + '}')}")
    if profile.in_degrees is not None:
        flags.append(f"--robot.use_degrees={str(profile.in_degrees).lower()}")
    shared = " \\\n  ".join(flags)
    task, tasks = "", ""
    if config.tasks:
        task = " --task=TASK"
        tasks = "\n`TASK` is one of:\n\n" + "".join(f"- {as_text(text)}\n" for text in config.tasks)
    return f"""# {as_text(config.repo_id or "An ambient_diffusion policy")}

An Ambient Diffusion Policy for LeRobot.
It acts at {profile.fps:g} fps, in chunks of {config.chunk_size} actions.

## Run it

Install the plugin, try the policy against your robot without moving it, and then roll it out:

```bash
pip install lerobot_policy_ambient
lerobot-ambient check {shared}
lerobot-rollout {shared} \\
  --fps={profile.fps:g} --inference.type=rtc{task}
```
{tasks}
## What it was last trained on

{sources_table(profile.sources)}
"""
