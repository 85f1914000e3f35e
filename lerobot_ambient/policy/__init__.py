"""The `ambient_diffusion` policy."""
