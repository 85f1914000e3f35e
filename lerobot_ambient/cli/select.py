"""`lerobot-ambient select`."""

import draccus

from ..api import select
from ..curation.selection.settings import SelectConfig


def run(args: list[str]) -> None:
    mixture = select(draccus.parse(SelectConfig, args=args, prog="lerobot-ambient select"))
    if selection := mixture.selection():
        formats = {"share": "{:.1%}".format, "score": "{:+.2f}".format}
        print(selection.shares().to_string(index=False, formatters=formats), end="\n\n")
    print(mixture)
