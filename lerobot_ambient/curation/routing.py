"""Which experts a sparse policy uses, along an episode."""

import math

import torch
from torch import Tensor

from ..policy.denoisers.sparse import SparseTransformer
from ..policy.modeling_ambient_diffusion import AmbientDiffusionPolicy
from .locality import probe


@torch.no_grad()
def measure_routing(policy: AmbientDiffusionPolicy, batch: dict[str, Tensor]) -> Tensor:
    """The share of tokens that each expert gets, (B, layers, experts), over the solver's levels.

    Args:
        batch: Observations of one task, with the chunks (B, H, A) that were demonstrated from them.
    """
    denoiser = policy.denoiser
    assert isinstance(denoiser, SparseTransformer)
    clean, noise, condition = probe(policy, batch)
    shares = []
    for angle in denoiser.angles:
        noisy, each = math.cos(angle) * clean + math.sin(angle) * noise, torch.full((len(clean),), angle)
        shares.append(denoiser.expert_shares(noisy, each, condition.at(each)))
    return torch.stack(shares).mean(0)
