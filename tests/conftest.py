"""Tests use their own LeRobot home and a loopback Hub. Both must be set before LeRobot is imported."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hub import Hub
from hypothesis import settings

HOME = Path(tempfile.mkdtemp(prefix="lerobot-ambient-"))
HUB = Hub()
os.environ.pop("HF_HUB_OFFLINE", None)
os.environ.update(
    HF_HOME=str(HOME),
    HF_LEROBOT_HOME=str(HOME / "lerobot"),
    HF_ENDPOINT=HUB.url,
    HF_TOKEN="hf_test",
    HF_HUB_DISABLE_XET="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    OMP_NUM_THREADS="1",
)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_unconfigure():
    shutil.rmtree(HOME, ignore_errors=True)


@pytest.fixture
def hub():
    HUB.requests.clear()
    return HUB


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    import torch

    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


@pytest.fixture
def real():
    """Finds a real recording in $AMBIENT_TEST_DATA, by default `shared/data` beside the checkout."""

    def find(name):
        folder = Path(os.environ.get("AMBIENT_TEST_DATA", Path(__file__).parents[2] / "shared/data")) / name
        if not folder.exists():
            pytest.skip(f"the real dataset {name} is not on this machine")
        return str(folder)

    return find
