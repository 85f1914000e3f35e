"""A training step in which half the items have a window, against the same step with none."""

from functools import partial
from statistics import median

import torch
from bench import Bench
from lerobot.policies import PreTrainedPolicy, make_pre_post_processors
from loading import loader

from lerobot_ambient.noise import IS_TARGET, WINDOW

ROUNDS = 40


def step(policy: PreTrainedPolicy, optimizer: torch.optim.Optimizer, batch: dict) -> None:
    policy(batch)[0].backward()
    optimizer.step()
    optimizer.zero_grad()


def measure(bench: Bench) -> None:
    for root in (bench.video, *bench.others):
        batches = loader(bench, bench.mixture(root))
        meta = batches.dataset.meta
        policy, size = bench.policy("ours", meta).train(), 8 if meta.camera_keys else batches.batch_size
        batch = {key: values[:size] for key, values in next(iter(batches)).items()}
        batch |= {key: batch[key] / 255 for key in meta.camera_keys}
        batch = make_pre_post_processors(policy.config)[0](batch)
        is_target = torch.arange(size, device=bench.device) % 2 == 0
        windows = ~is_target[:, None] * torch.tensor([0.3, 0], device=bench.device)
        ambient = batch | {WINDOW: windows, IS_TARGET: is_target}
        plain = {key: values for key, values in batch.items() if key not in (WINDOW, IS_TARGET)}
        timed = partial(step, policy, policy.config.get_optimizer_preset().build(policy.get_optim_params()))
        pairs = [[bench.seconds(partial(timed, own)) for own in (plain, ambient)] for _ in range(ROUNDS)]
        without, with_windows = (1000 * median(times) for times in zip(*pairs, strict=True))
        ratio = with_windows / without
        print(f"  {root.name:<24}plain {without:6.1f} ms, ambient {with_windows:6.1f} ms{ratio:8.3f}x")
