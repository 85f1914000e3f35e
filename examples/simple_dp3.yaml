# Simple DP3 (Ze et al.): DP3 with a lighter U-Net. Any flag overrides a line here:
#   lerobot-train --config_path=examples/simple_dp3.yaml --dataset.repo_id=me/mix --policy.repo_id=me/policy
batch_size: 128
ema: {type: warmup}
policy:
  type: ambient_diffusion
  n_obs_steps: 2
  chunk_size: 16
  n_action_steps: 8
  num_inference_steps: 10
  levels_per_item: 1
  min_levels: 0
  optimizer_lr: 1.0e-4
  optimizer_betas: [0.95, 0.999]
  optimizer_weight_decay: 1.0e-6
  scheduler_warmup_steps: 500
  encoder: {type: dp3, image_size: 84, keypoints: 0}
  denoiser:
    type: unet
    down_dims: [128, 256, 384]
    single_blocks: true
    kernel_size: 5
    n_groups: 8
    diffusion_step_embed_dim: 128
    spectral: false
