"""What one round of either estimator trains and is judged on."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Generator, Tensor

from .examples import Examples
from .proxy import Batch, noised, probed

BANDS = 4  # of noise levels, which count alike in a score
_JUDGED = 4096  # noisy chunks of held-out target data, about
_TARGET_SHARE = 0.125  # of a batch


def subset_size(clusters: int) -> int:
    """How many clusters a small policy trains on: a tenth, unless that is very few."""
    return max(round(clusters / 10), min(8, clusters // 2), 1)


@dataclass
class Round:
    """Attributes:
    target: The half of the target's episodes that trains.
    held_out: The other half, with fixed noise. Its loss is what the pool is to lower.
    """

    pool: Examples
    target: Examples
    held_out: Batch
    seed: int

    @classmethod
    def make(cls, target: Examples, pool: Examples, seed: int, number: int) -> "Round":
        """Two rounds in a row swap their halves, so that every target episode has its say."""
        order = np.random.default_rng([seed, number // 2]).permutation(target.clusters)
        trains = torch.from_numpy(order % 2 == number % 2)[target.cluster]
        own = int(np.random.default_rng([seed, number, 0]).integers(2**40))
        generator, judged = Generator().manual_seed(own), target.take(~trains)
        judged = judged.take(torch.randperm(len(judged.cluster), generator=generator)[: _JUDGED // 4])
        held_out = probed(judged, min(32, _JUDGED // len(judged.cluster)), generator)
        return cls(pool, target.take(trains), held_out, own)

    def batch(self, members: Tensor, size: int, step: int) -> Batch:
        """The same again for the same step. `members` (..., K) are the pool's rows that may be drawn."""
        generator, lead = Generator().manual_seed(self.seed + 1 + step), members.shape[:-1]
        own = round(_TARGET_SHARE * size)
        # Policies that train together draw alike, so that only their data sets them apart.
        rows = members[..., torch.randint(members.shape[-1], (size - own,), generator=generator)]
        ours = torch.randint(len(self.target.cluster), (own,), generator=generator).expand(*lead, -1)
        pairs = zip(self.target.take(ours), self.pool.take(rows), strict=True)
        return noised(Examples(*(torch.cat(pair, len(lead)) for pair in pairs)), generator)
