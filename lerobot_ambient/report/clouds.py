"""What the `dp3` encoder keeps of each depth camera's view."""

from dataclasses import asdict
from typing import Any

import torch
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.datasets import LeRobotDatasetMetadata

from ..errors import AmbientError
from ..mixture.stored import Mixture
from ..policy.encoders.depth_base import short
from ..policy.encoders.dp3 import Clouds, Dp3Config
from ..policy.encoders.workspace import inside
from ..policy.sampling import sample_frames

_SHOWN, _AROUND = 4, 3000  # frames, and points of theirs outside the box


def cloud_facts(mixture: Mixture, trained: Dp3Config | None) -> list[dict[str, Any]]:
    """With a checkpoint's crop, or with the one that a new policy would be given."""
    features = mixture.features()
    cameras = {
        key: PolicyFeature(FeatureType.VISUAL, (1, *own["shape"][:2]))
        for key, own in features.items()
        if own["dtype"] == "video" and own["shape"][2] == 1
    }
    if not cameras:
        return []
    frames = sample_frames(LeRobotDatasetMetadata(mixture.repo_id, mixture.root))

    def described(key: str) -> dict[str, Any]:
        own = trained or Dp3Config()
        try:
            if not trained:
                own.adopt({key: cameras[key]}, features, lambda: frames)
        except AmbientError as error:  # the rest of the report may well show why
            return {"camera": key, "problem": str(error)}
        clouds = Clouds(own, key, cameras[key].shape[1:])
        shown = frames[key][:: -(-len(frames[key]) // _SHOWN)]
        (kept, present), (points, valid) = clouds(shown), clouds.uncropped(shown)
        around = points[valid & ~inside(points, clouds.box)]
        return {
            "camera": key,
            "problem": None,
            "proposed": not trained,
            "view": asdict(clouds.view),
            "kept": _listed(kept[present].flatten(0, 1).unique(dim=0)),
            "cropped": _listed(around[:: 1 + len(around) // _AROUND]),
        }

    return [described(key) for key in cameras if not trained or short(key) in trained.views]


def _listed(points: torch.Tensor) -> list[list[float]]:
    return points.double().round(decimals=3).tolist()
