"""Depth datasets, as LeRobot records them, through mixtures, policies and the real commands."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from lerobot.configs.train import TrainPipelineConfig
from lerobot.datasets import LeRobotDataset
from support import (
    LAST,
    SMALL,
    STATE,
    TINY_EYES,
    add_camera,
    batch_of,
    command,
    dataset,
    fit,
    frames,
    mixed,
    new_policy,
    opened,
    refusal,
    rough,
    train_flags,
)

from lerobot_ambient import AmbientDiffusionPolicy, AmbientError
from lerobot_ambient.cli import main
from lerobot_ambient.depth import millimetres
from lerobot_ambient.noise import to_angle
from lerobot_ambient.policy.denoisers import SparseConfig
from lerobot_ambient.policy.encoders import Dp3Config, H3dpConfig, RgbdConfig
from lerobot_ambient.policy.encoders.dp3 import CloudView
from lerobot_ambient.tasks import TABLETOP_DEPTH as DEPTH
from lerobot_ambient.tasks.catalogue import simulate
from lerobot_ambient.tasks.tabletop import COLOUR

pytestmark = pytest.mark.xdist_group("depth")
ENCODERS = {
    "dp3": Dp3Config,
    "h3dp": H3dpConfig,
    "rgbd": lambda: RgbdConfig(backbone="test_resnet", pretrained=False),
}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """A folder with `target`, which has depth, `suboptimal`, which has none, and their `mix`."""
    folder = simulate("tabletop", tmp_path_factory.mktemp("table"), 3, 2, 0).parent
    mixed(str(folder / "target"), rough(str(folder / "suboptimal")), root=str(folder / "mix"))
    return folder


def test_a_mixture_serves_lerobots_depth_and_masks_it_where_there_is_none(table):
    mixture = mixed(str(table / "target"), rough(str(table / "suboptimal")))
    ours, theirs = frames(mixture, 0), LeRobotDataset("me/a", table / "target")
    for place, frame in enumerate(ours["frame_index"].tolist()):
        assert ours[DEPTH][place].equal(millimetres(theirs[frame][DEPTH][None], (64, 64))[0])
    assert ours[f"{DEPTH}_padding_mask"].all() and not frames(mixture, 1)[f"{DEPTH}_padding_mask"].any()


def test_depth_goes_where_its_colour_goes(table):
    target = {"repo_id": str(table / "target")}
    assert "observation.images.front_depth" in mixed(target | {"cameras": {"front": "top"}}).features()
    assert DEPTH not in mixed(target | {"cameras": {"top_depth": None}}).features()
    assert "one is depth" in refusal(target, rough(str(table / "suboptimal"), cameras={"top_depth": "top"}))


@pytest.mark.parametrize("name", ENCODERS)
def test_a_saved_policy_gets_the_same_input_from_a_mixture_a_dataset_and_a_camera(table, name):
    data = opened(table / "mix", 16)
    policy = fit(new_policy(data, encoder=ENCODERS[name](), scheduler_warmup_steps=1, **SMALL), data, 5, 8)
    policy.save_pretrained("saved")
    saved = AmbientDiffusionPolicy.from_pretrained("saved")
    first = int(np.flatnonzero(data.meta.episodes["is_target"])[0])
    served = opened(table / "mix", episodes=[first])[0]
    plain = LeRobotDataset("me/a", table / "target", [data.meta.episodes[first]["source_episode"]])
    recorded, hole = plain[int(served["frame_index"])][DEPTH], served[DEPTH] == 0

    def acts(policy, depth):
        batch = {STATE: served[STATE][None], COLOUR: served[COLOUR][None], DEPTH: depth[None]}
        return policy.offline().predict_action_chunk(batch, noise=torch.ones(1, 16, 4))

    expected = acts(policy, served[DEPTH])
    forms = [recorded, served[DEPTH].to(torch.uint16), (served[DEPTH] / 1000).masked_fill(hole, torch.inf)]
    assert hole.any() and all(acts(saved, form).equal(expected) for form in forms)
    empty = acts(saved, torch.zeros_like(recorded))
    assert empty.isfinite().all() and not empty.equal(expected)


@pytest.mark.parametrize("name", ENCODERS)
def test_each_works_with_a_history_and_with_experts(table, name):
    steps = {key: [-0.1, 0] for key in (STATE, COLOUR, DEPTH)} | {"action": [n / 10 for n in range(-1, 15)]}
    data = LeRobotDataset("me/mix", table / "mix", delta_timestamps=steps)
    policy = fit(
        new_policy(data, encoder=ENCODERS[name](), denoiser=SparseConfig(), n_obs_steps=2), data, 2, 8
    )
    policy.save_pretrained("saved")
    report = ["report", "--repo_id=me/mix", f"--root={table / 'mix'}", "--policy_path=saved"]
    assert main([*report, "--json", "--output_path=facts.json"]) == 0
    facts = json.loads(Path("facts.json").read_text())
    assert facts["experts"] and facts["clouds"][0]["proposed"] == (name != "dp3")


def test_h3dp_denoises_from_the_coarsest_scale_to_the_finest(table):
    data = opened(table / "mix", 16)
    policy, used = new_policy(data, encoder=H3dpConfig(stages=[0.9, 0.5, 0.2]), **SMALL).eval(), []
    batch = batch_of(data, 1)
    scales = policy.condition(batch).vector
    policy.denoiser.register_forward_pre_hook(lambda _, given: used.append(given[1:]))
    policy.offline().predict_action_chunk(batch)
    stages = [int((angle <= to_angle(torch.tensor([0.9, 0.5, 0.2]))).sum()) for angle, _ in used]
    assert set(stages) == {0, 1, 2, 3} and len(scales.unique(dim=0)) == 4
    assert all(own.vector.equal(scales[stage]) for stage, (_, own) in zip(stages, used, strict=True))


@pytest.mark.parametrize("name", ENCODERS)
def test_a_dataset_without_depth_is_refused(name):
    mixed(add_camera(dataset("a"), "top"))
    with pytest.raises(AmbientError, match=f"{name} needs a depth camera, and the dataset has only top"):
        new_policy(opened(), encoder=ENCODERS[name]())


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (Dp3Config(fov=0.9), "fov is in degrees"),
        (Dp3Config(views={"top_depth": CloudView(box=[1, 0, 0, 0, 1, 1])}), "low ends first"),
        (Dp3Config(views={"top_depth": CloudView(intrinsics=[1, 2])}), "takes 4 numbers"),
        (Dp3Config(views={"side": CloudView()}), "the depth cameras are top_depth"),
        (Dp3Config(views={"top_depth": CloudView(limits=[5, 6])}), "holds no depth between 5 and 6 m"),
        (Dp3Config(views={"top_depth": CloudView(box=[5, 5, 5, 6, 6, 6])}), "box holds no point"),
        (H3dpConfig(stages=[0.2, 0.5, 0.9]), "3 falling sigmas"),
        (H3dpConfig(scales=[3, 1]), "scales must rise"),
    ],
)
def test_a_bad_flag_is_named(table, encoder, message):
    with pytest.raises(AmbientError, match=message):
        new_policy(opened(table / "mix"), encoder=encoder)


def test_the_default_encoder_trains_on_a_dataset_with_depth_and_does_not_need_it(table):
    data = opened(table / "target", 16)
    policy = fit(new_policy(data, encoder=TINY_EYES, **SMALL), data, 2, 2)
    assert list(policy.config.image_features) == [COLOUR]


def test_the_presets_differ_in_the_unet_alone():
    full, simple = (
        TrainPipelineConfig.from_pretrained(
            Path(__file__).parents[1] / f"examples/{name}_dp3.yaml", cli_args=["--dataset.repo_id=me/a"]
        ).policy
        for name in ("paper", "simple")
    )
    assert full.encoder == simple.encoder == Dp3Config(image_size=84, keypoints=0)
    assert simple.denoiser.single_blocks and not full.denoiser.single_blocks


def test_a_preset_trains_and_is_evaluated_and_its_crop_is_reported(table, capsys):
    report = ["report", "--repo_id=me/mix", f"--root={table / 'mix'}"]
    assert main([*report, "--json"]) == 0
    [proposed] = json.loads(capsys.readouterr().out)["clouds"]
    assert proposed["proposed"] and min(z for _, _, z in proposed["kept"]) > 0.003

    box, preset = [-0.2, -0.1, 0.02, 0.2, 0.1, 0.3], Path(__file__).parents[1] / "examples/simple_dp3.yaml"
    flags = {
        "policy__encoder__views": json.dumps({"top_depth": {"box": box}}),
        "policy__denoiser__down_dims": "[8,16]",
    }
    flags = train_flags(table / "mix", policy__type=None, batch_size=8, **flags)
    command("lerobot-train", f"--config_path={preset}", *flags)
    trial = ["--eval.n_episodes=1", "--eval.batch_size=1", "--env.episode_length=9", "--output_dir=eval"]
    command("lerobot-eval", f"--policy.path=run/{LAST}", "--env.type=ambient_tabletop", *trial)
    assert Path("eval/eval_info.json").exists()
    assert main([*report, f"--policy_path=run/{LAST}", "--output_path=page.html"]) == 0
    page = Path("page.html").read_text()
    assert f"box: {box}" in page and page.count('alt="The cropped cloud"') == 2
