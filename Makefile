BIN := .venv/bin

.PHONY: demo test lint setup

demo: setup
	$(BIN)/lerobot-ambient demo

test: setup
	$(BIN)/pytest -n 2

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt scripts/setup.sh
	sh scripts/setup.sh
	touch $@
