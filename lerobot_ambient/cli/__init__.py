"""`lerobot-ambient`: one file for each command, which parses, calls and prints."""

import sys
from importlib import import_module

from draccus.utils import DraccusException
from huggingface_hub.errors import HfHubHTTPError

from ..errors import AmbientError, our_cause

COMMANDS = {
    "mix": "Mix target and suboptimal datasets into one that lerobot-train reads.",
    "propose": "Rank one dataset's episodes, and write a recipe with the best as target.",
    "annotate": "Estimate a mixture's sigmas again, or export or import their sheet.",
    "select": "Score a mixture's borrowed data by its effect on the target, and keep the best.",
    "report": "Show what a mixture trains at which noise level, and why, on one HTML page.",
    "compare": "Train target-only, co-trained and ambient policies on a mixture, and score them.",
    "push": "Upload a mixture to the Hub.",
    "check": "Try a checkpoint against a robot without moving it, and print the rollout command.",
    "simulate": "Write the demonstrations of a simulated task, to mix and compare.",
    "demo": "Train and compare three policies in a maze, with no download and no GPU.",
}


def main(argv: list[str] | None = None) -> int:
    command, *args = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if command not in COMMANDS:
        asked = command in ("-h", "--help")
        listing = "\n".join(f"  {name:<10}{text}" for name, text in COMMANDS.items())
        print(
            f"usage: lerobot-ambient <command> [--help]\n\n{listing}",
            file=sys.stdout if asked else sys.stderr,
        )
        return 0 if asked else 2
    try:
        import_module(f".{command}", __name__).run(args)
    except (AmbientError, DraccusException, HfHubHTTPError, OSError) as error:
        print(f"lerobot-ambient {command}: {our_cause(error)}", file=sys.stderr)
        return 1
    return 0
