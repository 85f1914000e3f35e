"""Reaching a goal without touching anything: a point in a maze, and an arm among obstacles."""
