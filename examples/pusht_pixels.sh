#!/bin/sh
# Push-T from pixels. The mixture of one is there for its frame cache.
# Usage: examples/pusht_pixels.sh [folder that holds lerobot/pusht]
set -eu
out=outputs/pusht_pixels

lerobot-ambient mix --repo_id=me/pusht --root=$out/mixture --target="[${1:-lerobot/pusht}]"

lerobot-train --policy.type=ambient_diffusion --dataset.repo_id=me/pusht --dataset.root=$out/mixture \
    --batch_size=16 --steps=36000 --num_workers=0 \
    --policy.push_to_hub=false --trackio.enable=false --output_dir=$out/train

lerobot-eval --policy.path=$out/train/checkpoints/last/pretrained_model --env.type=pusht \
    --eval.n_episodes=200 --eval.batch_size=50 --eval.use_async_envs=false --output_dir=$out/eval

python "$(dirname "$0")/results.py" $out
