# Diffusion Policy's Transformer recipe (Chi et al.) for Push-T from keypoints, for a GPU. With cameras the paper has
# --batch_size=64 --policy.chunk_size=10 --policy.denoiser.dropout=0.3 --policy.optimizer_weight_decay=0.001.
#   lerobot-train --config_path=examples/paper_transformer.yaml --dataset.repo_id=me/mix --policy.repo_id=me/policy
batch_size: 256
ema: {type: warmup}
policy:
  type: ambient_diffusion
  n_obs_steps: 2
  chunk_size: 16
  n_action_steps: 8
  num_inference_steps: 100
  levels_per_item: 1
  min_levels: 0
  optimizer_lr: 1.0e-4
  optimizer_lr_backbone: 1.0e-4
  optimizer_betas: [0.9, 0.95]
  optimizer_weight_decay: 0.1
  scheduler_warmup_steps: 1000
  denoiser:
    type: transformer
    width: 256
    depth: 8
    heads: 4
    dropout: 0.01
    causal: true
    steps_per_token: 1
    direct: false
    spectral: false
