"""A 2-D maze, after the paper's: a point must reach a goal without touching a wall."""
