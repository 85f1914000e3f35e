"""The paper's classifier of noisy chunks, target or not. Each is judged by a model that never saw it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .chunks import Chunks, shared_dimensions
from .signature import Signature

LEVELS = np.array([0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.14, 0.2, 0.28, 0.38, 0.5, 0.62, 0.75, 0.87, 0.95])
FOLDS = 5
_POOL = 16_384  # noisy training samples of each class
_STEPS = 400
_WIDTH = 48


@dataclass
class Verdicts:
    """For N chunks at each of L `LEVELS`.

    Attributes:
        probability: (N, L), that the chunk is target data, the two classes being equally likely.
        signs: (N, L, S), the features that grow with a fault.
        group: (N,), the episodes, or stretches of too few episodes, that were held out whole.
    """

    probability: np.ndarray
    signs: np.ndarray
    group: np.ndarray


class Classifier:
    """One small network for each fold of the episodes, trained on the other folds."""

    def __init__(self, target: Chunks, source: Chunks, seed: int) -> None:
        self.seed, self.generator = seed, torch.Generator().manual_seed(seed)
        self.shared = shared_dimensions(target, source)
        self.signature = Signature(target.coded[..., self.shared].nan_to_num())
        samples, folds = [], []
        for chunks in (target, source):
            picks = torch.randint(len(chunks), (_POOL,), generator=self.generator)
            place = torch.rand(_POOL, generator=self.generator).numpy() * (len(LEVELS) + 1) - 1
            sigma = torch.from_numpy(np.interp(place, range(len(LEVELS)), LEVELS)).float()
            spectra = self._spectra(chunks.coded[picks])
            samples.append(self.signature(spectra, sigma, self._noise(spectra)))
            folds.append(self._groups(chunks)[1][picks])
        features = torch.stack(samples)
        self.centre, self.spread = features.mean((0, 1)), features.std((0, 1)) + 1e-6
        self.weights = _fit((features - self.centre) / self.spread, torch.stack(folds), self.generator)

    def judge(self, chunks: Chunks) -> Verdicts:
        """Any chunks of the target, or of the source."""
        group, fold = self._groups(chunks)
        probability = torch.empty(len(chunks), len(LEVELS))
        signs = torch.empty(len(chunks), len(LEVELS), self.signature.signs)
        for model in range(FOLDS):
            layers, own = [weight[model] for weight in self.weights], fold == model
            spectra = self._spectra(chunks.coded[own])
            noise = self._noise(spectra)
            for place, level in enumerate(torch.from_numpy(LEVELS).float().split(1)):
                # Drawing noise would be the slowest part; to a chunk, another chunk's is as new.
                seen = self.signature(spectra, level, noise.roll(place, 2))
                probability[own, place] = _logits(layers, (seen - self.centre) / self.spread).sigmoid()
                signs[own, place] = seen[:, : signs.shape[2]]
        return Verdicts(probability.numpy(), signs.numpy(), group)

    def _spectra(self, coded: Tensor) -> Tensor:
        """(N, H, A) -> (H, A, N)."""
        return torch.tensordot(self.signature.basis, coded.permute(1, 2, 0)[:, self.shared].nan_to_num(), 1)

    def _noise(self, like: Tensor) -> Tensor:
        return (
            torch.randn(like.permute(2, 0, 1).shape, generator=self.generator).permute(1, 2, 0).contiguous()
        )

    def _groups(self, chunks: Chunks) -> tuple[np.ndarray, Tensor]:
        """Each chunk's group (N,) and fold (N,), which are the same in any sample of the same episodes."""
        cuts = 1 if chunks.total >= FOLDS else FOLDS
        group = chunks.episode * cuts + (chunks.progress * cuts).astype(int)
        order = np.random.default_rng(self.seed).permutation(chunks.total * cuts)
        return group, torch.from_numpy(order[group] % FOLDS)


def _logits(weights: list[Tensor], features: Tensor) -> Tensor:
    """A small MLP; with a leading dimension on its weights, one for each fold at once."""
    for layer, weight in enumerate(weights):
        features = functional.silu(features) if layer else features
        features = features @ weight[..., 1:, :] + weight[..., :1, :]
    return features[..., 0]


@torch.enable_grad()
def _fit(features: Tensor, fold: Tensor, generator: torch.Generator) -> list[Tensor]:
    """Train model k on all but fold k of `features` (2, N, F), which are the target's, then the source's."""
    weights = [
        (0.5 * torch.randn(FOLDS, a + 1, b, generator=generator) / a**0.5).requires_grad_()
        for a, b in pairwise((features.shape[2], _WIDTH, _WIDTH, 1))
    ]
    optimizer = torch.optim.AdamW(weights, weight_decay=0.3, fused=True)
    sign = torch.tensor([[1.0], [-1.0]])
    for step in range(_STEPS):
        optimizer.param_groups[0]["lr"] = 0.02 * (1 - step / _STEPS)
        picks = torch.randint(features.shape[1], (128,), generator=generator)
        logits = _logits(weights, features[:, picks].flatten(0, 1)).view(FOLDS, 2, -1)
        used = fold[:, picks] != torch.arange(FOLDS)[:, None, None]
        optimizer.zero_grad()
        (functional.softplus(-sign * logits) * used / used.sum(2, keepdim=True).clamp(min=1)).sum().backward()
        optimizer.step()
    return [weight.detach() for weight in weights]
