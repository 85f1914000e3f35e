"""What a report says of a checkpoint, measured on the mixture's episodes."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from lerobot.datasets import LeRobotDataset
from lerobot.utils.constants import ACTION

from ..curation.locality import measure_locality
from ..curation.routing import measure_routing
from ..errors import AmbientError
from ..mixture.stored import Mixture
from ..policy.modeling_ambient_diffusion import AmbientDiffusionPolicy

MAX_ROUTED = 24  # tasks; each costs a chart
_FRAMES = 32


def checkpoint_facts(mixture: Mixture, policy: AmbientDiffusionPolicy) -> dict[str, Any]:
    """Its `locality`, and its `experts` where it has any."""
    config, episodes = policy.config, mixture.episodes
    steps = {ACTION: [step / mixture.profile.fps for step in config.action_delta_indices]}

    def batch(chosen: list[int]) -> dict[str, Any]:
        """Frames evenly through these episodes."""
        data = LeRobotDataset(mixture.repo_id, mixture.root, chosen, delta_timestamps=steps)
        for key, feature in ((config.input_features or {}) | (config.output_features or {})).items():
            own = data.meta.features.get(key)
            if own is None or (own["dtype"] != "video" and tuple(own["shape"]) != feature.shape):
                raise AmbientError(
                    f"The checkpoint needs '{key}' of shape {feature.shape}; the mixture lacks it."
                )
        items = data.__getitems__(np.linspace(0, len(data) - 1, _FRAMES).astype(int).tolist())
        return torch.utils.data.default_collate(items)

    def routed(episode: int) -> dict[str, Any]:
        frames = batch([episode])
        return {
            "task": frames["task"][0],
            "episode_index": episode,
            "frames": frames["frame_index"].tolist(),
            "shares": measure_routing(policy, frames).double().round(decimals=3).tolist(),
        }

    targets = episodes["episode_index"][episodes["is_target"]].tolist()
    facts = {"locality": asdict(measure_locality(policy, batch(targets[:: 1 + len(targets) // _FRAMES])))}
    if not config.denoiser.routes_tasks:
        return facts | {"experts": None}
    texts = episodes.sort_values("is_target", ascending=False, kind="stable")["tasks"].str[0]
    firsts = texts[texts.isin(config.tasks)].drop_duplicates().index[:MAX_ROUTED]
    return facts | {"experts": [routed(int(episode)) for episode in firsts]}
