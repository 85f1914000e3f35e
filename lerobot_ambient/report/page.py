"""The facts as one HTML page that needs no other file, with thumbnails and traces."""

import io
from importlib.resources import files

import jinja2
import numpy as np
from lerobot.utils.constants import ACTION
from torchvision.transforms.v2.functional import to_pil_image

from ..mixture.cameras import Cameras
from ..mixture.stored import Mixture
from . import figures
from .facts import Facts

MAX_LISTED = 1000  # episodes; each costs a video seek, and the browser a few kilobytes
_TRACE_POINTS = 80


def render_page(mixture: Mixture, facts: Facts) -> str:
    tables, sources = mixture.tables(), facts["sources"]
    cameras = [
        Cameras(origin, table, record.alignment, facts["fps"])
        for origin, table, record in zip(mixture.origins(), tables, mixture.sources, strict=True)
    ]

    def picture(episode: Facts, key: str | None, size: tuple[int, int]) -> str | None:
        """The episode's middle frame."""
        own = cameras[episode["source"]]
        if key not in own.alignment.cameras:
            return None
        own.fetch(np.array([episode["source_episode"]]))
        frame = own.frames(
            key, episode["source_episode"], np.array([episode["first_frame"] + episode["frames"] // 2]), size
        )[0]
        if len(frame) == 1:
            frame = figures.depth_picture(frame[0])
        to_pil_image(frame).save(file := io.BytesIO(), "jpeg")
        return figures.data_address("jpeg", file.getvalue())

    spans = _spans(sources)
    low, high = np.array(list(spans[ACTION].values())).T

    def row(episode: Facts) -> Facts:
        first = mixture.episodes.at[episode["episode_index"], "row"]
        actions = tables[episode["source"]].columns[ACTION][first : first + episode["frames"]]
        own = cameras[episode["source"]].alignment.cameras
        return episode | {
            "thumbnail": picture(episode, next(iter(own), None), (54, 72)),
            "traces": _traces((actions - low) / (high - low)),
        }

    firsts = {episode["source"]: episode for episode in reversed(facts["episodes"])}
    charts = {
        "shares": figures.shares_chart(facts),
        "spectrum": figures.spectrum_chart(facts),
        "classifier": any(source["classifier"] for source in sources) and figures.classifier_chart(facts),
        "locality": facts["locality"] and figures.locality_chart(facts["locality"]),
        "experts": [(own["task"], figures.experts_chart(own)) for own in facts["experts"] or ()],
        "clouds": [
            [figures.cloud_chart(own, up) for up in (1, 2) if not own["problem"]] for own in facts["clouds"]
        ],
        "scores": facts["selection"] and figures.scores_chart(facts["selection"]),
    }
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    return environment.from_string((files(__package__) / "page.html").read_text("utf-8")).render(
        facts,
        charts=charts,
        colour=figures.colour,
        spans=spans,
        listed=[row(facts["episodes"][index]) for index in _listed(mixture)],
        views=[
            {key: picture(firsts[place], key, (120, 160)) for key in s["cameras"]}
            for place, s in enumerate(sources)
        ],
    )


def _listed(mixture: Mixture) -> list[int]:
    """Up to `MAX_LISTED` episodes: evenly through each source's sigmas, both ends included."""
    ordered = mixture.episodes.sort_values("sigma_min", ascending=False, kind="stable")
    groups = sorted((own.index for _, own in ordered.groupby("source")), key=len)
    chosen: list[int] = []
    for done, own in enumerate(groups):
        count = min(len(own), max(1, (MAX_LISTED - len(chosen)) // (len(groups) - done)))
        chosen += own[np.linspace(0, len(own) - 1, count).round().astype(int)].tolist()
    return ordered.index[ordered.index.isin(chosen)].tolist()


def _spans(sources: list[Facts]) -> dict[str, dict[str, tuple[float, float]]]:
    """Feature -> dimension -> the axis on which to draw it: the sources' usual values, with a margin."""
    spans: dict[str, dict[str, tuple[float, float]]] = {}
    for key, names in sources[0]["ranges"].items():
        for name in names:
            known = np.array([own for source in sources if (own := source["ranges"][key][name])])
            low, high = known[:, 1].min(), known[:, 2].max()
            margin = 0.1 * (high - low) or 1
            spans.setdefault(key, {})[name] = (low - margin, high + margin)
    return spans


def _traces(actions: np.ndarray) -> dict[int, str]:
    """Dimension -> an SVG polyline's points in a 240 by 54 box, for actions (frames, A) in about [0, 1]."""
    frames = np.unique(np.linspace(0, len(actions) - 1, _TRACE_POINTS).astype(int))
    across = frames * 240 // max(1, frames[-1])
    return {
        place: " ".join(f"{x},{y:.0f}" for x, y in zip(across, 54 * (1 - values.clip(0, 1)), strict=True))
        for place, values in enumerate(actions[frames].T[:10])
        if not np.isnan(values[0])
    }
