"""The experiments of docs/results.md. Run it again to resume; `tables.py` then puts the figures in the docs.

Each is a few `lerobot-ambient` commands, which are printed, and stored with its results.
"""

import argparse
import json
import os
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from lerobot_ambient.tasks.catalogue import TASKS

RESULTS = Path(__file__).parents[1] / "docs/results"
OUT = "outputs/paper"


@dataclass
class Experiment:
    """The commands that make its data, each under the path that it writes; and `compare` in `folder`."""

    set_up: dict[str, str]
    folder: str
    flags: str

    @property
    def compare(self) -> str:
        return f"lerobot-ambient compare --output_dir={self.folder} {self.flags}"

    @property
    def commands(self) -> list[str]:
        return [command.strip() for command in (*self.set_up.values(), self.compare)]


def simulated(task: str, flags: str, simulate: str = "", mix: str = "", policy: str = "") -> Experiment:
    """`simulate`, `mix` and `policy` are each one flag, for `simulate`, `mix` and the training."""

    def named(*flags: str) -> str:
        return "-".join([f"{OUT}/{task}", *(flag.strip("-").replace("=", "-") for flag in flags if flag)])

    data, mixture = f"{named(simulate)}/data", f"{named(simulate, mix)}/mixture"
    set_up = {
        f"{data}/recipe.yaml": f"lerobot-ambient simulate --task={task} --output_dir={data} {simulate}",
        f"{mixture}/meta": f"lerobot-ambient mix --config_path={data}/recipe.yaml --root={mixture} {mix}",
    }
    source = f"--repo_id=simulated/{task} --root={mixture} --env.type={TASKS[task].env}"
    return Experiment(set_up, f"{named(simulate, mix, policy)}/comparison", f"{source} {flags} {policy}")


def human_pusht(denoiser: str, steps: int) -> Experiment:
    source = f"--repo_id=me/pusht --root={OUT}/human_pusht/mixture"
    return Experiment(
        {f"{OUT}/human_pusht/mixture/meta": f"lerobot-ambient mix {source} --target=[$PUSHT]"},
        f"{OUT}/human_pusht/{denoiser}",
        f"{source} --env.type=ambient_pusht_keypoints --methods=[target_only] --steps={steps} "
        + _DENOISERS[denoiser],
    )


def maze_with(denoiser: str) -> Experiment:
    flags = f"--steps=1500 --methods=[target_only,co_trained,ambient] --shares=[0.3] {_DENOISERS[denoiser]}"
    flags += " --policy.levels_per_item=1" * ("levels_per_item" not in flags)
    return replace(simulated("maze", flags), folder=f"{OUT}/maze/{denoiser}")


def tabletop(name: str, flags: str = "--methods=[target_only]", steps: int = 2000) -> Experiment:
    encoder = " ".join(f"--policy.encoder.{flag}" for flag in _ENCODERS[name].split())
    experiment = simulated("tabletop", f"--steps={steps} --batch_size=16 --num_workers=0 {encoder} {flags}")
    return replace(experiment, folder=f"{OUT}/tabletop/{name}" + f"-{steps}" * (steps != 2000))


_ENCODERS = {name: f"type={name}" for name in ("rgb", "rgbd", "dp3", "h3dp")} | {
    "dp3_no_keypoints": "type=dp3 keypoints=0",
    "h3dp_one_layer": "type=h3dp layers=1",
    "h3dp_one_scale": "type=h3dp scales=[7] stages=[]",
    "h3dp_no_stages": "type=h3dp stages=[]",
}
_DENOISERS = {
    name: f"--policy.denoiser.type={name}{flags}"
    for name, flags in {
        "unet": " --policy.levels_per_item=1 --policy.denoiser.down_dims=[32,64]"
        " --policy.denoiser.diffusion_step_embed_dim=32 --policy.optimizer_lr=0.003",
        "transformer": "",
        "sparse_experts": "",
    }.items()
}
_RATES = "--fine_tune_rates=[0.0001,0.001]"
_MAZE, _ARM, _SORTING = "--episodes=500", "--episodes=300", "--episodes=300"
_ONE, _AMBIENT, _BOTH = "--seeds=[0]", "--methods=[ambient]", "--methods=[co_trained,ambient]"
_ALONE = f"{_ONE} --methods=[target_only]"
_COOL = f"{_ONE} {_BOTH} --temperature=0.5"  # with the share that co-training's sweep chose
_PIXELS = f"{_ONE} --steps=2000 --batch_size=16 --num_workers=0 --shares=[0.9]"
_SO101 = f"--repo_id=me/so101 --root={OUT}/so101/mixture"
_OTHERS = "{repo_id: $SO101/so101_b, kind: rough}, {repo_id: $SO101/so101_c, kind: rough}"

