"""H3DP's multi-scale representation: a feature map as a sum of ever finer maps of codes."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

_DECAY = 0.9  # of a code's running mean and use, in each step
_REPLACED = 8  # of a layer's least used codes, in each step


class MultiScaleQuantiser(nn.Module):
    """Each of L layers has its own codebook, and its own convolution for each scale.

    A code is the running mean of the vectors that chose it, where the consistency loss would lead it.
    """

    codebook: Tensor
    use: Tensor

    def __init__(self, layers: int, channels: int, codes: int, scales: Sequence[int]) -> None:
        super().__init__()
        self.layers, self.scales = layers, scales
        self.register_buffer("codebook", 0.1 * torch.randn(layers, codes, channels))
        self.register_buffer("use", torch.zeros(layers, codes))
        width = layers * channels
        self.smooth = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1, groups=layers) for _ in scales)
        for weight in self.smooth.parameters():
            nn.init.zeros_(weight)

    def forward(self, maps: Tensor) -> Tensor:
        """Maps (B, L * C, side, side) -> their running sums (K, B, L * C, side, side), coarsest first.

        The sums are differentiable by the convolutions, and not by the maps.
        """
        sums, met = [torch.zeros_like(maps)], []
        for scale, smooth in zip(self.scales, self.smooth, strict=True):
            residual = functional.adaptive_avg_pool2d((maps - sums[-1]).detach(), scale)
            vectors = residual.unflatten(1, (self.layers, -1)).permute(
                1, 0, 3, 4, 2
            )  # (L, B, scale, scale, C)
            met.append((flat := vectors.flatten(1, 3), self._nearest(flat)))
            coded = _rows(self.codebook, met[-1][1]).view_as(vectors).permute(1, 0, 4, 2, 3).flatten(1, 2)
            coded = functional.interpolate(coded, maps.shape[2:], mode="bilinear")
            sums.append(sums[-1] + coded + smooth(coded))
        if self.training and sums[-1].requires_grad:  # not once a fine-tuning has frozen it
            self._learn(*(torch.cat(part, 1) for part in zip(*met, strict=True)))
        return torch.stack(sums[1:])

    def _nearest(self, vectors: Tensor) -> Tensor:
        """(L, N, C) -> places in the codebook (L, N)."""
        lengths = self.codebook.square().sum(2)[:, None]
        return torch.baddbmm(lengths, vectors, self.codebook.mT, alpha=-2).min(2).indices

    def _learn(self, vectors: Tensor, places: Tensor) -> None:
        errors = vectors - _rows(self.codebook, places)
        self.use.mul_(_DECAY).scatter_add_(1, places, torch.ones_like(errors[..., 0]))
        steps = errors / self.use.gather(1, places)[..., None]
        self.codebook.scatter_add_(1, places[..., None].expand_as(steps), steps)
        # Nearly every cell shows background. Without this, hardly a code would be left for the objects.
        count = min(_REPLACED, places.shape[1], self.use.shape[1] // 2)
        idle, worst = self.use.topk(count, largest=False).indices, errors.square().sum(2).topk(count).indices
        self.codebook.scatter_(1, idle[..., None].expand(-1, -1, vectors.shape[2]), _rows(vectors, worst))
        self.use.scatter_(1, idle, 1)


def _rows(vectors: Tensor, places: Tensor) -> Tensor:
    return vectors.gather(1, places[..., None].expand(-1, -1, vectors.shape[2]))


def consistency(maps: Tensor, sums: Tensor, commitment: float) -> Tensor:
    """The paper's loss, as a mean. It draws the sums to the maps, and by `commitment` the reverse."""
    return (sums - maps.detach()).square().mean() + commitment * (maps - sums.detach()).square().mean()
