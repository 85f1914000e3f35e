"""Print success, score and roughness for each run folder given; each holds the `eval/` of `lerobot-eval`."""

import sys
from pathlib import Path

from lerobot_ambient.tasks.runs import Result, results_table

print(results_table({run.name: Result.read(run / "eval") for run in map(Path, sys.argv[1:])}))
