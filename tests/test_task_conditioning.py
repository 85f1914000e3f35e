"""Telling the policy which task is asked for."""

import numpy as np
import pytest
import torch
from lerobot.configs import PreTrainedConfig
from lerobot.policies import make_policy
from support import LAST, SMALL, STATE, command, dataset, fit, mixed, new_policy, opened, train_flags

from lerobot_ambient import AmbientDiffusionConfig, AmbientDiffusionPolicy, AmbientError


def ramps(name, slope):
    """From the same states, each task heads its own way."""
    states = [np.linspace(-5, 5, 20)[:, None] * np.ones(6)] * 4
    return dataset(
        name, [slope * np.arange(20)[:, None] + 20 * slope + 0 * own for own in states], states, task=name
    )


def chunks(policy, *tasks):
    batch = {STATE: torch.zeros(len(tasks), 6), "task": list(tasks)}
    return policy.predict_action_chunk(batch, torch.zeros(len(tasks), 16, 6))


def test_each_task_gets_its_own_motion_and_an_unknown_one_is_refused():
    mixed([ramps("up", 1), ramps("down", -1)])
    data = opened(chunk=16)
    policy = fit(new_policy(data, task_conditioning=True, **SMALL), data, 400)
    up, down = chunks(policy, "up", "down").mean((1, 2))
    assert up > 25 and down < -25
    with pytest.raises(AmbientError, match=r"not know the task 'sideways'\. It knows 'up', 'down'"):
        chunks(policy, "sideways")


@pytest.mark.parametrize("conditioned", [False, True])
def test_fine_tuning_adds_tasks_and_starts_as_its_parent(conditioned):
    data = opened(ramps("up", 1), chunk=16)
    parent = fit(new_policy(data, task_conditioning=conditioned, **SMALL), data, 20)
    parent.save_pretrained("parent")
    config = AmbientDiffusionConfig(device="cpu", pretrained_path="parent", task_conditioning=not conditioned)
    child = make_policy(config, ds_meta=opened(ramps("down", -1)).meta).eval()
    assert child.config.tasks == ["up"] * conditioned + ["down"]
    assert torch.equal(chunks(child, child.config.tasks[0]), chunks(parent, "up"))


def test_a_checkpoint_cannot_be_run_otherwise_than_it_was_trained():
    data = opened(ramps("up", 1))
    new_policy(data, **SMALL).save_pretrained("plain")
    config = PreTrainedConfig.from_pretrained("plain", cli_overrides=["--task_conditioning=true"])
    with pytest.raises(AmbientError, match="without task_conditioning"):
        AmbientDiffusionPolicy.from_pretrained("plain", config=config)
    with pytest.raises(AmbientError, match="cannot do without"):
        AmbientDiffusionConfig(tasks=["up"])


def test_the_task_reaches_the_policy_through_train_and_eval():
    command(
        "lerobot-ambient", "simulate", "--task=sorting", "--output_dir=data", "--target=3", "--suboptimal=3"
    )
    mixed("data/target", {"root": "data/suboptimal", "kind": "other_task"})
    command("lerobot-train", *train_flags(policy__task_conditioning="true"))
    policy = AmbientDiffusionPolicy.from_pretrained(f"run/{LAST}")
    assert len(policy.config.tasks) == 2 and policy.task_codes.codes.any(1).all()
    flags = [f"--policy.path=run/{LAST}", "--env.type=ambient_sorting", "--eval.n_episodes=1"]
    assert "Success rate" in command("lerobot-eval", *flags, "--env.episode_length=4", "--output_dir=eval")
