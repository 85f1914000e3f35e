"""H3DP's multi-scale representation: a feature map as a sum of ever finer maps of codes."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


class MultiScaleQuantiser(nn.Module):
    """Each of L layers has its own codebook, and its own convolution for each scale."""

    def __init__(self, layers: int, channels: int, codes: int, scales: Sequence[int]) -> None:
        super().__init__()
        self.layers, self.scales = layers, scales
        self.codebook = nn.Parameter(0.3 * torch.randn(layers, codes, channels))
        width = layers * channels
        self.smooth = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1, groups=layers) for _ in scales)
        for weight in self.smooth.parameters():
            nn.init.zeros_(weight)

    def forward(self, maps: Tensor) -> Tensor:
        """Maps (B, L * C, side, side) -> their running sums (K, B, L * C, side, side), coarsest first.

        The sums are differentiable by the codes and the convolutions, and not by the maps.
        """
        sums = [torch.zeros_like(maps)]
        for scale, smooth in zip(self.scales, self.smooth, strict=True):
            residual = functional.adaptive_avg_pool2d((maps - sums[-1]).detach(), scale)
            coded = functional.interpolate(self._nearest(residual), maps.shape[2:], mode="bilinear")
            sums.append(sums[-1] + coded + smooth(coded))
        return torch.stack(sums[1:])

    def _nearest(self, maps: Tensor) -> Tensor:
        count, _, side, _ = maps.shape
        vectors = maps.unflatten(1, (self.layers, -1)).permute(1, 0, 3, 4, 2).flatten(1, 3)  # (L, N, C)
        with torch.no_grad():
            lengths = self.codebook.square().sum(2)[:, None]
            places = torch.baddbmm(lengths, vectors, self.codebook.mT, alpha=-2).min(2).indices
        codes = self.codebook.gather(1, places[..., None].expand_as(vectors))
        return codes.unflatten(1, (count, side, side)).permute(1, 0, 4, 2, 3).flatten(1, 2)


def consistency(maps: Tensor, sums: Tensor, commitment: float) -> Tensor:
    """The paper's loss, as a mean: it draws the sums to the maps, and by `commitment` the maps to the sums."""
    return (sums - maps.detach()).square().mean() + commitment * (maps - sums.detach()).square().mean()
