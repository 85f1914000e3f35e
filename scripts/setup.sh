#!/bin/sh
# Makes .venv on a machine that has only pip and some Python, and installs the project into it.
set -eu
cd "$(dirname "$0")/.."

uv=$(command -v uv || echo .uv/bin/uv)
if [ ! -x "$uv" ]; then
    "$(command -v python3 || command -v python)" -m pip install --quiet --upgrade --target .uv uv
fi

if [ ! -x .venv/bin/python ]; then
    python=3.12 # uv fetches this, unless the loop finds one
    for candidate in python3.12 python3.13 python3 python "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.1[2-9]*/bin/python; do
        if found=$("$candidate" -c 'import sys; assert sys.version_info >= (3, 12); print(sys.executable)' 2>/dev/null); then
            python=$found
            break
        fi
    done
    "$uv" venv --python "$python" .venv
fi

# Without bytecode, every LeRobot command and every loader worker starts three times more slowly.
"$uv" pip install --python .venv --compile-bytecode --constraints constraints.txt --editable '.[dev]'
