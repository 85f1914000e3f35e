"""Sparse experts: routing, the information loss, and fine-tuning that leaves other tasks as they were."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from lerobot.policies import make_policy
from safetensors.torch import load_file
from support import (
    LAST,
    STATE,
    TINY_EYES,
    add_camera,
    command,
    dataset,
    fit,
    mixed,
    motions,
    new_policy,
    opened,
    rough,
    train_flags,
)

from lerobot_ambient import AmbientDiffusionConfig, AmbientDiffusionPolicy, AmbientError
from lerobot_ambient.cli import main
from lerobot_ambient.policy.denoisers import SparseConfig
from lerobot_ambient.policy.denoisers.experts import Experts, Routing
from lerobot_ambient.policy.denoisers.routers import RouterPlan
from lerobot_ambient.tasks import CHORES


def block(reach, top_k=2):
    return Experts(8, [RouterPlan(own, {}) for own in reach], top_k, lambda: torch.nn.Linear(8, 8))


@given(
    reach=st.lists(st.integers(3, 9), min_size=1, max_size=3),
    top_k=st.integers(1, 3),
    seed=st.integers(0, 99),
)
def test_the_output_is_the_chosen_experts_weighted_by_chance_and_no_other_is_computed(reach, top_k, seed):
    torch.manual_seed(seed)
    layer, tokens, rows = block(reach, top_k), torch.randn(2 * len(reach), 3, 8), []
    expected = torch.zeros_like(tokens)
    for item, place in np.ndindex(tokens.shape[:2]):
        token = tokens[item, place]
        for chance, expert in zip(*layer.routers[item // 2](token).softmax(0).topk(top_k), strict=True):
            expected[item, place] += chance * layer.experts[expert](token)
    for expert in layer.experts:
        expert.register_forward_pre_hook(lambda _, args: rows.append(len(args[0])))
    found = layer(tokens, Routing([*range(len(reach))], [2] * len(reach)))
    assert torch.allclose(found, expected, atol=1e-6)
    assert sum(rows) == top_k * 3 * len(tokens) and min(rows) > 0


def test_the_loss_has_the_value_and_the_gradient_of_the_mutual_information():
    layer, logits = block([4, 4, 4]), torch.randn(3, 4, requires_grad=True)
    routing = Routing([0, 1, 2], [1, 5, 2])  # tasks count alike, whatever their share of a batch
    chances = logits.softmax(1).repeat_interleave(torch.tensor(routing.counts), 0)[:, None]
    estimates = [layer.learn_information(routing, chances) for _ in range(101)]
    joint = logits.softmax(1) / 3
    exact = (joint * (joint / joint.sum(0) / joint.sum(1, keepdim=True)).log()).sum()
    assert not any(estimates[:100]) and estimates[100].item() == pytest.approx(exact.item(), abs=1e-3)
    slopes = [torch.autograd.grad(value, logits)[0] for value in (estimates[100], exact)]
    assert torch.allclose(*slopes, atol=1e-3)


def test_tasks_that_come_in_separate_batches_are_still_compared():
    layer = block([2, 2, 2])
    for task in range(2):
        layer.learn_information(Routing([task], [1]), torch.eye(2)[task].view(1, 1, 2))
    assert layer.information().item() == pytest.approx(math.log(2), abs=1e-3)


def tasks(*names):
    """Each longer name has wider motions. The sixth joint moves only from four letters on."""
    for name in (name for name in names if not Path(name).exists()):
        scale = len(name) ** 2 / 9 * np.array([1, 1, 1, 1, 1, len(name) > 3])
        add_camera(dataset(name, [scale * own for own in motions(2)], task=name), "top")
    return opened(mixed(list(names), root="+".join(names) + "-mix").root, chunk=16)


def tuned(parent, data, name, **flags):
    config = AmbientDiffusionConfig(
        device="cpu", pretrained_path=parent, denoiser=SparseConfig(**flags), scheduler_warmup_steps=0
    )
    fit(make_policy(config, ds_meta=data.meta), data, 3, size=4).save_pretrained(name)
    return AmbientDiffusionPolicy.from_pretrained(name)


def acts(policy, task):
    """Two chunks' actions, from states far enough out that the limits bind."""
    torch.manual_seed(0)
    batch = {STATE: 30 * torch.randn(3, 6), "observation.images.top": torch.rand(3, 3, 32, 48), "task": task}
    policy.offline().reset()
    return torch.stack([policy.select_action(batch) for _ in range(8)])


@pytest.fixture
def parent():
    data = tasks("up", "out")
    policy = new_policy(data, denoiser=SparseConfig(width=16), encoder=TINY_EYES, condition_dim=16)
    fit(policy, data, 3, size=4).save_pretrained("parent")
    return policy


def test_tasks_that_the_data_lacks_act_bit_for_bit_as_before(parent):
    child = tuned("parent", tasks("down"), "child")
    assert child.config.tasks == ["up", "out", "down"] and len(child.denoiser.blocks[0].experts) == 12
    assert child.profile.limits != parent.profile.limits and child.profile.coding != parent.profile.coding
    # A correction to a task that it knows, and then a task with nothing but a router.
    corrected = tuned("child", tasks("up"), "corrected")
    last = tuned("corrected", tasks("right"), "last", new_experts=0)
    assert torch.equal(acts(child, "up"), acts(parent, "up"))
    assert not torch.equal(acts(corrected, "up"), acts(parent, "up"))
    for task, since in (("out", parent), ("down", child), ("up", corrected)):
        assert torch.equal(acts(last, task), acts(since, task))
    with pytest.raises(AmbientError, match=r"'left'\. It knows 'up', 'out', 'down', 'right'"):
        acts(last, "left")


