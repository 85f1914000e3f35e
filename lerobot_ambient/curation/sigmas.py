"""From the classifier's verdicts to `sigma_min`: the level at which a source stops looking different."""

from typing import Any

import numpy as np

from ..columns import frames_of, starts_of
from .chunks import Chunks, Motions, group_means
from .classifier import FOLDS, LEVELS, Classifier, Verdicts

GAP = 0.1  # the paper's rule, a mean probability above 0.45, for a classifier that is calibrated
HIGHEST = 0.99  # for data that looks different at every level
SMALL_TARGET_FLOOR = 0.3  # with fewer target episodes than folds, no difference can be ruled out
_OUTLIER = 5.0  # deviations among target episodes
_JUDGED = 64_000  # chunks, shared out among a source's episodes


class SigmaEstimator:
    """The paper compares a source's mean probability of being target data with a half. A classifier that
    has memorised the target passes that test only at high noise; so here the comparison is with *held-out*
    target episodes. Every estimate is (..., 3): `sigma_min`, then the two ends of its 90% interval.

    Attributes:
        target, source: (L,), the mean held-out probability at each of `LEVELS`.
        error: (L,), the standard error of their gap.
    """

    def __init__(self, target: Chunks, source: Chunks, seed: int) -> None:
        self.classifier = Classifier(target, source, seed)
        ours = self.classifier.judge(target)
        self.target, self.target_error = _mean_and_error(ours)
        self.source, source_error = _mean_and_error(self.classifier.judge(source))
        self.error = np.hypot(self.target_error, source_error)
        self.floor = SMALL_TARGET_FLOOR if target.total < FOLDS else 0.0
        usual = group_means(ours.signs, ours.group)
        self.usual = usual.mean(0)
        # At 0.65 deviations among chunks, two Gaussians are as far apart as `GAP` allows.
        self.allowed = np.maximum(_OUTLIER * usual.std(0), 0.65 * ours.signs.std(0, dtype=float)) + 1e-6

    def overall(self) -> np.ndarray:
        """(3,), for the whole source."""
        return self._interval(self.source, self.error)

    def curves(self) -> dict[str, Any]:
        """What a report draws, as JSON's types."""
        curves = {"sigma": LEVELS, "target": self.target, "source": self.source, "error": self.error}
        overall = zip(("sigma_min", "estimate_low", "estimate_high"), self.overall().tolist(), strict=True)
        return (
            {name: values.tolist() for name, values in curves.items()} | dict(overall) | {"allowed_gap": GAP}
        )

    def per_episode(self, source: Motions) -> np.ndarray:
        """(E, 3)."""
        counts = np.minimum(source.sizes, np.clip(_JUDGED // len(source.episodes), 16, 128))
        return np.concatenate([self._judge(chunks)[0] for chunks in source.blocks(counts)])

    def per_chunk(self, source: Motions) -> tuple[np.ndarray, np.ndarray]:
        """The episodes' (E, 3), and `sigma_min` (rows,) from the nearest of the chunks, a quarter apart."""
        counts = np.ceil(source.sizes / max(1, source.coding.chunk_size // 4)).astype(int)
        episodes, chunks = map(np.concatenate, zip(*map(self._judge, source.blocks(counts)), strict=True))
        frames, idle = (source.episodes[name].to_numpy() for name in ("frames", "idle"))
        place = np.repeat(np.arange(len(frames)), frames)
        nearest = (frames_of(frames) - idle[place]).clip(0) * counts[place] // source.sizes[place]
        return episodes, chunks[starts_of(counts)[place] + nearest]

    def _judge(self, chunks: Chunks) -> tuple[np.ndarray, np.ndarray]:
        """Whole, consecutive episodes' estimates (E, 3), and their chunks' `sigma_min` (N,)."""
        verdicts, episode = self.classifier.judge(chunks), chunks.episode - chunks.episode[0]
        mean = group_means(verdicts.probability, episode)
        scatter = group_means((verdicts.probability - mean[episode]) ** 2, episode)
        error = np.sqrt(self.target_error**2 + scatter / np.bincount(episode)[:, None])
        # A fault that only one episode has is unknown to the model that judges it, which held it out.
        excess = (group_means(verdicts.signs, episode) - self.usual) / self.allowed
        least = np.maximum(crossing(excess.max(-1), 1.0), self.floor)
        # A chunk has one noise draw at each level, so it borrows its neighbours'.
        padded = np.pad(verdicts.probability, ((0, 0), (1, 1)), "edge")
        smoothed = (padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]) / 3
        seen = self._interval(mean, error)
        missed = np.where(
            least > seen[:, 2], least, self.floor
        )  # then nothing says which chunks have the fault
        return (
            np.maximum(seen, least[:, None]),
            np.maximum(crossing(self.target + self.target_error - smoothed), missed[episode]),
        )

    def _interval(self, probability: np.ndarray, error: np.ndarray) -> np.ndarray:
        # The estimate leans by the target's standard error: the fewer its episodes, the more noise.
        leans = (self.target_error, -1.645 * error, 1.645 * error)
        return np.stack([crossing(self.target - probability + lean) for lean in leans], -1).clip(self.floor)


def crossing(gap: np.ndarray, threshold: float = GAP) -> np.ndarray:
    """The first sigma (...) at which gaps (..., L) fall to `threshold`; 0 if they start below it."""
    below = gap <= threshold
    after = below.argmax(-1)
    before = np.maximum(after - 1, 0)
    high, low = (np.take_along_axis(gap, place[..., None], -1)[..., 0] for place in (before, after))
    along = (high - threshold) / np.maximum(high - low, 1e-9)
    sigma = LEVELS[before] + (LEVELS[after] - LEVELS[before]) * along
    return np.where(below.any(-1), np.where(after > 0, sigma, 0), HIGHEST).round(3)


def _mean_and_error(verdicts: Verdicts) -> tuple[np.ndarray, np.ndarray]:
    """Chunks of one episode are alike, so it is episodes that are counted."""
    means = group_means(verdicts.probability, verdicts.group)
    return verdicts.probability.mean(0, dtype=float), means.std(0) / max(len(means) - 1, 1) ** 0.5
