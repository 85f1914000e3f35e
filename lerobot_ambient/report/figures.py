"""The report's charts, as `data:` addresses. None holds a user's text: sources are told by colour."""

import base64
import io

import matplotlib
import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator, NullLocator
from torch import Tensor

from .facts import Facts

_SIGMA = "noise level, sigma"


def colour(place: int) -> str:
    """Of the source at `place`."""
    return to_hex(matplotlib.colormaps["tab20"]((2 * place + place // 10) % 20))


def data_address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _axes(x: str, y: str) -> Axes:
    axes = Figure((4.2, 3.1), layout="constrained").subplots()
    axes.set(xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _finished(axes: Axes) -> str:
    file, figure = io.BytesIO(), axes.get_figure(root=True)
    assert figure is not None
    with matplotlib.rc_context({"svg.hashsalt": ""}):  # the same page from the same mixture
        figure.savefig(file, format="svg", metadata=dict.fromkeys(("Date", "Creator")))
    return data_address("svg+xml", file.getvalue())


def shares_chart(facts: Facts) -> str:
    axes, sources = _axes(_SIGMA, "share of the chunks trained"), facts["sources"]
    shares = [source["share_by_level"] for source in sources]
    axes.stackplot(facts["levels"], shares, colors=list(map(colour, range(len(sources)))), step="mid")
    axes.set(xlim=(0, 1), ylim=(0, 1))
    return _finished(axes)


def spectrum_chart(facts: Facts) -> str:
    axes = _axes("frequency, Hz", "power of the coded actions")
    for place, source in enumerate(facts["sources"]):
        if spectrum := source["spectrum"]:
            hertz = np.array(spectrum["hertz"])
            axes.loglog(hertz, spectrum["power"], color=colour(place))
            axes.loglog(hertz, spectrum["gain"] * hertz ** -spectrum["exponent"], ":", color=colour(place))
            if source["kind"] != "target" and (sigma := spectrum["covering_sigma"]):
                axes.axhline(sigma**2 / (1 - sigma**2), color=colour(place), linestyle="--", linewidth=1)
    axes.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_locator=NullLocator()
    )
    return _finished(axes)


def classifier_chart(facts: Facts) -> str:
    axes = _axes(_SIGMA, "probability of being target data")
    for place, source in enumerate(facts["sources"]):
        if curves := source["classifier"]:
            own, error = np.array(curves["source"]), 1.645 * np.array(curves["error"])
            axes.semilogx(curves["sigma"], curves["target"], ":", color=colour(place))
            axes.semilogx(curves["sigma"], own, color=colour(place))
            axes.fill_between(
                curves["sigma"], own - error, own + error, color=colour(place), alpha=0.2, linewidth=0
            )
            if curves["sigma_min"]:
                axes.axvline(curves["sigma_min"], color=colour(place), linestyle="--", linewidth=1)
    ticks = [0.01, 0.03, 0.1, 0.3, 1]
    axes.set(ylim=(0, 1), xlim=(0.01, 1), xticks=ticks, xticklabels=list(map(str, ticks)))
    return _finished(axes)


def locality_chart(locality: Facts) -> str:
    axes, influence = _axes("steps from the predicted action", _SIGMA), np.array(locality["influence"])
    levels, size = influence.shape
    extent = (-(size // 2) - 0.5, size - size // 2 - 0.5, -0.5, levels - 0.5)
    axes.imshow(
        influence / influence.max(1, keepdims=True), "Blues", aspect="auto", origin="lower", extent=extent
    )
    for side in (-1, 1):
        axes.plot(side * np.array(locality["reach"]), range(levels), color="tab:orange")
    axes.set_yticks(range(levels), map(str, locality["sigma"]))
    return _finished(axes)


def experts_chart(routing: Facts) -> str:
    axes, shares, frames = _axes("frame", "experts, by layer"), np.array(routing["shares"]), routing["frames"]
    _, layers, _ = shares.shape
    extent = (frames[0] - 0.5, frames[-1] + 0.5, 0.5, layers + 0.5)
    rows = shares.reshape(len(frames), -1).T
    axes.imshow(
        rows, "Blues", vmin=0, vmax=1, aspect="auto", origin="lower", extent=extent, interpolation="none"
    )
    axes.hlines(np.arange(1.5, layers), *extent[:2], color="black", linewidth=1)
    axes.set_yticks(range(1, layers + 1))
    return _finished(axes)


def depth_picture(depth: Tensor) -> Tensor:
    """Millimetres (height, width) -> uint8 (3, height, width): bright when near, and black in holes."""
    values = np.ma.masked_equal(depth.float().numpy(), 0)
    colours = matplotlib.colormaps["viridis_r"](LogNorm()(values) if values.count() else values, bytes=True)
    return torch.from_numpy(colours[..., :3]).movedim(-1, 0)


def cloud_chart(cloud: Facts, up: int) -> str:
    """Along x, and the axis `up`."""
    axes, (low, high) = _axes("x, m", f"{'xyz'[up]}, m"), np.reshape(cloud["view"]["box"], (2, 3))[:, [0, up]]
    for part, shade in (("cropped", "0.8"), ("kept", "tab:blue")):
        points = np.reshape(cloud[part], (-1, 3))
        axes.scatter(points[:, 0], points[:, up], 3, shade, linewidths=0, rasterized=True)
    axes.add_patch(Rectangle(tuple(low), *(high - low), fill=False, color="tab:orange"))
    across, upward = np.stack([low, high], 1) + np.outer(high - low, [-0.3, 0.3])
    axes.set(xlim=across, ylim=upward, aspect="equal")
    return _finished(axes)


def scores_chart(selection: Facts) -> str:
    axes, clusters = _axes("score", "clusters"), selection["clusters"]
    parts = [[own["score"] for own in clusters if own["selected"] == chosen] for chosen in (False, True)]
    axes.hist(parts, 40, stacked=True, color=["0.8", "tab:blue"])
    return _finished(axes)
