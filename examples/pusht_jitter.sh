#!/bin/sh
# Push-T from 20 clean demonstrations and 186 jittery ones: ambient against co-training.
# Usage: examples/pusht_jitter.sh [folder that holds lerobot/pusht_keypoints]
set -eu
here=$(dirname "$0")
out=outputs/pusht_jitter

python "$here/add_jitter.py" $out/data ${1:+"--root=$1"}
lerobot-ambient mix --config_path="$here/pusht_jitter.yaml" --root=$out/ambient/mixture
lerobot-ambient mix --config_path="$here/pusht_jitter.yaml" --root=$out/co-trained/mixture \
    --suboptimal="[{root: $out/data, episodes: 20-205, sigma_min: 0}]"

for run in $out/ambient $out/co-trained; do
    lerobot-train --policy.type=ambient_diffusion --dataset.repo_id=me/pusht_jitter --dataset.root="$run/mixture" \
        --batch_size=128 --steps=5000 --num_workers=0 \
        --policy.push_to_hub=false --trackio.enable=false --output_dir="$run/train"
    lerobot-eval --policy.path="$run/train/checkpoints/last/pretrained_model" \
        --env.type=ambient_pusht_keypoints \
        --eval.n_episodes=200 --eval.batch_size=50 --eval.use_async_envs=false --output_dir="$run/eval"
done

python "$here/results.py" $out/ambient $out/co-trained
