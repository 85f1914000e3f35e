"""The published tables are those of the stored results, which are those of today's commands."""

import json
import runpy
from pathlib import Path

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


def test_the_tables_match_the_stored_results():
    tables = runpy.run_path(str(BENCHMARKS / "tables.py"))
    pages = [path.read_text() for path in tables["PAGES"]]
    assert [*map(tables["filled"], pages)] == pages
    assert all(f"<!-- table: {name} -->" in "".join(pages) for name in tables["TABLES"])


def test_each_stored_result_comes_from_its_experiments_commands():
    paper = runpy.run_path(str(BENCHMARKS / "paper.py"))
    stored = {path.stem: json.loads(path.read_text())["commands"] for path in paper["RESULTS"].glob("*.json")}
    assert stored == {name: experiment.commands for name, experiment in paper["EXPERIMENTS"].items()}
