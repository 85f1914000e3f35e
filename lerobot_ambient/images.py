"""The size at which a policy trains on frames, and how it tells a mixture to serve them at that size."""

from collections.abc import Sequence
from typing import Any

_SERVED = "ambient.served_size"


def reduced_size(size: Sequence[int], longest: int) -> list[int]:
    """(height, width) with the longer side at most `longest`, in the same proportions."""
    shrink = min(1, longest / max(size))
    return [max(1, round(side * shrink)) for side in size]


def request_size(camera: dict[str, Any], longest: int) -> None:
    """Note the size in a camera's entry of `dataset.meta.features`, which the mixture's reader shares.

    It is not stored in the mixture: a policy that does not resize at rollout must get whole frames.
    """
    camera[_SERVED] = reduced_size(camera["shape"][:2], longest)


def decline(camera: dict[str, Any]) -> None:
    """Likewise, that the policy does not read this camera, so nothing need decode it."""
    camera[_SERVED] = []


def is_declined(camera: dict[str, Any]) -> bool:
    return camera.get(_SERVED) == []


def requested_size(camera: dict[str, Any]) -> list[int] | None:
    return camera.get(_SERVED)
