"""Success on a simulated task when every chunk arrives late, on a simulated clock."""

import argparse

import numpy as np
import torch
from lerobot.envs import make_env, make_env_config

from lerobot_ambient import AmbientDiffusionPolicy
from lerobot_ambient.policy.playback import shifted

HORIZON, THRESHOLD = 10, 30  # LeRobot's default execution_horizon and queue_threshold


def run(
    policy: AmbientDiffusionPolicy, env_type: str, mode: str, delay: int, episodes: int, seed: int
) -> str:
    """All episodes in step. As in LeRobot's engine, a chunk loses the steps that passed while it was made."""
    config = make_env_config(env_type)
    env = next(iter(make_env(config, episodes, use_async_envs=False).values()))[0]
    observation, _ = env.reset(seed=list(range(seed, seed + episodes)))
    policy.reset()
    torch.manual_seed(seed)
    queue, pending, due = None, None, 0
    done, success, score, roughness = np.zeros((4, episodes))
    for tick in range(config.episode_length):
        batch = {key: torch.tensor(observation[key]).float() for key in policy.config.input_features}
        if mode == "sync":
            action = policy.select_action(batch)
        else:
            if pending is not None and tick == due:
                queue, pending = pending[:, delay:], None
            if queue is None:
                queue = policy.predict_action_chunk(batch, inference_delay=0)
            elif pending is None and queue.shape[1] <= THRESHOLD:
                prefix = {"inference_delay": delay, "prev_chunk_left_over": shifted(queue, 0, HORIZON)}
                pending, due = (
                    policy.predict_action_chunk(batch, **prefix if mode == "rtc" else {}),
                    tick + delay,
                )
            action, queue = queue[:, 0], queue[:, 1:]
        observation, reward, terminated, truncated, info = env.step(action.numpy())
        running = done == 0
        score[running] = np.maximum(score, reward)[running]
        success[running] = info["is_success"][running]
        roughness[running] = info["metrics"]["roughness"][running]
        done += terminated | truncated
    return f"{success.mean():8.1%}{score.mean():8.3f}{roughness.mean():11.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy", help="a checkpoint")
    parser.add_argument("env", help="such as ambient_pusht_keypoints")
    parser.add_argument("--latency", type=float, default=0.2, help="seconds")
    parser.add_argument("--episodes", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1000, help="use 100000 when choosing a default")
    args = parser.parse_args()
    policy = AmbientDiffusionPolicy.from_pretrained(args.policy)
    delay = round(args.latency * policy.profile.fps)
    print(f"{'':<40} success   score  roughness")
    for mode, name in (
        ("sync", "no latency"),
        ("rtc", "real-time chunking"),
        ("plain", "independent chunks"),
    ):
        name += f", {delay} ticks late" * (mode != "sync")
        print(f"{name:<40}{run(policy, args.env, mode, delay, args.episodes, args.seed)}", flush=True)
