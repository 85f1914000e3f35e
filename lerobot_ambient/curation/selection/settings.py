"""What a selection is asked to do."""

from dataclasses import dataclass

from ...errors import refuse, too_small

MAX_CLUSTERS = {"metagradient": 200_000, "regression": 10_000}


@dataclass
class SelectConfig:
    """Score a mixture's suboptimal data by its effect on the target, and write a mixture of the best.

    Run it again to resume, or to keep another share without scoring again.

    Attributes:
        repo_id: The mixture to choose from, which is only read.
        new_repo_id: The mixture to write.
        root: The first one's folder, if it is not where LeRobot looks for repo_id.
        new_root: Likewise for the new one.
        keep: The share of the clusters to keep.
        segment: Frames in a cluster. By default a cluster is an episode.
        estimator: metagradient, or regression.
        rounds: Each holds out another half of the target, and trains one small policy, or 256 for regression.
        steps: Of each small policy. By default 200 to 700, by the pool's size; 200 for regression.
        backbone: The timm model, pretrained from the Hub, that sees the cameras; null to ignore them.
        seed: Of the scores.
    """

    repo_id: str
    new_repo_id: str
    root: str | None = None
    new_root: str | None = None
    keep: float = 0.1
    segment: int | None = None
    estimator: str = "metagradient"
    rounds: int = 12
    steps: int | None = None
    backbone: str | None = "resnet18.a1_in1k"
    seed: int = 0

    def validate(self) -> None:
        problems = too_small(self, segment=1, rounds=1, steps=10, seed=0)
        if not 0 < self.keep <= 1:
            problems.append(f"keep is a share, above 0 and at most 1; got {self.keep}.")
        if self.estimator not in MAX_CLUSTERS:
            problems.append(f"estimator must be {' or '.join(MAX_CLUSTERS)}; got {self.estimator!r}.")
        refuse(problems)
