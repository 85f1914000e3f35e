"""Chunks as LeRobot's asynchronous runtime merges them, on a simulated clock."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from lerobot.inference import ActionChunk, ActionProvenance, ChunkRuntime, ExecutionMode, ObservationSnapshot
from support import NAMES, SMALL, STATE, batch_of, dataset, fit, mixed, motions, new_policy, opened

from lerobot_ambient import AmbientError
from lerobot_ambient.limits import CommandLimits
from lerobot_ambient.policy.fitness import state_order
from lerobot_ambient.policy.playback import Playback

LIMITS = CommandLimits([0, 1], [-50, -50], [50, 50], [2, 2], [9, 9], [-50, -50], [50, 50])


def commands_sent(merge, latencies, plan):
    """Drive LeRobot's runtime at 30 fps, with a chunk arriving after each of `latencies`, in ticks."""
    now, sent, pending, latencies = [0.0], [torch.zeros(2)], None, list(latencies)
    playback = Playback(LIMITS, steps=12, overlap=9, fps=30)
    playback.clock = lambda: now[0]
    runtime = ChunkRuntime(
        mode=ExecutionMode.RTC_GUIDED if merge == "real_time" else ExecutionMode.CHUNK,
        chunk_merge="aligned" if merge == "aligned" else "append",
        action_interval=1 / 30,
        refill_seconds=1.0,
        max_observation_age_s=9,
        action_timeout_s=9,
        startup_timeout_s=9,
        clock=playback.clock,
    )
    runtime.activate()
    while (latencies or pending) and runtime.failure is None:
        if pending and now[0] >= pending[0]:
            runtime.accept(*pending[1:], task_version=0)
            pending = None
        seen = runtime.anchor_observation(ObservationSnapshot({}, now[0], "task"))
        if not pending and latencies and (request := runtime.begin(seen)):
            asked, due = now[0], now[0] + (latencies.pop() - 0.5) / 30

            def slow(held, due=due, state=sent[-1]):
                now[0] = due
                return plan(state)

            old = request.continuation.model_actions
            extra = (None if old is None else old[None, :10], request.delay) if merge == "real_time" else ()
            chunk = getattr(playback, merge)(slow, sent[-1][None], *extra)[0]
            steps = len(chunk) if merge == "real_time" else 12
            pending, now[0] = (
                (due, request, ActionChunk(chunk, chunk, ActionProvenance(asked, "task", 0), steps)),
                asked,
            )
        if popped := runtime.pop():
            sent.append(popped[0])
        now[0] += 1 / 30
    assert runtime.failure is None
    return torch.stack(sent)


def wild(state):
    return 1000 * torch.randn(1, 1, 2).expand(1, 48, 2)


@pytest.mark.parametrize(("merge", "slowest"), [("real_time", 20), ("appended", 9), ("aligned", 5)])
@settings(max_examples=15)
@given(data=st.data())
def test_wild_plans_never_jump_whenever_they_arrive(merge, slowest, data):
    latencies = data.draw(st.lists(st.integers(1, slowest), min_size=8, max_size=12))
    sent = commands_sent(merge, latencies, wild)
    assert sent.abs().max() <= 50 and 1.9 < sent.diff(dim=0).abs().max() <= 2 + 1e-4


@pytest.mark.parametrize("merge", ["real_time", "appended", "aligned"])
def test_a_steady_motion_keeps_its_speed_across_chunks(merge):
    sent = commands_sent(merge, [3] * 8, lambda state: (state + 0.2 * torch.arange(1, 49)[:, None])[None])
    assert np.allclose(sent.diff(dim=0), 0.2, atol=0.05)


@pytest.fixture
def data():
    return opened(mixed(dataset("a", motions(8))).root, chunk=16)


def test_every_way_of_running_decodes_alike(data):
    policy, batch, noise = fit(new_policy(data, **SMALL), data, 100), batch_of(data, 1), torch.randn(1, 16, 6)
    first = torch.stack([policy.select_action(batch, noise) for _ in range(4)], 1)
    chunk = policy.predict_action_chunk(batch, noise, inference_delay=0, prev_chunk_left_over=None)
    assert torch.equal(chunk[:, :4], first) and torch.equal(policy.predict_action_chunk(batch, noise), chunk)
    # From another state the prefix is the same absolute actions, though the network's are relative.
    later = {STATE: chunk[:, 4]}
    following = policy.predict_action_chunk(later, inference_delay=3, prev_chunk_left_over=chunk[0, 5:15])
    assert torch.equal(following[:, :3], chunk[:, 5:8]) and not torch.equal(
        following[:, 3:10], chunk[:, 8:15]
    )


def test_a_first_state_in_other_units_is_refused(data):
    policy, state = new_policy(data, **SMALL), batch_of(data, 2)[STATE]
    assert policy.select_action({STATE: state + 10}).isfinite().all()
    policy.reset()
    state[1, 2] = 2048
    with pytest.raises(AmbientError, match=r"elbow_flex.pos reads 2048, against -\d"):
        policy.select_action({STATE: state})


def test_joints_are_named_and_ordered_as_a_rollout_has_them():
    old = [f"main_{name.removesuffix('.pos')}" for name in NAMES]
    actions = motions(4)
    root = dataset(
        "a", actions, [np.roll(a, 1, 1) for a in actions], names={"action": old, STATE: old[-1:] + old[:-1]}
    )
    policy = new_policy(opened(root), **SMALL)
    assert policy.config.action_feature_names == NAMES
    state, noise = torch.tensor(actions[0][:1]).float(), torch.randn(1, 16, 6)
    as_trained = policy.predict_action_chunk({STATE: state.roll(1, 1)}, noise)
    policy.state_order = state_order(policy.profile)
    assert torch.equal(policy.predict_action_chunk({STATE: state}, noise), as_trained)


@pytest.mark.parametrize(("reach", "in_degrees"), [(100, False), (120, True), (80, None)])
def test_units_are_recorded_where_the_numbers_tell(reach, in_degrees):
    assert (
        mixed(dataset("a", [(3 * a).clip(-reach, reach) for a in motions(4)])).profile.in_degrees
        is in_degrees
    )
