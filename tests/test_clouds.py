"""Depth's geometry, against closed forms and a rendered scene."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lerobot_ambient.depth import millimetres
from lerobot_ambient.policy.encoders.cloud import farthest_points, patch_order, rays, sample_points
from lerobot_ambient.policy.encoders.colour_depth import find_alignment
from lerobot_ambient.policy.encoders.dp3 import Keypoints, PointNet
from lerobot_ambient.policy.encoders.h3dp import layer_of
from lerobot_ambient.policy.encoders.quantiser import MultiScaleQuantiser, consistency
from lerobot_ambient.policy.encoders.workspace import inside, propose_crop, transformed
from lerobot_ambient.tasks import TABLETOP_DEPTH, scene, tabletop

FOCUS = scene.SIDE / 2 / np.tan(np.radians(scene.FOV / 2))
RAYS = rays([FOCUS, FOCUS, 31.5, 31.5], (64, 64), (64, 64))


@pytest.fixture(scope="module")
def seen():
    """Colour (N, 3, 64, 64) and depth (N, 64, 64), and the block's place in each."""
    env, rows = tabletop.TabletopEnv(), []
    for seed in range(60):
        frame = env.reset(seed=seed)[0]
        rows.append((frame["pixels"]["top"].transpose(2, 0, 1) / 255, frame[TABLETOP_DEPTH][0], env.block))
    return [torch.tensor(np.array(part)).float() for part in zip(*rows, strict=True)]


@given(st.integers(0, 999))
def test_every_form_of_a_frame_gives_the_same_millimetres(seed):
    generator = torch.Generator().manual_seed(seed)
    true = torch.randint(70, 9000, (2, 1, 8, 8), generator=generator).float()
    hole = torch.rand(true.shape, generator=generator) < seed / 999
    forms = [true.masked_fill(hole, 0).to(torch.uint16), true.masked_fill(hole, 10)]
    for bad in (0, -1, torch.inf, torch.nan):
        forms += [true.masked_fill(hole, bad), (true / 1000).masked_fill(hole, bad)]
    assert all(millimetres(form, (8, 8)).equal(true.masked_fill(hole, 0)) for form in forms)


def test_reducing_a_frame_keeps_each_point_on_its_ray():
    rows, columns = torch.meshgrid(torch.arange(48.0), torch.arange(64.0), indexing="ij")
    numbered = millimetres((100 + 64 * rows + columns)[None, None], (15, 20)).flatten().long() - 100
    lens = [50, 55, 30, 22]
    assert rays(lens, (48, 64), (15, 20)).equal(rays(lens, (48, 64), (48, 64))[numbered])
    assert rays(lens, (48, 64), (48, 64))[33 * 64 + 40].tolist() == pytest.approx([0.2, 0.2, 1])


def test_one_pick_a_round_is_exact_farthest_point_sampling():
    points, chosen = torch.rand(200, 3, dtype=torch.float64), [0]
    while len(chosen) < 20:
        chosen.append(int(torch.cdist(points, points[chosen]).amin(1).argmax()))
    assert farthest_points(points[None], 20, rounds=20)[0].equal(points[chosen])


def test_the_fast_sampling_covers_a_scene_nearly_as_well(seen):
    depth = torch.nn.functional.max_pool2d(seen[1][:3], 3, 1, 1)  # without holes
    points = (depth.flatten(1)[..., None] * RAYS)[:, patch_order(64, 64)][:, ::2]
    fast, exact = (
        torch.cdist(points, farthest_points(points, 512, **own)).amin(2).amax(1)
        for own in ({}, {"rounds": 512})
    )
    assert (fast < 4 / 3 * exact).all()


@given(st.lists(st.integers(0, 300), min_size=1, max_size=4))
def test_a_sample_holds_only_valid_points_and_all_of_a_short_cloud(sizes):
    points = torch.rand(len(sizes), 300, 3) + 1
    valid = torch.rand(len(sizes), 300).argsort(1) < torch.tensor(sizes)[:, None]
    for size, own, kept, cloud in zip(sizes, points, valid, sample_points(points, valid, 32), strict=True):
        found = set(map(tuple, cloud.tolist()))
        assert found <= (set(map(tuple, own[kept].tolist())) or {(0, 0, 0)})
        assert len(found) == np.clip(size, 1, 32)


def test_the_proposed_crop_holds_every_block_and_no_table(seen):
    _, depth, blocks = seen
    pose, box = propose_crop(depth, RAYS)
    assert np.allclose(pose[:, :3], scene.AXES.T, atol=0.01) and abs(pose[2, 3] - scene.EYE[2]) < 0.002
    in_camera = (blocks - torch.tensor(scene.EYE).float()) @ torch.tensor(scene.AXES).float().T
    assert inside(transformed(in_camera, pose), box).all() and 0.003 < box[0, 2] < 0.015


def test_depth_from_a_wider_sensor_is_laid_over_the_colour(seen):
    colour, depth, _ = seen
    assert find_alignment(colour, depth) == [1, 0, 0]
    assert find_alignment(colour[..., 8:56, 12:60], depth) == pytest.approx([0.75, 0.125, 0], abs=0.04)


def test_the_point_encoder_has_the_gradient_of_a_plain_maximum_and_ignores_repeats():
    net, spotter, points = PointNet((8, 16), 4), Keypoints(3), torch.rand(3, 20, 3)
    plain = net.head(net.rest(net.first(points)).amax(1))
    ours, theirs = (torch.autograd.grad(own[:, 0].sum(), net.parameters()) for own in (net(points), plain))
    torch.testing.assert_close(ours, theirs)
    repeated = points.repeat_interleave(torch.randint(1, 4, (20,)), 1)
    torch.testing.assert_close((net(repeated), spotter(repeated)), (net(points), spotter(points)))


def test_the_layers_take_one_two_and_three_sixths_of_the_span():
    assert layer_of((torch.arange(600) + 0.5) / 600, 3).long().bincount().tolist() == [100, 200, 300]
    assert layer_of(torch.tensor([0.0, 1.0]), 3).tolist() == [0, 2]


def test_each_scale_of_codes_comes_nearer_to_the_maps():
    quantiser, maps = (
        MultiScaleQuantiser(2, 2, 256, [1, 3, 7]),
        torch.randn(8, 4, 7, 7) + torch.randn(8, 4, 1, 1),
    )
    for _ in range(60):
        sums = quantiser(maps)
    errors = (sums - maps).square().mean((1, 2, 3, 4))
    assert errors[0] > errors[1] > 10 * errors[2]
    assert consistency(maps, sums, 0.25).item() == pytest.approx(1.25 * errors.mean().item())
    learnt = quantiser.codebook.clone()
    quantiser.requires_grad_(False)(2 * maps)
    assert quantiser.codebook.equal(learnt)