def test_a_router_alone_can_act_as_an_earlier_task_and_outlasts_that_tasks_retraining(parent):
    child = tuned("parent", tasks("in"), "child", new_experts=0)
    later = tuned("child", tasks("out"), "later")
    assert torch.equal(acts(later, "in"), acts(child, "in"))
    assert len(tuned("later", tasks("in"), "wider").denoiser.blocks[0].routers[2](torch.zeros(16))) == 16

    routers, tokens = child.denoiser.blocks[0].routers, 9 * torch.randn(5, 16)
    for weight in routers[2].correction.parameters():
        weight.data.zero_()
    routers[2].choice[2].bias.data[list(routers[2].earlier).index("1")] = 99
    assert torch.allclose(routers[2](tokens).softmax(1), routers[1](tokens).softmax(1), atol=1e-3)


def test_full_fine_tuning_changes_every_task_and_is_not_inherited(parent):
    child = tuned("parent", tasks("down"), "child", freeze=False)
    assert not torch.equal(acts(child, "up"), acts(parent, "up"))
    assert torch.equal(acts(tuned("child", tasks("right"), "last"), "up"), acts(child, "up"))


def test_data_that_holds_every_known_task_trains_everything(parent):
    for names in (("up", "out"), ("up", "out", "down")):
        child = tuned("parent", tasks(*names), "child")
        assert len(child.denoiser.blocks[0].experts) == 8
        assert not torch.equal(child.denoiser.head[1].weight, parent.denoiser.head[1].weight)


def test_fine_tuning_flags_need_a_sparse_parent():
    data = opened(dataset("a"))
    with pytest.raises(AmbientError, match="are for fine-tuning"):
        new_policy(data, denoiser=SparseConfig(new_experts=2))
    new_policy(data).save_pretrained("dense")
    with pytest.raises(AmbientError, match="Only a sparse_experts checkpoint"):
        AmbientDiffusionConfig(pretrained_path="dense", denoiser=SparseConfig())


def test_the_report_shows_each_tasks_experts_over_an_episode():
    task = "<b>lift</b>"
    mixed([dataset("a", task=task), dataset("b", motions(4, 1))], rough(dataset("c", motions(4, 2))))
    new_policy(opened(), denoiser=SparseConfig(width=16)).save_pretrained("policy")
    for name, flags in (("r.json", ["--json"]), ("r.html", [])):
        assert (
            main(
                [
                    "report",
                    "--repo_id=me/mix",
                    "--root=mix",
                    "--policy_path=policy",
                    f"--output_path={name}",
                    *flags,
                ]
            )
            == 0
        )
    experts = json.loads(Path("r.json").read_text())["experts"]
    assert {own["task"] for own in experts} == {task, "pick"}
    shares = np.array([own["shares"] for own in experts])
    assert shares.shape == (2, 32, 2, 8) and np.allclose(shares.sum(3), 2, atol=0.01)
    assert "<figcaption><q>&lt;b&gt;lift" in Path("r.html").read_text()


def test_transfer_is_a_plain_fine_tuning_that_trains_only_a_router_and_resumes():
    assert main(["simulate", "--task=chores", "--output_dir=data", "--target=2"]) == 0
    # One dataset holds all the tasks, as LIBERO's does, and each training picks its episodes.
    mixed([f"data/{chore}" for chore in CHORES if chore != "drawer"])
    last = opened().meta.episodes["tasks"][:]
    last = [place for place, texts in enumerate(last) if texts == [CHORES["lamp_then_sort"]]]
    command(
        "lerobot-train", *train_flags(policy__denoiser__type="sparse_experts", dataset__exclude_episodes=last)
    )
    flags = train_flags(
        dataset__episodes=last,
        policy__type=None,
        policy__path=f"run/{LAST}",
        policy__denoiser__new_experts=0,
        output_dir="child",
        save_freq=2,
    )
    command("lerobot-train", *flags)
    before, after = (load_file(f"{run}/{LAST}/model.safetensors") for run in ("run", "child"))
    assert all(torch.equal(after[name][: len(weight)], weight) for name, weight in before.items())
    added = after.keys() - before.keys()
    assert added and all(".routers.4." in name for name in added)
    trained = [name for name in added if ".earlier." not in name]
    assert sum(after[name].numel() for name in trained) < 0.01 * sum(map(torch.numel, after.values()))

    config = "child/checkpoints/000002/pretrained_model/train_config.json"
    command("lerobot-train", "--resume=true", f"--config_path={config}")
    assert all(
        torch.equal(after[name], w) for name, w in load_file(f"child/{LAST}/model.safetensors").items()
    )
    flags = [
        f"--policy.path=child/{LAST}",
        "--env.type=ambient_chores",
        "--eval.n_episodes=1",
        "--output_dir=eval",
    ]
    refusal = command("lerobot-eval", *flags, "--env.chore=drawer", succeeds=False)
    assert f"not know the task {CHORES['drawer']!r}" in refusal and CHORES["lamp_then_sort"] in refusal
