"""How far along a chunk a trained denoiser looks, at each noise level."""

from dataclasses import dataclass

import torch
from lerobot.utils.constants import ACTION, OBS_STATE
from torch import Tensor

from ..noise import CHUNK_STD, to_angle
from ..policy.denoisers import Condition
from ..policy.modeling_ambient_diffusion import AmbientDiffusionPolicy

_LEVELS = (0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.46, 0.7, 0.9)


@dataclass
class Locality:
    """Attributes:
    sigma: (L,).
    influence: (L, H), the mean Frobenius norm of the derivative of the chunk's middle clean action by
        each noisy one, as a share of its row.
    reach: (L,), the root mean square distance in steps, weighted by the squared influence.
    """

    sigma: list[float]
    influence: list[list[float]]
    reach: list[float]


@torch.no_grad()
def probe(policy: AmbientDiffusionPolicy, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor, Condition]:
    """A batch as the denoiser meets it: chunks (B, H, A) of unit variance, fixed noise, and the condition."""
    policy.suit(batch)
    clean = policy.coding.encode(batch[ACTION], policy.coding.anchors(batch.get(OBS_STATE))) / CHUNK_STD
    return (
        clean,
        torch.randn(clean.shape, generator=torch.Generator().manual_seed(0)),
        policy.condition(batch),
    )


@torch.enable_grad()
def measure_locality(policy: AmbientDiffusionPolicy, batch: dict[str, Tensor]) -> Locality:
    """The paper's measure, averaged over a batch of observations with their action chunks (B, H, A)."""
    clean, noise, condition = probe(policy, batch)
    middle = clean.shape[1] // 2
    rows = []
    for angle in to_angle(torch.tensor(_LEVELS)):
        noisy = (angle.cos() * clean + angle.sin() * noise).requires_grad_()
        each = angle.expand(len(noisy))
        predicted = angle.cos() * noisy - angle.sin() * policy.denoiser(noisy, each, condition.at(each))
        slopes = [
            torch.autograd.grad(total, noisy, retain_graph=True)[0] for total in predicted[:, middle].sum(0)
        ]
        rows.append(torch.stack(slopes).pow(2).sum((0, 3)).sqrt().mean(0))
    influence = torch.stack(rows)
    distance = torch.arange(clean.shape[1]) - middle
    reach = ((influence * distance).pow(2).sum(1) / influence.pow(2).sum(1)).sqrt()
    return Locality(list(_LEVELS), (influence / influence.sum(1, keepdim=True)).tolist(), reach.tolist())
