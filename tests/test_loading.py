"""The fast ways of loading give what the slow ones give, whatever happens to the cache."""

import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import TINY_EYES, add_camera, dataset, mixed, motions, new_policy, opened, rough, shade
from torch.utils.data import DataLoader, default_collate
from torchvision.transforms.v2.functional import resize

from lerobot_ambient import AmbientError
from lerobot_ambient.mixture import cameras, frame_cache
from lerobot_ambient.mixture.frame_cache import BUDGET_VARIABLE, FrameCache

TOP = "observation.images.top"
FRAME = np.empty((3, 48, 64), np.uint8)
SLOT = FRAME.nbytes + 8


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    (folder := tmp_path / "cache").mkdir()
    monkeypatch.setattr(frame_cache, "CACHE", folder)
    return folder


@pytest.fixture
def decoded(monkeypatch):
    """How many frames each call to the decoder asked for."""
    counts, decode = [], cameras.decode_video_frames
    counting = lambda path, times, *a, **k: counts.append(len(times)) or decode(path, times, *a, **k)  # noqa: E731
    monkeypatch.setattr(cameras, "decode_video_frames", counting)
    return counts


def filmed():
    mixed(add_camera(dataset("a", motions(2)), "top", (96, 128)))
    return resize(everything(opened(return_uint8=True)), [48, 64])


def for_training(**kwargs):
    data = opened(return_uint8=True, **kwargs)
    new_policy(data, encoder=TINY_EYES)
    return data


def everything(data):
    return default_collate(data.__getitems__(range(len(data))))[TOP]


def test_frames_are_decoded_once_and_other_policies_get_them_whole(decoded):
    expected = filmed()
    decoded.clear()
    assert everything(for_training()).equal(expected) and sum(decoded) == 80
    assert everything(for_training()).equal(expected) and sum(decoded) == 80
    assert opened()[0][TOP].shape == (3, 96, 128)


def test_resampled_absent_and_transformed_frames_agree_with_the_decoder():
    target = add_camera(dataset("a", motions(2)), "top", (48, 64))
    faster = add_camera(dataset("b", motions(3, 1, frames=90, fps=30), fps=30), "top", (72, 128))
    mixed(target, rough(faster, episodes="1-2"), rough(dataset("c", motions(1, 2))))
    flip = {"image_transforms": lambda image: 255 - image}
    expected = 255 - everything(opened(return_uint8=True))
    assert all(everything(for_training(**flip)).equal(expected) for _ in range(2))


def test_torn_and_deleted_files_are_decoded_again(cache, decoded):
    expected, data = filmed(), for_training()
    everything(data)
    (file,) = cache.glob("*.frames")
    with file.open("r+b") as stream:  # as a kill in the middle of a write leaves it
        stream.seek(5 * SLOT + 100)
        stream.write(bytes(SLOT))
    decoded.clear()
    assert everything(data).equal(expected) and decoded == [16]
    os.truncate(file, 50 * SLOT + 3)
    assert everything(data).equal(expected)
    shutil.rmtree(cache)
    assert everything(data).equal(expected)


def test_a_video_swapped_for_one_of_the_same_size_is_not_served_from_the_cache():
    add_camera(dataset("a", motions(2)), "top")
    first, second = sorted(Path("a").rglob("*.mp4"))
    size = max(first.stat().st_size, second.stat().st_size)
    os.truncate(first, size), os.truncate(second, size)
    mixed("a")
    everything(for_training())
    shutil.copyfile(second, first)
    os.rename("a", "moved"), os.symlink("moved", "a")  # LeRobot keeps its decoders by path
    assert everything(for_training())[:40, 0, 0, 0].tolist() == pytest.approx(shade(1, np.arange(40)), abs=3)


def test_a_full_disk_only_costs_time(monkeypatch, decoded):
    expected, opening = filmed(), Path.open

    def full(path, mode="r", *args, **kwargs):
        if mode == "r+b":
            raise OSError(errno.ENOSPC, "No space left on device")
        return opening(path, mode, *args, **kwargs)

    monkeypatch.setattr(Path, "open", full)
    decoded.clear()
    assert everything(for_training()).equal(expected) and decoded == [16] + [1] * 79


@pytest.mark.parametrize("slots", [0, 21])
def test_what_exceeds_the_budget_is_decoded_each_time(slots, cache, monkeypatch, decoded):
    monkeypatch.setenv(BUDGET_VARIABLE, str((slots * SLOT + bool(slots)) / 1e9))
    expected, data = filmed(), for_training()
    everything(data)
    decoded.clear()
    assert everything(data).equal(expected) and decoded == [1] * (80 - slots)
    assert sum(file.stat().st_size for file in cache.glob("*.frames")) // SLOT == slots


def test_a_bad_budget_is_named(monkeypatch):
    mixed(dataset("a"))
    monkeypatch.setenv(BUDGET_VARIABLE, "10GB")
    with pytest.raises(AmbientError, match=f"{BUDGET_VARIABLE}.*10GB"):
        opened()


def test_only_files_out_of_use_are_evicted(monkeypatch):
    monkeypatch.setenv(BUDGET_VARIABLE, str(25.5 * SLOT / 1e9))
    old, busy, new = (FrameCache(name, 10, FRAME) for name in ("old", "busy", "new"))
    assert new.capacity == 5
    os.utime(old.path, (0, 0))
    assert FrameCache("new", 10, FRAME).capacity == 10 and busy.path.exists() and not old.path.exists()


def test_readers_that_fill_the_cache_together_never_see_a_wrong_frame():
    images = np.random.default_rng(0).integers(256, size=(64, 3, 48, 64), dtype=np.uint8)

    def work(seed):
        own, frame, hits = FrameCache("shared", 64, FRAME), np.empty_like(FRAME), 0
        for row in np.random.default_rng(seed).integers(64, size=300).tolist():
            if own.read(row, 7, frame):
                hits += 1
                assert (frame == images[row]).all()
            own.write(row, 7, images[row : row + 4])
        return hits

    with ThreadPoolExecutor(4) as pool:
        assert min(pool.map(work, range(4))) > 200


def test_a_loader_collates_as_it_would_single_items():
    mixed(add_camera(dataset("a", motions(2)), "top"), rough(dataset("b", motions(2, 1), task="other")))
    data = opened(chunk=4)

    @settings(max_examples=20, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.integers(0, len(data) - 1), min_size=1, max_size=5))
    def check(indices):
        fast, slow = (
            next(iter(DataLoader(data, batch_sampler=[indices]))),
            default_collate([data[i] for i in indices]),
        )
        assert fast.pop("task") == slow.pop("task")
        torch.testing.assert_close(fast, slow, rtol=0, atol=0)

    check()

    def edit_then_collate(items):
        for item in items:
            item["action"] = item["action"][0]
        return default_collate(items)

    assert next(iter(DataLoader(data, 3, collate_fn=edit_then_collate)))["action"].shape == (3, 6)
