"""From depth frames to point clouds of a fixed size."""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor

_CANDIDATES = 4  # for each point that is sampled
_ROUNDS = 8  # about; one pick a round would take longer than the whole policy


def rays(intrinsics: Sequence[float], whole: Sequence[int], size: Sequence[int]) -> Tensor:
    """What each pixel of a frame of `size` shows at a depth of 1, (height * width, 3).

    Args:
        intrinsics: fx, fy, cx and cy, in pixels of a frame of size `whole`.
    """
    fx, fy, cx, cy = intrinsics
    # The pixels of the whole frame that a reduced one keeps.
    v, u = (((torch.arange(n) + 0.5) * full / n).floor() for n, full in zip(size, whole, strict=True))
    y, x = torch.meshgrid((v - cy) / fy, (u - cx) / fx, indexing="ij")
    return torch.stack([x, y, torch.ones_like(x)], -1).flatten(0, 1)


@cache
def patch_order(height: int, width: int) -> Tensor:
    """The pixels along a Z-shaped curve, on which a stretch of any length is a compact patch."""
    row, column = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    bits = torch.arange(max(height, width).bit_length())[:, None, None]
    return ((((row >> bits) & 1) * 2 + ((column >> bits) & 1)) << 2 * bits).sum(0).flatten().argsort()


def sample_points(points: Tensor, valid: Tensor, count: int) -> Tensor:
    """Of each cloud's valid points, (B, at most `count`, 3), from points (B, N, 3) in `patch_order`.

    A short cloud repeats its points, which a maximum over them ignores. An empty one is all zeros.
    """
    sizes = valid.sum(1)
    cloud = _evenly(points, valid, int(sizes.max().clamp(1, count)))
    if (long := sizes > count).any():
        cloud[long] = farthest_points(_evenly(points[long], valid[long], _CANDIDATES * count), count)
    return cloud


def _evenly(points: Tensor, valid: Tensor, count: int) -> Tensor:
    rank = valid.cumsum(1)
    wanted = torch.arange(count, device=rank.device) * rank[:, -1:] // count
    places = torch.searchsorted(rank, wanted, right=True).clamp(max=rank.shape[1] - 1)
    return _take(points, places) * (rank[:, -1:, None] > 0)


def _take(points: Tensor, places: Tensor) -> Tensor:
    return points.gather(1, places[..., None].expand(-1, -1, 3))


def _squared_distances(these: Tensor, those: Tensor) -> Tensor:
    """(B, M, 3) and (B, N, 3) -> (B, M, N)."""
    lifted = torch.cat([-2 * these, these.square().sum(2, True), torch.ones_like(these[..., :1])], 2)
    return lifted @ torch.cat([those, torch.ones_like(those[..., :1]), those.square().sum(2, True)], 2).mT


def farthest_points(points: Tensor, count: int, rounds: int = _ROUNDS) -> Tensor:
    """Farthest-point sampling of (B, N, 3), with several picks a round. `rounds=count` is the exact method.

    In a round, each patch offers its point that is farthest from those chosen. An offer counts only as
    far as it also is from every better offer, so that two patches do not fill the same gap.
    """
    batch, size, _ = points.shape
    centred = points - points.mean(1, True)  # for precision
    most = -(-count // rounds)
    chosen = picks = (torch.arange(-(-most // 2), device=points.device) * 2 * size // most).expand(batch, -1)
    distance = torch.full_like(points[..., 0], torch.inf)
    while (left := count - chosen.shape[1]) > 0:
        distance = distance.minimum(_squared_distances(_take(centred, picks), centred).amin(1))
        wanted = min(left, most)
        width = max(1, size // (2 * wanted))
        far, offers = torch.nn.functional.max_pool1d(distance, width, ceil_mode=True, return_indices=True)
        far, order = far.sort(descending=True, stable=True)
        offers = offers.gather(1, order)
        apart = _squared_distances(offered := _take(centred, offers), offered)
        apart += torch.full_like(apart[0], torch.inf).tril()
        picks = offers.gather(1, far.minimum(apart.amin(1)).topk(wanted).indices)
        chosen = torch.cat([chosen, picks], 1)
    return _take(points, chosen)
