"""Print success, score and roughness for each run folder given; each holds the `eval/` of `lerobot-eval`."""

import sys
from pathlib import Path

import pandas as pd

from lerobot_ambient.comparison.scores import read_evaluation

means = {run.name: read_evaluation(run / "eval").mean(numeric_only=True) for run in map(Path, sys.argv[1:])}
print(pd.DataFrame(means).T.round(3))
