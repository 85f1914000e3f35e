"""The order of a comparison: each method sweeps on tuning episodes, and its choice is scored on others."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from ..errors import AmbientError, refuse
from ..mixture.stored import Mixture
from ..policy.batches import smallest_batch
from .runs import SETTINGS_NAME, Runs
from .scores import rank, summarise
from .settings import METHODS, Flags, Settings
from .variants import Variant, candidates

RESULTS_VERSION = 1
_LOCK_NAME = ".lock"


@dataclass
class Outcome:
    """A method's chosen variant, its scores for every seed, and each candidate's if it had several."""

    variant: Variant
    scores: pd.DataFrame
    sweep: dict[Variant, pd.DataFrame]


class Study:
    def __init__(self, settings: Settings, policy: Flags, env: Flags) -> None:
        settings.validate()
        self.settings, self.mixture = settings, Mixture.open(settings.repo_id, settings.root)
        refuse(self._problems())
        self.runs = Runs(settings, self.mixture, policy, env)
        self.candidates = candidates(settings, self.runs.as_mixed.share)
        self.outcomes: dict[str, Outcome] = {}

    def _problems(self) -> list[str]:
        settings, kinds = self.settings, {source.kind for source in self.mixture.sources} - {"target"}
        problems = []
        if not kinds and settings.chosen_methods != ["target_only"]:
            problems.append(f"{settings.repo_id} has only target data, so there is nothing to compare.")
        if settings.sigma_min and "rough" not in kinds:
            problems.append("sigma_min is swept for rough sources, and the mixture has none. Try sigma_max.")
        if settings.sigma_max and not kinds - {"rough"}:
            problems.append("sigma_max is swept for other_task and failed sources, and the mixture has none.")
        shares = [share for share in settings.ambient_shares if share]
        shares += [self.mixture.profile.scarcest_share] * ("ambient" in settings.chosen_methods)
        if (needed := smallest_batch(share := min(shares, default=1))) > settings.batch_size:
            problems.append(f"At a target share of {share:.2g}, ambient needs --batch_size={needed} or more.")
        folder = settings.folder
        if not (folder / SETTINGS_NAME).exists() and any(p.name != _LOCK_NAME for p in folder.glob("*")):
            problems.append(
                f"{folder} is not a comparison, so it is left alone. Choose another --output_dir."
            )
        return problems

    def run(self, report: Callable[[str], None]) -> dict[str, Any]:
        """Do what is not done yet, and return the results as JSON's types. `report` is told of progress."""
        folder, start = self.settings.folder, time.monotonic()
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(folder / _LOCK_NAME).acquire(blocking=False)
        except Timeout as error:
            raise AmbientError(f"Another comparison is running in {folder}.") from error
        with lock, ThreadPoolExecutor(1) as pool:
            self.runs.claim_folder()
            future = pool.submit(self._outcomes)
            try:
                while wait([future], timeout=15).not_done:
                    report(f"{time.monotonic() - start:5.0f} s  {self.runs.jobs.progress()}")
            finally:
                self.runs.jobs.stop()
        self.outcomes = future.result()
        return self._results()

    def _each[Item, Result](self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """All at once; `Jobs` rations the processors. One failure stops the rest, and is what is raised."""

        def guarded(item: Item) -> Result:
            try:
                return work(item)
            except Exception:
                self.runs.jobs.stop()
                raise

        with ThreadPoolExecutor(64) as pool:
            futures = [pool.submit(guarded, item) for item in items]
        for future in sorted(futures, key=lambda own: isinstance(own.exception(), CancelledError)):
            future.result()
        return [future.result() for future in futures]

    def _choose(self, method: str) -> tuple[Variant, dict[Variant, pd.DataFrame]]:
        variants, first = self.candidates[method], self.settings.seeds[0]
        if len(variants) == 1:
            return variants[0], {}
        scores = self._each(lambda variant: self.runs.scores(variant, first, True), variants)
        sweep = dict(zip(variants, scores, strict=True))
        return min(sweep, key=lambda variant: rank(sweep[variant])), sweep

    def _outcomes(self) -> dict[str, Outcome]:
        self.runs.rehearse()
        methods = self.settings.chosen_methods
        return dict(zip(methods, self._each(self._outcome, methods), strict=True))

    def _outcome(self, method: str) -> Outcome:
        variant, sweep = self._choose(method)
        scores = self._each(lambda seed: self.runs.scores(variant, seed, False), self.settings.seeds)
        return Outcome(variant, pd.concat(scores), sweep)

    def _results(self) -> dict[str, Any]:
        settings, runs, alone = self.settings, self.runs, self.outcomes.get("target_only")
        rows = {}
        for method, outcome in self.outcomes.items():
            scores = outcome.scores
            if alone and not runs.env:
                # Episodes differ far more than policies do, so each is compared with itself.
                usual = alone.scores.groupby("episode")["error"].mean()
                scores = scores.assign(error_ratio=scores["error"] / scores["episode"].map(usual.clip(1e-9)))
            rows[method] = {
                "label": METHODS[method],
                "setting": outcome.variant.setting,
                "checkpoints": f"runs/{outcome.variant.name}",
                "metrics": summarise(scores),
                "sweep": [
                    {"setting": variant.setting, "metrics": summarise(own)}
                    for variant, own in outcome.sweep.items()
                ],
            }
        return {
            "format_version": RESULTS_VERSION,
            "repo_id": settings.repo_id,
            "sources": self.mixture.summary().to_dict("records"),
            "steps": settings.steps,
            "batch_size": settings.batch_size,
            "seeds": settings.seeds,
            "env": runs.env.get("env.type"),
            "episodes": settings.episodes if runs.env else len(runs.test_episodes),
            "temperature": settings.temperature,
            "methods": rows,
        }
