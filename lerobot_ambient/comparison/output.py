"""A comparison's results as a table, JSON and a figure."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from .scores import RATES

Results = dict[str, Any]

_SHOWN = ("success", "motion", "logic", "score", "error", "error_ratio", "roughness")
_WITH_INTERVAL = ("success", "error_ratio")


def number(metric: str, value: float) -> str:
    if metric in RATES:
        return f"{value:.1%}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}".rstrip(".")


def cell(metric: str, estimate: dict[str, Any] | None) -> str:
    if estimate is None:
        return "none"
    mean, low, high = (number(metric, estimate[end]) for end in ("mean", "low", "high"))
    return f"{mean} ({low.rstrip('%')} to {high.rstrip('%')})" if metric in _WITH_INTERVAL else mean


def describe(setting: dict[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in setting.items())


def shown_metrics(results: Results) -> list[str]:
    rows = [row["metrics"] for row in results["methods"].values()]
    # Where the reward is 1 for success and 0 otherwise, the score says nothing more.
    graded = any("score" in row and row["score"]["mean"] != row["success"]["mean"] for row in rows)
    return [metric for metric in _SHOWN if metric in rows[0] and (graded or metric != "score")]


def table(results: Results) -> str:
    rows = {
        row["label"]: {metric: cell(metric, row["metrics"][metric]) for metric in shown_metrics(results)}
        | {"setting": describe(row["setting"])}
        for row in results["methods"].values()
    }
    seeds = f"{len(results['seeds'])} training seed{'s' * (len(results['seeds']) > 1)}"
    note = f"{seeds}, {results['episodes']} episodes each. In brackets, 95% intervals."
    if not results["env"]:
        own = next(iter(results["methods"].values()))["metrics"]["demonstrated_roughness"]
        note += f"\nThe held-out demonstrations' own roughness is {cell('roughness', own)}."
    return f"{pd.DataFrame(rows).T.to_string()}\n\n{note}"


def save(results: Results, folder: Path) -> None:
    """`results.json`, and `results.png` with a bar for each mean and a dot for each seed."""
    (folder / "results.json").write_text(json.dumps(results, indent=1, allow_nan=False) + "\n")
    rows, shown = list(results["methods"].values()), shown_metrics(results)
    main = next(metric for metric in ("success", "error_ratio", "error") if metric in shown)
    metrics = [metric for metric in (main, "roughness") if metric in shown]
    figure = Figure((2 + 3.5 * len(metrics), 1 + 0.45 * len(rows)), layout="constrained")
    for axes, metric in zip(
        figure.subplots(1, len(metrics), sharey=True, squeeze=False)[0], metrics, strict=True
    ):
        for place, row in enumerate(rows):
            if own := row["metrics"][metric]:
                axes.barh(-place, own["mean"], color="tab:blue" if "ambient" in row["label"] else "0.7")
                axes.hlines(-place, own["low"], own["high"], color="black", linewidth=1)
                axes.plot(own["seeds"], [-place] * len(own["seeds"]), "k.")
        axes.set_yticks(range(0, -len(rows), -1), [row["label"] for row in rows])
        axes.set(xlabel=metric.replace("_", " "), xlim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
        if metric in RATES:
            axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.savefig(folder / "results.png", dpi=110)
