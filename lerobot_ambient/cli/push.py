"""`lerobot-ambient push`."""

from dataclasses import dataclass

import draccus

from ..mixture.hub import push


@dataclass
class PushConfig:
    """Upload a mixture to the Hub, with a card that lists its sources."""

    repo_id: str  # The mixture's name, here and on the Hub.
    root: str | None = None  # Its folder, if it is not where LeRobot looks for repo_id.
    private: bool | None = None  # Whether new repositories are private; by default the account's setting.
    push_sources: bool = False  # Also upload the local sources that are not on the Hub yet.


def run(args: list[str]) -> None:
    mixture = push(**vars(draccus.parse(PushConfig, args=args, prog="lerobot-ambient push")))
    print(f"Pushed {mixture.repo_id}, pinned to:")
    for source in mixture.sources:
        print(f"  {source.repo_id} at {source.commit}")
