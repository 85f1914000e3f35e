"""What the encoders that read depth share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from lerobot.utils.constants import OBS_IMAGES
from torch import Tensor

from ...depth import FULL_RANGE, depth_range, millimetres
from ...errors import AmbientError
from ...images import reduced_size
from .base import Cameras, EncoderConfig, Frames


def short(key: str) -> str:
    return key.removeprefix(f"{OBS_IMAGES}.")


@dataclass
class View:
    """What is known of one depth camera. Whatever is not given is taken from the data.

    Attributes:
        limits: The nearest and farthest depth, in metres. Anything else is a hole.
    """

    limits: list[float] | None = None

    def metres(self, frames: Tensor, size: Sequence[int]) -> Tensor:
        """Frames (B, 1, height, width) as they arrive -> (B, *size), 0 in holes."""
        return millimetres(frames, size, self.limits or FULL_RANGE)[:, 0] / 1000

    def problems(self, name: str) -> list[str]:
        counts = {"limits": 2, "intrinsics": 4, "pose": 12, "box": 6, "span": 2, "alignment": 3}
        problems = []
        for key, values in vars(self).items():
            if values is None:
                continue
            half = len(values) // 2
            if len(values) != counts[key]:
                problems.append(f"encoder.views: {name}'s {key} takes {counts[key]} numbers; got {values}.")
            elif key in ("limits", "box", "span") and not all(
                map(float.__lt__, map(float, values), map(float, values[half:]))
            ):
                problems.append(f"encoder.views: {name}'s {key} must give its low ends first; got {values}.")
            elif key in ("intrinsics", "alignment") and not min(values[:half]) > 0:
                problems.append(
                    f"encoder.views: {name}'s {key} must begin with a positive scale; got {values}."
                )
        return problems


class DepthConfig(EncoderConfig):
    """An encoder that needs depth. A subclass has the fields below."""

    image_size: int
    views: dict[str, Any]
    view_type: Callable[[], View]

    @property
    def longest_side(self) -> int:
        return self.image_size

    def problems(self) -> list[str]:
        return [problem for name, view in self.views.items() for problem in view.problems(name)]

    def adopt(self, cameras: Cameras, features: dict[str, Any], sample: Callable[[], Frames]) -> None:
        depths = {short(key): key for key, camera in cameras.items() if camera.shape[0] == 1}
        if not depths:
            offered = [short(key) for key, own in features.items() if own["dtype"] in ("video", "image")]
            raise AmbientError(
                f"encoder.type={self.get_choice_name(type(self))} needs a depth camera, and the dataset has "
                f"{'only ' + ', '.join(offered) if offered else 'no camera'}. Record with `use_depth: true`, "
                "or leave out --policy.encoder.type. A mixture has the cameras of its first target."
            )
        if unknown := sorted(self.views.keys() - depths.keys()):
            raise AmbientError(
                f"encoder.views names {', '.join(unknown)}; the depth cameras are {', '.join(depths)}."
            )
        frames = sample()
        for name, key in depths.items():
            view = self.views.setdefault(name, self.view_type())
            view.limits = view.limits or list(depth_range(features[key]))
            size = reduced_size(cameras[key].shape[1:], self.image_size)
            if key not in frames or not (depth := view.metres(frames[key], size)).any():
                raise AmbientError(
                    f"{key} holds no depth between {view.limits[0]:g} and {view.limits[1]:g} m in the "
                    "target episodes that were sampled. Check the recording, or mix without that camera."
                )
            self.complete(key, view, depth, cameras, frames)

    def complete(self, key: str, view: Any, depth: Tensor, cameras: Cameras, frames: Frames) -> None:
        """Fill in the rest of a view, from its sampled frames `depth` (N, height, width) in metres."""
        raise NotImplementedError


def rounded(values: Tensor) -> list[float]:
    return [round(value, 4) for value in values.flatten().tolist()]
