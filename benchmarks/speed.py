"""Time ambient_diffusion beside stock diffusion, tuned stock diffusion and ACT, and print the ratios."""

import argparse
import os
import tempfile
from importlib import import_module
from pathlib import Path

MEASURES = ("reaction", "loading", "training", "windows", "commands")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, help="a LeRobot dataset's folder, with a camera")
    parser.add_argument("others", type=Path, nargs="*", help="more datasets to load, such as state-only ones")
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=MEASURES)
    parser.add_argument("--device", default="cpu", help="or cuda")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HF_LEROBOT_HOME"] = f"{scratch}/home"  # before LeRobot is imported: caches start empty
        from bench import Bench
        from peers import lend_backbone

        lend_backbone(Path(scratch, "torch"))
        bench = Bench(
            args.video.resolve(), [path.resolve() for path in args.others], args.device, Path(scratch)
        )
        for name in args.only:
            module = import_module(name)
            print(f"\n{module.__doc__}", flush=True)
            module.measure(bench)


if __name__ == "__main__":
    main()
