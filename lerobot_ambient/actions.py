"""The action coding: how raw actions become the chunks to which a sigma refers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .columns import pick_joints

MAX_DEFAULT_CHUNK = 64
ACTION_MASK = "observation.action_mask"  # batch key, bool (A,): the dimensions that the item's robot has
CODED_LIMIT = 8.0  # far beyond target chunks, so that only wild data is cut


def default_chunk_size(fps: float) -> int:
    """About 1.6 seconds, the paper's horizon, in a multiple of eight steps."""
    return int(np.clip(8 * round(fps / 5), 8, MAX_DEFAULT_CHUNK))


def cosine_basis(size: int) -> Tensor:
    """The orthonormal DCT-II matrix (frequencies, steps)."""
    steps = torch.arange(size)
    return functional.normalize(torch.cos(torch.pi / size * (steps + 0.5) * steps[:, None]), dim=1)


@dataclass
class ActionCoding:
    """`coded = (action - state[anchor] - centre) / scale`, for each dimension of a chunk.

    Attributes:
        chunk_size: Steps in a chunk.
        anchor: The state dimension to which each action dimension is relative, or -1 for none.
        centre: In the action's own units.
        scale: Likewise. Zero for a joint that never moved: it codes to zero, and decodes to `centre`.
    """

    chunk_size: int
    anchor: list[int]
    centre: list[float]
    scale: list[float]

    def anchors(self, state: Tensor | None) -> Tensor:
        """What actions are relative to, (B, A), for a state (B, S); (1, A) of zeros without one."""
        return pick_joints(state, self.anchor)

    def encode(self, actions: Tensor, anchors: Tensor) -> Tensor:
        """Raw chunks (B, H, A), with the `anchors` (B, A) of their first step, to coded chunks (B, H, A)."""
        centre, scale = actions.new_tensor([self.centre, self.scale])
        coded = (actions - anchors[:, None] - centre) * torch.where(scale > 0, 1 / scale, 0)
        return coded.clamp(-CODED_LIMIT, CODED_LIMIT)

    def decode(self, coded: Tensor, anchors: Tensor) -> Tensor:
        """The inverse of `encode`."""
        centre, scale = coded.new_tensor([self.centre, self.scale])
        return coded * scale + centre + anchors[:, None]

    def matches(self, other: "ActionCoding") -> bool:
        """Whether a sigma means the same under `other`, which may also code joints that never moved here."""
        scale = np.where(self.scale, other.scale, 0)
        return (
            (self.chunk_size, self.anchor) == (other.chunk_size, other.anchor)
            and np.allclose(self.scale, scale, rtol=1e-3, atol=0)
            and np.allclose(self.centre, other.centre, rtol=1e-5, atol=1e-3 * scale)
        )

    def widened(self, low: Sequence[float], high: Sequence[float]) -> "ActionCoding":
        """With a scale for each joint that never moved, if new actions from `low` to `high` (A,) need one."""
        reach = np.abs(np.array([low, high]) - self.centre).max(0)
        needed = reach > 1e-5 * np.abs(self.centre)
        return replace(self, scale=np.where(self.scale, self.scale, reach * needed).tolist())


def follows(actions: np.ndarray, state: np.ndarray) -> np.ndarray:
    """Which dimensions (A,) are position commands: the state (N, A) stays near the actions (N, A)."""
    return np.nanmean((actions - state) ** 2, 0) < 0.5 * np.nanvar(actions, 0)


def fit_coding(chunks: np.ndarray, state: np.ndarray, counterparts: np.ndarray, std: float) -> ActionCoding:
    """The coding that gives target chunks (N, H, A) zero mean and a deviation of `std`.

    Args:
        state: (N, A), the state dimension `counterparts[a]` at each chunk's first step.
        counterparts: (A,), -1 where an action dimension has none.
    """
    chunks = chunks.astype(float)
    moves = np.nanmax(chunks, (0, 1)) > np.nanmin(chunks, (0, 1))
    relative = (counterparts >= 0) & moves & follows(chunks[:, 0], state)
    offsets = chunks - np.where(relative, state, 0)[:, None]
    centre = np.nanmean(offsets, (0, 1))
    # A gripper that seldom moves has long tails; they must stay well inside the limit.
    reach = np.nanmax(np.abs(offsets - centre), (0, 1))
    scale = np.maximum(np.nanstd(offsets, (0, 1)) / std, reach / (CODED_LIMIT / 2))
    return ActionCoding(
        chunk_size=chunks.shape[1],
        anchor=np.where(relative, counterparts, -1).tolist(),
        centre=centre.tolist(),
        scale=np.where(moves, scale, 0).tolist(),
    )
