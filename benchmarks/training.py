"""`lerobot-train` with two cameras at its batch of 8, loading included, after the first steps."""

from statistics import mean

from bench import Bench
from peers import train

BATCH = 8
STEPS = {"stock": 4, "ACT": 6, "tuned stock": 16, "ours": 100}  # on a CPU; each takes a minute or less
SKIPPED = 2


def measure(bench: Bench) -> None:
    plain, mixture = bench.two_cameras, bench.mixture(bench.two_cameras)
    runs = {name: (name, plain) for name in STEPS}
    # The same seed draws the same items, so the second run on the mixture finds its frames in the cache.
    runs |= {"ours, mixture, empty cache": ("ours", mixture), "ours, mixture": ("ours", mixture)}
    on_cpu, rates = bench.device == "cpu", {}
    for place, (label, (name, root)) in enumerate(runs.items()):
        flags = bench.policies[name] | {
            "steps": STEPS[name] if on_cpu else 300,
            "num_workers": 0 if on_cpu else 4,  # on a CPU they would only take the trainer's cores
            "batch_size": BATCH,
            "log_freq": 1,
            "save_checkpoint": "false",
        }
        run = train(flags, root, bench.scratch / f"run-{place}")
        rates[label] = BATCH / mean(run.logged("step_s")[SKIPPED:])
        ratio = rates[label] / rates["stock"]
        print(
            f"  {label:<28}{rates[label]:8.2f} samples/s{ratio:8.1f}x stock{run.memory:6.1f} GB", flush=True
        )
