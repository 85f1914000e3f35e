"""A picture of rollouts in the maze."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from ..runs import Result
from .world import SIZE, WALLS

_SHOWN = 24


def draw_rollouts(results: dict[str, Result], traces: dict[str, Path], file: Path) -> None:
    """One panel for each policy, all with the same first episodes. Failures are red."""
    figure = Figure(figsize=(4.2 * len(results), 4.7), layout="constrained")
    for axes, (name, result) in zip(figure.subplots(1, len(results)), results.items(), strict=True):
        for wall in WALLS:
            axes.add_patch(Rectangle(tuple(wall[:2]), *(wall[2:] - wall[:2]), color="0.25"))
        for seed, succeeded in list(result.succeeded.items())[:_SHOWN]:
            path, colour = np.load(traces[name] / f"{seed}.npy"), "tab:blue" if succeeded else "tab:red"
            axes.plot(*path.T, color=colour, linewidth=0.9, alpha=0.85)
            axes.plot(*path[-1], "o" if succeeded else "x", color=colour, markersize=4 if succeeded else 8)
        title = f"{name}\n{result.success:.1%} success, roughness {result.roughness:.1f}"
        axes.set(xlim=(0, SIZE), ylim=(0, SIZE), xticks=[], yticks=[], aspect="equal", title=title)
    figure.savefig(file, dpi=110, bbox_inches="tight")
