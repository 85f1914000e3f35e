"""Observation to actions at batch 1, with two cameras: from the robot's arrays, through the processors."""

from collections.abc import Callable
from functools import partial
from statistics import median

import timm
import torch
from bench import Bench, metadata
from lerobot.datasets import LeRobotDataset
from lerobot.policies import PreTrainedPolicy, make_pre_post_processors, prepare_observation_for_inference

from lerobot_ambient.policy.precision import fast_layers

ROUNDS = 15
PATIENCE = 20  # seconds, after which a policy is not timed again


def planning_tick(bench: Bench, policy: PreTrainedPolicy) -> Callable[[], float]:
    """Times the tick of a synchronous rollout in which the policy plans, then plays that chunk out."""
    data = LeRobotDataset("local/data", bench.two_cameras, return_uint8=True)
    item = data[0]
    seen = {key: item[key].movedim(0, -1).contiguous().numpy() for key in policy.config.input_features}
    before, after = make_pre_post_processors(policy.config, dataset_stats=data.meta.stats)

    def tick() -> None:
        batch = prepare_observation_for_inference(dict(seen), torch.device(bench.device))
        after(policy.select_action(before(batch))).cpu()

    return lambda: [bench.seconds(tick) for _ in range(policy.config.n_action_steps)][0]  # noqa: RUF015


def measure(bench: Bench) -> None:
    policies = {name: bench.policy(name, metadata(bench.two_cameras)).eval() for name in bench.policies}
    timers = {name: planning_tick(bench, policy) for name, policy in policies.items()}
    encoder = policies["ours"].conditioner.cameras
    reduced = {key: torch.rand(1, 3, *size, device=bench.device) for key, size in encoder.sizes.items()}
    resnet = timm.create_model("resnet18", num_classes=0).eval().to(bench.device)

    def encode() -> None:
        with fast_layers(torch.device(bench.device), policies["ours"].config.bfloat16):
            encoder(reduced)

    timers["our encoder alone"] = partial(bench.seconds, encode)
    timers["a ResNet-18 alone"] = partial(bench.seconds, partial(resnet, torch.cat([*reduced.values()])))

    times: dict[str, list[float]] = {name: [] for name in timers}
    with torch.inference_mode():
        for _ in range(ROUNDS):
            for name, timer in timers.items():
                if sum(times[name]) < PATIENCE:
                    times[name].append(timer())
    for name, own in times.items():
        print(f"  {name:<20}{1000 * median(own):10.1f} ms{median(own) / median(times['ours']):10.2f}x ours")
