"""Running the costly layers in bfloat16, where the hardware has instructions for it."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch


@cache
def _has_bfloat16(device_type: str) -> bool:
    """Elsewhere it is emulated, and slower than float32."""
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device_type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def fast_layers(device: torch.device, wanted: bool) -> AbstractContextManager[object]:
    """Autocast, unless the caller has chosen a precision. Weights stay in float32."""
    if wanted and _has_bfloat16(device.type) and not torch.is_autocast_enabled(device.type):
        return torch.autocast(device.type, torch.bfloat16)
    return nullcontext()


def exact(device: torch.device) -> AbstractContextManager[object]:
    """For the cheap layers that carry positions, of which bfloat16 would keep under three digits."""
    return torch.autocast(device.type, enabled=False)
