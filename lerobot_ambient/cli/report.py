"""`lerobot-ambient report`."""

import json
from dataclasses import dataclass
from pathlib import Path

import draccus

from ..errors import AmbientError
from ..mixture.stored import Mixture
from ..report.facts import gather_facts
from ..report.page import render_page


@dataclass
class ReportConfig:
    """Show what a mixture trains at which noise level, and why, on one self-contained HTML page."""

    repo_id: str  # The mixture's name.
    root: str | None = None  # Its folder, if it is not where LeRobot looks for repo_id.
    policy_path: str | None = (
        None  # A checkpoint, to show how far its denoiser looks, its experts and its crop.
    )
    output_path: Path | None = None  # By default report.html in the mixture's folder.
    json: bool = False  # The same facts as JSON instead; printed, unless there is an output_path.


def run(args: list[str]) -> None:
    args = ["--json=true" if flag == "--json" else flag for flag in args]
    config = draccus.parse(ReportConfig, args=args, prog="lerobot-ambient report")
    suffix = ".json" if config.json else ".html"
    if config.output_path and config.output_path.suffix != suffix:
        raise AmbientError(f"output_path must end in {suffix}; got {config.output_path}.")
    mixture = Mixture.open(config.repo_id, config.root)
    facts = gather_facts(mixture, config.policy_path)
    text = json.dumps(facts, allow_nan=False) if config.json else render_page(mixture, facts)
    if config.json and not config.output_path:
        print(text)
        return
    path = (config.output_path or mixture.root / "report.html").expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    print(f"Report: {path}")
