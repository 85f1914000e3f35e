"""Frozen image features of sampled frames, kept beside each source's cached rows."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from tqdm import tqdm
from xxhash import xxh3_64_hexdigest

from ...errors import AmbientError
from ...images import reduced_size
from ...mixture.cameras import Cameras
from ...mixture.stored import Mixture
from ...policy.encoders.rgb import RgbConfig, cut_backbone
from ...policy.precision import fast_layers

_SIDE, _CELLS, _PROJECTED = 128, 6, 16  # of a frame; of its pooled map, each way; channels kept of each cell
_COMPONENTS = 32
_BLOCK = 256  # frames in a file, and so the most that a stop can lose


def remembered(path: Path, make: Callable[[], np.ndarray]) -> np.ndarray:
    """The array in that file, from `make` if there is none. It appears whole or not at all."""
    if not path.exists():
        np.save(partial := path.with_suffix(".partial.npy"), make())
        partial.replace(path)
    return np.load(path)


def camera_features(mixture: Mixture, shots: list[pd.DataFrame], backbone: str, targets: int) -> list[Tensor]:
    """For each colour camera, (N, components): along what varies most in the first `targets`; 0 if absent.

    Args:
        shots: For each source, a row of the episodes table for each `frame` that is wanted.
    """
    features = mixture.features()
    sources = [
        Cameras(origin, table, record.alignment, mixture.profile.fps)
        for origin, table, record in zip(mixture.origins(), mixture.tables(), mixture.sources, strict=True)
    ]

    def embedded(cameras: Cameras, key: str, size: list[int], rows: pd.DataFrame) -> np.ndarray:
        at = (rows["first_frame"] + rows["frame"]).groupby(rows["source_episode"], sort=False)

        def make() -> np.ndarray:
            cameras.fetch(rows["source_episode"].unique())
            frames = [cameras.frames(key, int(episode), own.to_numpy(), size) for episode, own in at]
            return _embedder(backbone)(torch.cat(frames)).numpy()

        wanted = repr((backbone, key, size, (rows["row"] + rows["frame"]).tolist()))
        return remembered(cameras.table.folder / f"features-{xxh3_64_hexdigest(wanted.encode())}.npy", make)

    found = []
    for key in (key for key, own in features.items() if own["dtype"] == "video" and own["shape"][2] == 3):
        size = reduced_size(features[key]["shape"][:2], _SIDE)
        blocks = [
            (cameras, rows.iloc[start : start + _BLOCK])
            for cameras, rows in zip(sources, shots, strict=True)
            for start in range(0, len(rows), _BLOCK)
        ]
        parts = [
            embedded(cameras, key, size, rows)
            if key in cameras.alignment.cameras
            else np.full((len(rows), _CELLS**2 * _PROJECTED), np.nan, np.float32)
            for cameras, rows in tqdm(blocks, f"Seeing {key}", disable=None)
        ]
        found.append(_components(torch.from_numpy(np.concatenate(parts)), targets))
    return found


def _components(values: Tensor, targets: int) -> Tensor:
    known = values[:targets][~values[:targets, 0].isnan()]
    variances, axes = (part[..., -_COMPONENTS:] for part in torch.linalg.eigh(known.T.cov()))
    return ((values - known.mean(0)) @ axes / (variances.mean().sqrt() + 1e-6)).nan_to_num()


@cache
def _embedder(name: str) -> Callable[[Tensor], Tensor]:
    """uint8 frames (N, 3, height, width) -> (N, cells * cells * projected), which keeps where things are."""
    import timm

    try:
        backbone = cut_backbone(RgbConfig(name), _SIDE, download=True)
    except (RuntimeError, OSError) as error:
        raise AmbientError(
            f"Cannot load the backbone {name}: {error} To score without the cameras, pass --backbone=null."
        ) from error
    stated = timm.data.resolve_model_data_config(backbone)
    mean, std = (torch.tensor(stated[moment]).view(3, 1, 1) for moment in ("mean", "std"))

    @torch.no_grad()
    def embed(frames: Tensor) -> Tensor:
        with fast_layers(frames.device, True):
            maps = [backbone((part / 255 - mean) / std)[0].float() for part in frames.split(32)]
        cells = torch.nn.functional.adaptive_avg_pool2d(torch.cat(maps), _CELLS).movedim(1, -1)
        projection = torch.randn(cells.shape[-1], _PROJECTED, generator=torch.Generator().manual_seed(0))
        return (cells @ projection).flatten(1)

    return embed
