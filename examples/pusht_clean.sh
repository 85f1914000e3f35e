#!/bin/sh
# Push-T from all 206 demonstrations: ordinary Diffusion Policy. The mixture of one is there for its loader.
# Usage: examples/pusht_clean.sh [folder that holds lerobot/pusht_keypoints]
set -eu
out=outputs/pusht_clean

lerobot-ambient mix --repo_id=me/pusht --root=$out/mixture --target="[${1:-lerobot/pusht_keypoints}]"

lerobot-train --policy.type=ambient_diffusion --dataset.repo_id=me/pusht --dataset.root=$out/mixture \
    --batch_size=128 --steps=6000 --num_workers=0 \
    --policy.push_to_hub=false --trackio.enable=false --output_dir=$out/train

evaluate() {
    lerobot-eval --policy.path=$out/train/checkpoints/last/pretrained_model \
        --env.type=ambient_pusht_keypoints \
        --eval.n_episodes=500 --eval.batch_size=50 --eval.use_async_envs=false "$@"
}
evaluate --output_dir=$out/default/eval
evaluate --output_dir=$out/cool/eval \
    --policy.temperature=0.5 --policy.n_action_steps=3 --policy.n_overlap_steps=2

python "$(dirname "$0")/results.py" $out/default $out/cool
