"""`lerobot-ambient mix`."""

import argparse

import draccus

from ..api import mix
from ..mixture.recipe import Recipe


def run(args: list[str]) -> None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config_path")
    known, flags = parser.parse_known_args(args)
    if known.config_path:
        recipe = Recipe.load(known.config_path, flags)
    else:
        recipe = draccus.parse(Recipe, args=flags, prog="lerobot-ambient mix")
    print(mix(recipe))
