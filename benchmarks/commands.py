"""Whole commands, start-up included, on the video dataset beside one copy of it, and beside ten."""

from statistics import median

from bench import Bench, writable_copy
from peers import OURS, Run, run, train

from lerobot_ambient import Recipe, Source

_TIMED = (
    "import time; {}; start = time.perf_counter(); {}; print(f' seconds:{{time.perf_counter() - start}}')"
)
_TRAINER = "import lerobot.scripts.lerobot_train as trainer"


def show(name: str, done: Run, seconds: float | None = None) -> None:
    print(f"  {name:<44}{seconds or done.seconds:7.2f} s{done.memory:6.1f} GB", flush=True)


def timed(name: str, set_up: str, work: str) -> None:
    """`work` alone, in three new interpreters."""
    runs = [run("python", "-c", _TIMED.format(set_up, work)) for _ in range(3)]
    show(name, runs[0], median(done.logged("seconds")[0] for done in runs))


def _compare(bench: Bench) -> None:
    """Nine short trainings and evaluations, and one of them with LeRobot's commands."""
    folder, env = bench.scratch / "sorting", {"env.type": "ambient_sorting"}
    run("lerobot-ambient", "simulate", flags={"task": "sorting", "output_dir": folder})
    run("lerobot-ambient", "mix", flags={"config_path": folder / "recipe.yaml", "root": folder / "mix"})
    size = {"steps": 200, "batch_size": 128, "num_workers": 0}
    flags = {"repo_id": "local/mix", "root": folder / "mix", "output_dir": folder / "all", "episodes": 50}
    flags |= env | size | {"methods": "[target_only,co_trained,ambient]"}
    for name in ("compare, 9 policies", "compare, when all is done"):
        show(name, run("lerobot-ambient", "compare", flags=flags))
    trained = train(OURS | size, folder / "mix", folder / "one")
    flags = env | {
        "policy.path": folder / "one/checkpoints/last/pretrained_model",
        "output_dir": folder / "eval",
    }
    flags |= {"eval.n_episodes": 50, "eval.batch_size": 50, "eval.use_async_envs": "false"}
    show(
        "lerobot-train and -eval, 1 policy",
        trained,
        trained.seconds + run("lerobot-eval", flags=flags).seconds,
    )


def measure(bench: Bench) -> None:
    for count in (1, 10):
        folder = bench.scratch / f"copies-{count}"
        for place in range(count):
            writable_copy(bench.video, folder / str(place))
        copies = [Source(str(folder / str(place)), kind="rough") for place in range(count)]
        Recipe("local/mix", str(folder / "mix"), [Source(str(bench.video))], copies).save(
            folder / "recipe.yaml"
        )
        show(f"mix, {count}", run("lerobot-ambient", "mix", f"--config_path={folder / 'recipe.yaml'}"))
        for name in ("annotate", "report"):
            done = run("lerobot-ambient", name, flags={"repo_id": "local/mix", "root": folder / "mix"})
            show(f"{name}, {count}", done)

    _compare(bench)

    timed("importing lerobot-train", "pass", _TRAINER)
    timed("registering the plugin in it", _TRAINER, "import lerobot_policy_ambient")
    train(OURS | {"steps": 1, "num_workers": 0}, bench.two_cameras, bench.scratch / "saved")
    checkpoint = str(bench.scratch / "saved/checkpoints/last/pretrained_model")
    timed(
        "loading a checkpoint with two cameras",
        "import lerobot.scripts.lerobot_eval, lerobot_ambient",
        f"lerobot_ambient.AmbientDiffusionPolicy.from_pretrained({checkpoint!r})",
    )
