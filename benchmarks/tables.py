"""Write the tables of the README and the docs from the JSON that the experiments store."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from lerobot_ambient.comparison.output import cell, describe, number
from lerobot_ambient.comparison.settings import METHODS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "docs/results.md", ROOT / "docs/performance.md"]
TASKS = {"maze": "Maze", "arm": "Arm", "pusht": "Push-T", "sorting": "Sorting"}
DENOISERS = {"unet": "U-Net", "transformer": "Transformer", "sparse_experts": "Sparse experts"}
ENCODERS = {
    "rgb": "RGB",
    "rgbd": "Depth as a fourth channel",
    "dp3": "DP3",
    "dp3_no_keypoints": "DP3, with the paper's encoder alone",
    "h3dp": "H3DP",
}
HIERARCHIES = {
    "h3dp": "H3DP",
    "h3dp_one_layer": "One layer",
    "h3dp_one_scale": "One scale, and so no stages",
    "h3dp_no_stages": "No stages",
}
BORROWING = {
    "target_only": "Target only",
    "all": "All data",
    "random": "A random tenth",
    "retrieval": "Action retrieval",
    "datamil": "DataMIL",
    "datamil_half": "DataMIL, with 10 target episodes",
    "regression": "DataMIL, by regression",
    "ambient": "Ambient",
    "ambient_other_task": "Ambient, with the pool as `other_task`",
    "datamil_ambient": "DataMIL with ambient",
}
_HEADS = [label.capitalize() for label in METHODS.values()]


def stored(name: str) -> dict[str, Any]:
    return json.loads((ROOT / f"docs/results/{name}.json").read_text())


def methods(name: str) -> dict[str, Any]:
    return stored(name)["methods"]


def markdown(heads: list[str], rows: Iterable[list[str]], words: int = 1) -> str:
    """The first `words` columns are text, and the rest are figures."""
    rule = "|" + "---|" * words + "--:|" * (len(heads) - words)
    first, *rest = (f"| {' | '.join(row)} |" for row in (heads, *rows))
    return "\n".join([first, rule, *rest])


def by_task(show: Callable[[dict[str, Any]], str], names: Iterable[str] = TASKS) -> str:
    return markdown(["", *_HEADS], ([TASKS[name], *map(show, methods(name).values())] for name in names))


def brief(row: dict[str, Any], seed: int | None = None) -> str:
    """Success and roughness: their means, or those of one training seed."""
    values = {key: row["metrics"][key] for key in ("success", "roughness")}
    return ", ".join(
        number(key, own["mean"] if seed is None else own["seeds"][seed]) for key, own in values.items()
    )


def full(rows: dict[str, dict[str, Any]], *metrics: str) -> str:
    return markdown(
        ["", *(metric.replace("_", " ").capitalize() for metric in metrics)],
        (
            [label, *(cell(metric, row["metrics"][metric]) for metric in metrics)]
            for label, row in rows.items()
        ),
    )


def labelled(name: str, suffix: str = "") -> dict[str, dict[str, Any]]:
    return {row["label"].capitalize() + suffix: row for row in methods(name).values()}


def swept(row: dict[str, Any]) -> Iterator[list[str]]:
    """A line for each value of the settings that were not swept first. The choice is bold."""
    key = next(key for key in ("sigma_min", "sigma_max", "share") if key in row["setting"])
    lines: dict[str, list[str]] = {}
    for own in row["sweep"]:
        fixed = describe({name: v for name, v in own["setting"].items() if name not in (key, "steps")})
        text = f"{own['setting'][key]}: {brief(own)}"
        lines.setdefault(fixed, []).append(f"**{text}**" if own["setting"] == row["setting"] else text)
    for fixed, cells in lines.items():
        label = row["label"].split(", swept")[0].removeprefix("co-trained, ")
        yield [f"{label} `{key}`" + f" ({fixed})" * bool(fixed), *cells, *[""] * (4 - len(cells))]


def sweeps() -> str:
    rows = [
        [title, *line]
        for task, title in TASKS.items()
        for name in (task, *[f"{task}_shares"] * (task in ("arm", "sorting")))
        for row in methods(name).values()
        if row["sweep"]
        for line in swept(row)
    ]
    return markdown(["", "Swept", "Value: success, roughness", "", "", ""], rows, words=6)


def first_seed(heads: list[str], rows: dict[str, list[tuple[str, str]]]) -> str:
    """Each cell is an experiment and a method."""
    return markdown(
        ["Success, roughness", *heads],
        ([label, *(brief(methods(name)[method], 0) for name, method in row)] for label, row in rows.items()),
    )


def both(name: str) -> list[tuple[str, str]]:
    return [(name, "co_trained"), (name, "ambient")]


def chores(heads: list[str], show: Callable[[dict[str, Any]], list[str]], **labels: str) -> str:
    runs = stored("denoisers/chores")
    return markdown(["", *heads], ([label, *show(runs[name])] for name, label in labels.items()))


def success(run: dict[str, Any], chore: str) -> str:
    return cell("success", run["success"][chore])


def on_tabletop(names: dict[str, str], *columns: str, seed: int | None = None) -> list[list[str]]:
    """A row for each encoder, and a cell for each suffix of its experiments; over all seeds, or of one."""

    def show(name: str) -> str:
        if not (ROOT / f"docs/results/{name}.json").exists():
            return ""
        [found] = (row["metrics"]["success"] for row in methods(name).values())
        return cell("success", found) if seed is None else number("success", found["seeds"][seed])

    return [[label, *(show(f"tabletop_{name}{own}") for own in columns)] for name, label in names.items()]


def encoder_speed() -> str:
    def timed(own: dict[str, float], kind: str) -> str:
        cloud = own.get(f"{kind}_cloud")
        return f"{own[kind]:.1f}" + (f" ({cloud / own[kind]:.0%} for the cloud)" if cloud else "")

    rows = (
        [f"`{name}`", timed(own, "chunk"), timed(own, "step")]
        for name, own in stored("speed/encoders").items()
    )
    return markdown(["", "ms a chunk", "ms a training step"], rows)


def pool() -> str:
    runs = stored("selection/pool")
    rows = (
        [
            label,
            cell("success", runs[name]["success"]),
            ", ".join(f"{own:.2f}" for own in runs[name].get("auc", ())),
            ", ".join(map(str, runs[name].get("kept", {}).values())),
        ]
        for name, label in BORROWING.items()
    )
    return markdown(["", "Success", "AUC, by seed", "Kept: useful, wrong bin, mirrored, jittery"], rows)


def costs() -> str:
    seconds = stored("speed/selection")
    labels = {
        "training": "`lerobot-train`",
        "datamil": "`select`",
        "regression": "`select --estimator=regression`",
    }
    rows = (
        [label, str(seconds[name]), f"{seconds[name] / seconds['training']:.1f}"]
        for name, label in labels.items()
    )
    return markdown(["", "Seconds", "Trainings"], rows)


def trained(run: dict[str, Any]) -> str:
    return f"{run['trained'] / run['parameters']:.1%}"


def reflexes() -> str:
    times = stored("speed/denoisers")
    rows = [
        [label, f"{times[name]:.1f}", "", ""]
        for name, label in ({"mlp": "MLP"} | DENOISERS).items()
        if name in times
    ]
    for name, label in (
        ("sparse", "Sparse experts"),
        ("large_sparse", "At the size of the Transformer's preset"),
    ):
        few, many = times[f"{name}_8"], times[f"{name}_32"]
        rows.append([label, f"{few:.1f}", f"{many:.1f}", f"{many / few:.2f}"])
    return markdown(["", "ms a chunk", "With 32 experts, not 8", "Ratio"], rows)


TABLES: dict[str, Callable[[], str]] = {
    "headline": lambda: by_task(lambda row: number("success", row["metrics"]["success"]["mean"])),
    "success": lambda: by_task(lambda row: cell("success", row["metrics"]["success"])),
    "roughness": lambda: by_task(lambda row: cell("roughness", row["metrics"]["roughness"]), list(TASKS)[:3]),
    "sorting": lambda: full(
        labelled("sorting") | labelled("sorting_labelled", ", told the task"), "success", "motion", "logic"
    ),
    "sweeps": sweeps,
    "temperature": lambda: first_seed(
        ["Co-trained at 1", "Ambient at 1", "Co-trained at 0.5", "Ambient at 0.5"],
        {title: both(name) + both(f"{name}_cool") for name, title in TASKS.items()},
    ),
    "scaling": lambda: first_seed(
        ["Co-trained", "Ambient"], {"300 RRT paths": both("arm_tenth"), "3,000": both("arm_whole")}
    ),
    "choices": lambda: first_seed(
        ["Ambient"],
        {
            "Push-T, a sigma per episode (the default)": [("pusht", "ambient")],
            "Per source": [("pusht_per_source", "ambient")],
            "Per chunk": [("pusht_per_chunk", "ambient")],
            "Maze, the ordinary loss (the default)": [("maze", "ambient")],
            "The ambient loss": [("maze_ambient_loss", "ambient")],
        },
    ),
    "physics": lambda: full(labelled("pusht_physics_only"), "success", "score", "roughness"),
    "pixels": lambda: full(
        labelled("sorting_pixels") | labelled("sorting_shifted", ", camera shifted"),
        "success",
        "motion",
        "logic",
    ),
    "human_pusht": lambda: full(
        {DENOISERS[name]: methods(f"human_pusht_{name}")["target_only"] for name in ("unet", "transformer")},
        "score",
        "success",
        "roughness",
    ),
    "maze_denoisers": lambda: markdown(
        ["Success, roughness", "Target only", "Co-trained", "Ambient"],
        ([label, *map(brief, methods(f"maze_{name}").values())] for name, label in DENOISERS.items()),
    ),
    "chores": lambda: chores(
        ["Success", "Active weights", "All weights", "Information, by seed"],
        lambda run: [
            success(run, "four"),
            f"{run['active']:,}",
            f"{run['parameters']:,}",
            ", ".join(f"{own:.2f}" for own in run.get("information", ())),
        ],
        dense="Dense, told the task",
        sparse="Sparse experts",
        no_information="Without the information loss",
    ),
    "added": lambda: chores(
        ["The four", "The new task", "Weights trained", "Old actions identical"],
        lambda run: [
            success(run, "four"),
            success(run, "drawer"),
            trained(run),
            "yes" if run["identical"] else "no",
        ],
        added="New experts and a router",
        fully_tuned="Full fine-tuning",
    ),
    "transfer": lambda: chores(
        ["Success", "Steps", "Weights trained"],
        lambda run: [success(run, "lamp_then_sort"), f"{run['steps']:,}", trained(run)],
        router_only="A router alone",
        from_scratch="From scratch",
        from_scratch_long="From scratch, for longer",
        mlp_from_scratch="The default MLP, from scratch",
    ),
    "reflexes": reflexes,
    "depth": lambda: markdown(
        ["Success", "As trained", "Recoloured"], on_tabletop(ENCODERS, "", "_recoloured")
    ),
    "hierarchies": lambda: markdown(["", "Success"], on_tabletop(HIERARCHIES, "", seed=0)),
    "depth_mixed": lambda: markdown(
        ["Success", "Target only", "With 100 episodes that lack depth", "With those, for 8,000 steps"],
        on_tabletop({"dp3": "DP3", "h3dp": "H3DP"}, "", "_mixed", "_longer", seed=0),
    ),
    "encoder_speed": encoder_speed,
    "pool": pool,
    "costs": costs,
    "so101": lambda: full(labelled("so101"), "error", "error_ratio", "roughness"),
}


def filled(page: str) -> str:
    """With each marked table written afresh."""
    return re.sub(
        r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}\n{TABLES[found[2]]()}\n\n{found[3]}",
        page,
        flags=re.DOTALL,
    )


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(filled(path.read_text()))
