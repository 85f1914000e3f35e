#!/bin/sh
# Push-T from all 206 demonstrations: ordinary Diffusion Policy, with no mixture.
# Usage: examples/pusht_clean.sh [folder that holds lerobot/pusht_keypoints]
set -eu
out=outputs/pusht_clean

lerobot-train --policy.type=ambient_diffusion --policy.chunk_size=16 \
    --dataset.repo_id=lerobot/pusht_keypoints ${1:+"--dataset.root=$1"} \
    --batch_size=128 --steps=8000 --num_workers=0 \
    --policy.push_to_hub=false --trackio.enable=false --output_dir=$out/train

lerobot-eval --policy.path=$out/train/checkpoints/last/pretrained_model \
    --env.type=ambient_pusht_keypoints \
    --eval.n_episodes=200 --eval.batch_size=50 --eval.use_async_envs=false --output_dir=$out/eval

python "$(dirname "$0")/results.py" $out
