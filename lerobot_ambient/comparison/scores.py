"""Scores by episode, and their means with confidence intervals."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lerobot.utils.eval_stats import wilson_interval

RATES = ("success", "motion", "logic")
_STUDENT = (12.706, 4.303, 3.182, 2.776, 2.571)  # 97.5% quantiles, from one degree of freedom


def read_evaluation(output_dir: Path) -> pd.DataFrame:
    """A row for each episode of one `lerobot-eval`. The score is an episode's best reward."""
    tasks = json.loads((output_dir / "eval_info.json").read_text())["per_task"]
    table = pd.DataFrame(
        {"episode": f"{place}/{own['seed']}", "success": float(own["success"]), "score": own["max_reward"]}
        | own.get("metrics", {})
        for place, task in enumerate(tasks)
        for own in task["metrics"]["per_episode"]
    )
    if "motion" in table:  # the paper's logic score: of the blocks left in a bin, those in the right one
        table["logic"] = table["success"].where(table["motion"] > 0)
    return table


def student_interval(values: np.ndarray) -> tuple[float, float]:
    """95%, for the mean of two or more independent values."""
    freedom = len(values) - 1
    quantile = _STUDENT[freedom - 1] if freedom <= len(_STUDENT) else 1.96 + 2.37 / freedom + 3.3 / freedom**2
    reach = quantile * values.std(ddof=1) / len(values) ** 0.5
    return values.mean() - reach, values.mean() + reach


def estimate(scores: pd.DataFrame, metric: str) -> dict[str, Any] | None:
    """A metric's mean over rows of `seed` and `episode`, with a 95% interval; None if no row has it.

    Episodes and trainings both vary, so the interval spans the one across episodes and the one across seeds.
    """
    if (scores := scores.dropna(subset=metric)).empty:
        return None
    episodes, seeds = (scores.groupby(by)[metric].mean().to_numpy() for by in ("episode", "seed"))
    ends = [*student_interval(seeds)] if len(seeds) > 1 else []
    if metric in RATES:
        ends = np.clip([*ends, *wilson_interval(round(episodes.sum()), len(episodes))], 0, 1).tolist()
    elif len(episodes) > 1:
        ends += student_interval(episodes)
    mean = episodes.mean()
    low, high = min([mean, *ends]), max([mean, *ends])
    return {"mean": _short(mean), "low": _short(low), "high": _short(high), "seeds": [*map(_short, seeds)]}


def summarise(scores: pd.DataFrame) -> dict[str, Any]:
    """`estimate` for every metric."""
    return {metric: estimate(scores, metric) for metric in scores.columns.drop(["seed", "episode"])}


def rank(scores: pd.DataFrame) -> tuple[float, ...]:
    """Least for the best: the most successes or the least error, and among equals the smoothest."""
    signs = {"success": -1, "error": 1, "roughness": 1, "score": -1}
    return tuple(sign * scores[metric].mean() for metric, sign in signs.items() if metric in scores)


def _short(value: float) -> float:
    return float(f"{value:.5g}")
