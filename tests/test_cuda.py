"""Every denoiser and encoder on a GPU, against the CPU. The tests of the commands use one by themselves."""

import pytest
import torch
from support import DEVICE, SMALL, TINY_EYES, batch_of, fit, mixed, moved, new_policy, opened, rough

from lerobot_ambient.policy.checkpoints import load_policy
from lerobot_ambient.policy.denoisers import SparseConfig, TransformerConfig, UnetConfig
from lerobot_ambient.policy.encoders import Dp3Config, H3dpConfig, RgbdConfig
from lerobot_ambient.tasks.catalogue import simulate

pytestmark = pytest.mark.skipif(DEVICE == "cpu", reason="this machine has no CUDA device")
CHOICES = {
    "default": dict,
    "ambient_loss": lambda: {"loss": "ambient", "task_conditioning": True},
    "unet": lambda: {"denoiser": UnetConfig(down_dims=(16, 32))},
    "transformer": lambda: {"denoiser": TransformerConfig(width=16)},
    "sparse_experts": lambda: {"denoiser": SparseConfig(width=16)},
    "dp3": lambda: {"encoder": Dp3Config()},
    "h3dp": lambda: {"encoder": H3dpConfig()},
    "rgbd": lambda: {"encoder": RgbdConfig(backbone="test_resnet", pretrained=False)},
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = simulate("tabletop", tmp_path_factory.mktemp("table"), 3, 2, 0).parent
    mixed(str(folder / "target"), rough(str(folder / "suboptimal")), root=str(folder / "mix"))
    return opened(folder / "mix", 16)


def played(policy, seen, noise):
    """A chunk, one that follows it in real time, and two synchronous ones."""
    policy.offline().reset()
    first = policy.predict_action_chunk(seen, noise, inference_delay=0)
    second = policy.predict_action_chunk(seen, -noise, inference_delay=2, prev_chunk_left_over=first[:, 3:9])
    policy.reset()
    steps = [policy.select_action(seen, noise) for _ in range(2 * policy.config.n_action_steps)]
    return torch.cat([first, second, torch.stack(steps, 1)], 1).cpu()


@pytest.mark.parametrize("name", CHOICES)
def test_what_trained_on_a_gpu_acts_alike_on_the_cpu(data, name):
    flags = SMALL | {"encoder": TINY_EYES, "scheduler_warmup_steps": 1} | CHOICES[name]()
    fit(new_policy(data, device=DEVICE, **flags), data, 20, 16).save_pretrained("saved")
    batch, noise, found = batch_of(data, 8), torch.randn(8, 16, 4), []
    for device in ("cpu", DEVICE):
        policy = load_policy("saved", device)
        policy.config.bfloat16 = False
        seen = moved(batch, device)
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            found.append((policy(seen)[0].item(), played(policy, seen, noise.to(device))))
    (loss, actions), (own_loss, own_actions) = found
    assert own_loss == pytest.approx(loss, rel=1e-2)
    assert (own_actions - actions).abs().mean() < 1e-3 * actions.std()