EXPERIMENTS = {
    "maze": simulated("maze", f"{_MAZE} --shares=[null,0.1,0.3,0.6] --sigma_min=[0.1,0.2,0.4] {_RATES}"),
    "arm": simulated(
        "arm",
        f"{_ARM} --shares=[null,0.1,0.3,0.5] --sigma_min=[0.1,0.2,0.35] --ambient_shares=[0.1] {_RATES}",
    ),
    "pusht": simulated("pusht", f"--shares=[0.1,0.3,0.5,0.7] --sigma_min=[0.12,0.18,0.35] {_RATES}"),
    "sorting": simulated(
        "sorting", f"{_SORTING} --shares=[0.3,0.7,0.9] --sigma_max=[0.46,0.6,0.7,0.85] {_RATES}"
    ),
    "sorting_labelled": simulated("sorting", f"{_SORTING} {_BOTH}", policy="--policy.task_conditioning=true"),
    "maze_cool": simulated("maze", f"{_MAZE} {_COOL} --shares=[0.3]"),
    "arm_cool": simulated("arm", f"{_ARM} {_COOL} --shares=[0.1]"),
    "pusht_cool": simulated("pusht", f"{_COOL} --shares=[0.5]"),
    "sorting_cool": simulated("sorting", f"{_SORTING} {_COOL} --shares=[0.9]"),
    "arm_tenth": simulated("arm", f"{_ARM} {_ONE} {_BOTH}", simulate="--suboptimal=300"),
    "arm_whole": simulated("arm", f"{_ARM} {_ONE} {_BOTH}"),
    "arm_shares": simulated(
        "arm", f"{_ARM} {_ONE} --methods=[ambient_swept] --ambient_shares=[null,0.1,0.3,0.5]"
    ),
    "sorting_shares": simulated(
        "sorting", f"{_SORTING} {_ONE} --methods=[ambient_swept] --ambient_shares=[null,0.3,0.5]"
    ),
    "pusht_per_source": simulated("pusht", f"{_ONE} {_AMBIENT}", mix="--estimate_per=source"),
    "pusht_per_chunk": simulated("pusht", f"{_ONE} {_AMBIENT}", mix="--estimate_per=chunk"),
    "maze_ambient_loss": simulated("maze", f"{_MAZE} {_ONE} {_AMBIENT}", policy="--policy.loss=ambient"),
    "pusht_physics_only": simulated(
        "pusht_physics_only", f"{_ONE} --methods=[co_trained,ambient_swept] --sigma_min=[0.18]"
    ),
    "sorting_pixels": simulated("sorting_pixels", f"{_PIXELS} --methods=[target_only,co_trained,ambient]"),
    "sorting_shifted": simulated("sorting_shifted", f"{_PIXELS} {_BOTH}"),
    "human_pusht_unet": human_pusht("unet", 4000),
    "human_pusht_transformer": human_pusht("transformer", 8000),
    **{f"maze_{denoiser}": maze_with(denoiser) for denoiser in _DENOISERS},
    **{f"tabletop_{name}": tabletop(name) for name in list(_ENCODERS)[:5]},
    **{f"tabletop_{name}": tabletop(name, _ALONE) for name in list(_ENCODERS)[5:]},
    **{
        f"tabletop_{name}_recoloured": tabletop(name, "--methods=[target_only] --env.recoloured=true")
        for name in ("rgb", "dp3", "h3dp")
    },
    **{f"tabletop_{name}_mixed": tabletop(name, f"{_ONE} {_AMBIENT}") for name in ("dp3", "h3dp")},
    **{f"tabletop_{name}_longer": tabletop(name, f"{_ONE} {_AMBIENT}", 8000) for name in ("dp3", "h3dp")},
    "so101": Experiment(
        {
            f"{OUT}/so101/mixture/meta": f"lerobot-ambient mix {_SO101} --target=[$SO101/so101_a] "
            f'--suboptimal="[{_OTHERS}]"'
        },
        f"{OUT}/so101/comparison",
        f"{_SO101} --seeds=[0,1] --steps=2000",
    ),
}


def run(command: str) -> None:
    print(f"$ {command}", flush=True)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["sh", "-fuc", command], check=True, env=os.environ | {"PATH": path})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(EXPERIMENTS)}; by default all")
    parser.add_argument("--at_once", type=int, default=2)
    args = parser.parse_args()
    names = args.names or list(EXPERIMENTS)
    if unknown := set(names) - EXPERIMENTS.keys():
        parser.error(f"no experiment is named {', '.join(unknown)}")
    if "PUSHT" not in os.environ and any("$PUSHT" in "".join(EXPERIMENTS[name].commands) for name in names):
        parser.error(
            "Push-T from human demonstrations needs $PUSHT: lerobot/pusht_keypoints, or a copy of it"
        )
    if "so101" in names and "SO101" not in os.environ:
        parser.error("so101 needs $SO101, the folder that holds so101_a, so101_b and so101_c")
    for name in names:
        experiment = EXPERIMENTS[name]
        for made, command in experiment.set_up.items():
            if not Path(made).exists():
                run(command)
        run(f"{experiment.compare} --at_once={args.at_once}")
        results = json.loads(Path(experiment.folder, "results.json").read_text())
        RESULTS.mkdir(exist_ok=True)
        (RESULTS / f"{name}.json").write_text(
            json.dumps({"commands": experiment.commands} | results, indent=1) + "\n"
        )


if __name__ == "__main__":
    main()
