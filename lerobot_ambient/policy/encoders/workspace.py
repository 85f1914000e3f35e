"""Where the work happens, judged from a sample of depth frames (N, height, width) in metres, 0 in holes."""

import torch
from torch import Tensor
from torch.nn import functional

_TRIALS = 256
_TABLE_SHARE = 0.3  # of the points around the work: a plane with fewer is no table
_MARGIN, _LEAST_MARGIN = 0.1, 0.05  # around what moved: a share of its extent, and metres


def moving(depth: Tensor) -> Tensor:
    """The pixels that show something in front of what they usually show; all valid ones if none does."""
    valid = depth > 0
    behind = depth.where(valid, torch.nan).nanquantile(0.8, 0)
    nearer = valid & (depth < 0.98 * behind - 0.01)
    # A pixel that flickers between an edge and the ground behind it has no such neighbours.
    solid = nearer & (functional.avg_pool2d(nearer.float(), 3, 1, 1) > 0.5)
    return solid if solid.sum() >= len(depth) else valid


def extent(values: Tensor) -> Tensor:
    """The low and high ends (2, D) of values (N, D), less strays, with a margin."""
    low, high = values.quantile(values.new_tensor([0.001, 0.999]), 0)
    margin = (_MARGIN * (high - low)).clamp(min=_LEAST_MARGIN)
    return torch.stack([low - margin, high + margin])


def table_pose(points: Tensor) -> Tensor | None:
    """Camera to table (3, 4), with z up from the plane that holds most `points` (N, 3), if any does."""
    generator = torch.Generator().manual_seed(0)
    points = points[torch.randint(len(points), (20_000,), generator=generator)]
    first, second, third = points[: 3 * _TRIALS].chunk(3)
    normals = functional.normalize(torch.linalg.cross(second - first, third - first), dim=1)
    on = (normals @ points.T - (normals * first).sum(1, True)).abs() < 0.01 * points[:, 2]
    on = on[(on.sum(1) * normals.any(1)).argmax()]
    if on.float().mean() < _TABLE_SHARE:
        return None
    for _ in range(2):
        centre = points[on].mean(0)
        up = torch.linalg.eigh((points[on] - centre).T.cov())[1][:, 0]
        on = ((points - centre) @ up).abs() < 0.01 * points[:, 2]
    up = up * -(up @ centre).sign()  # the camera is above the table
    axis = torch.eye(3)[int(up[0].abs() > 0.9)]  # the picture's right, unless the camera lies on its side
    right = functional.normalize(axis - (axis @ up) * up, dim=0)
    rotation = torch.stack([right, torch.linalg.cross(up, right), up])
    return torch.cat([rotation, -rotation @ centre[:, None]], 1)


def propose_crop(depth: Tensor, rays: Tensor, pose: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """A pose (3, 4), unless one is given, and in its frame a box (2, 3) around what moves, above the table.

    A camera that moves sees no one table, and keeps its own frame.
    """
    points = depth.flatten(1)[..., None] * rays
    work, seen = points[moving(depth).flatten(1)], points[depth.flatten(1) > 0]
    # Walls and floor may be larger than the table, but lie further from the work.
    near = seen[inside(seen, extent(work))]
    table = table_pose(near)
    if pose is None:
        pose = torch.eye(3, 4) if table is None else table
    if table is None:
        return pose, extent(transformed(work, pose))
    heights = transformed(near, table)[:, 2].abs()
    clearance = (7 * heights[heights < 0.01 * near[:, 2]].median()).clamp(min=0.005)  # of the sensor's noise
    box = extent(transformed(work, pose))
    if pose[2, :3] @ table[2, :3] > 0.999:
        box[0, 2] = (pose[2, 3] - table[2, 3] + clearance).minimum(box[1, 2] - _LEAST_MARGIN)
    return pose, box


def transformed(points: Tensor, pose: Tensor) -> Tensor:
    return points @ pose[:, :3].T + pose[:, 3]


def inside(points: Tensor, box: Tensor) -> Tensor:
    return ((points >= box[0]) & (points <= box[1])).all(-1)
