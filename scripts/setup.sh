#!/bin/sh
# Makes .venv on a machine that has only pip and some Python, and installs the project into it.
set -eu
cd "$(dirname "$0")/.."
version=$(cat .python-version)

uv=$(command -v uv || echo .uv/bin/uv)
if [ ! -x "$uv" ]; then
    # From elsewhere, since pyenv runs no Python here unless it has our version.
    (cd / && "$(command -v python3 || command -v python)" -m pip install --quiet --upgrade --target "$OLDPWD/.uv" uv)
fi

if [ ! -x .venv/bin/python ]; then
    python=$version # uv finds or fetches this, but does not look among pyenv's inactive versions
    for candidate in "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version"*/bin/python3; do
        if [ -x "$candidate" ]; then python=$candidate; fi
    done
    "$uv" venv --python "$python" .venv
fi

# Without bytecode, every LeRobot command and every loader worker starts three times more slowly.
"$uv" pip install --python .venv --compile-bytecode --constraints constraints.txt --editable '.[dev]'
