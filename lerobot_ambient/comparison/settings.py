"""What a comparison is asked to do."""

from dataclasses import dataclass, field
from pathlib import Path

from ..errors import refuse, too_small

METHODS = {
    "target_only": "target only",
    "co_trained": "co-trained",
    "fine_tuned": "co-trained, fine-tuned",
    "ambient": "ambient",
    "ambient_swept": "ambient, swept",
}
FIRST_SEED, FIRST_TUNING_SEED = 1000, 100_000  # of the environment's episodes

Flags = dict[str, object]


@dataclass
class Settings:
    """Train target-only, co-trained and ambient policies on a mixture at equal budget, and compare them.

    Any --policy.* flag goes to lerobot-train, and any --env.* or --eval.* flag to lerobot-eval. Without
    --env.type, policies are scored on held-out target episodes. Run the command again to resume it.

    Attributes:
        repo_id: The mixture's name.
        root: Its folder, if it is not where LeRobot looks for repo_id.
        output_dir: By default under outputs/compare.
        steps: Of each training.
        batch_size: Likewise.
        seeds: Of the trainings. Sweeps use the first.
        methods: Of target_only, co_trained, fine_tuned, ambient and ambient_swept. By default all that apply.
        shares: Target shares to sweep for co-training; null weighs every frame alike.
        ambient_shares: Likewise for ambient_swept.
        sigma_min: Values to sweep for the rough sources, for ambient_swept.
        sigma_max: Likewise for the other_task and failed sources.
        fine_tune_steps: On the target, on top of co-training's steps. By default a tenth of those.
        fine_tune_rates: Learning rates to sweep for it.
        episodes: In the environment, for each seed.
        held_out: Without an environment, the share of target episodes that no policy trains on.
        temperature: With which every policy acts; by default its own.
        at_once: Commands that run side by side.
        num_workers: Of each training's loader. By default none, or LeRobot's number with cameras.
    """

    repo_id: str
    root: str | None = None
    output_dir: Path | None = None
    steps: int = 3000
    batch_size: int = 128
    seeds: list[int] = field(default_factory=lambda: [0, 1, 2])
    methods: list[str] = field(default_factory=list)
    shares: list[float | None] = field(default_factory=list)
    ambient_shares: list[float | None] = field(default_factory=list)
    sigma_min: list[float] = field(default_factory=list)
    sigma_max: list[float] = field(default_factory=list)
    fine_tune_steps: int | None = None
    fine_tune_rates: list[float] = field(default_factory=lambda: [1e-4, 1e-3])
    episodes: int = 200
    held_out: float = 0.3
    temperature: float | None = None
    at_once: int = 2
    num_workers: int | None = None

    @property
    def folder(self) -> Path:
        return (self.output_dir or Path("outputs/compare") / self.repo_id).expanduser().absolute()

    @property
    def chosen_methods(self) -> list[str]:
        swept = self.sigma_min or self.sigma_max or self.ambient_shares
        return [m for m in METHODS if m in (self.methods or METHODS) and (swept or m != "ambient_swept")]

    def validate(self) -> None:
        least = {"num_workers": 0} | dict.fromkeys(
            ("steps", "batch_size", "fine_tune_steps", "episodes", "at_once"), 1
        )
        problems = too_small(self, "", **least)
        for name in ("shares", "ambient_shares", "fine_tune_rates"):
            if not all(value is None or 0 < value < 1 for value in getattr(self, name)):
                problems.append(f"{name} must be between 0 and 1; got {getattr(self, name)}.")
        problems += [
            f"{name} must be in [0, 1]; got {values}."
            for name, values in (
                ("sigma_min", self.sigma_min),
                ("sigma_max", self.sigma_max),
                ("temperature", [self.temperature or 0]),
            )
            if not all(0 <= value <= 1 for value in values)
        ]
        if not self.fine_tune_rates:
            problems.append("fine_tune_rates needs a rate.")
        if not 0 < self.held_out < 1:
            problems.append(f"held_out must be between 0 and 1; got {self.held_out}.")
        if unknown := sorted(set(self.methods) - METHODS.keys()):
            problems.append(f"methods are {', '.join(METHODS)}; got {', '.join(unknown)}.")
        elif set(self.methods) - set(self.chosen_methods):
            problems.append("ambient_swept needs values to sweep: sigma_min, sigma_max or ambient_shares.")
        room = (FIRST_TUNING_SEED - FIRST_SEED) // max(self.episodes, 1)
        if (
            not self.seeds
            or len(set(self.seeds)) < len(self.seeds)
            or not set(self.seeds) <= set(range(room))
        ):
            problems.append(
                f"seeds must differ, and be from 0 to {room - 1} so that each has {self.episodes} episodes "
                f"of its own; got {self.seeds}."
            )
        refuse(problems)
