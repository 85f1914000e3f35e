"""Pictures of rollouts in the maze."""

from pathlib import Path

import numpy as np
from matplotlib.animation import PillowWriter
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from .maze import SIZE, WALLS

Rollouts = list[tuple[np.ndarray, bool]]  # each path (ticks, 2), and whether it succeeded

_FRAMES, _PAUSE, _TICKS_A_FRAME = 28, 10, 3


def draw_rollouts(panels: dict[str, Rollouts], still: Path, animation: Path) -> None:
    """A panel under each title. Failures are red."""
    figure = Figure(figsize=(4.2 * len(panels), 4.7))
    figure.subplots_adjust(0.005, 0.01, 0.995, 0.88, wspace=0.02)
    drawn = []
    for axes, (title, rollouts) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        for low, high in WALLS:
            axes.add_patch(Rectangle(tuple(low), *(high - low), color="0.25"))
        for path, succeeded in rollouts:
            colour, end, size = ("tab:blue", "o", 4) if succeeded else ("tab:red", "x", 8)
            style = {"linewidth": 0.9, "marker": end, "markersize": size, "markevery": [-1]}
            drawn.append((axes.plot(*path.T, color=colour, **style)[0], path))
        axes.set(xlim=(0, SIZE), ylim=(0, SIZE), xticks=[], yticks=[], aspect="equal", title=title)
    figure.savefig(still, dpi=110)
    writer = PillowWriter(fps=8)
    with writer.saving(figure, animation, dpi=70):
        for frame in [*range(_FRAMES), *[10**6] * _PAUSE]:
            for line, path in drawn:
                line.set_data(*path[: 1 + frame * _TICKS_A_FRAME].T)
            writer.grab_frame()
