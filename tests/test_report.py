"""`report`: its facts, and its page."""

import base64
import io
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support import add_camera, dataset, fit, jittered, mixed, motions, new_policy, opened, rough, shade

from lerobot_ambient.actions import cosine_basis
from lerobot_ambient.cli import main
from lerobot_ambient.curation.chunks import Chunks
from lerobot_ambient.curation.spectrum import measure_spectrum
from lerobot_ambient.report import page

REPORT = ["report", "--repo_id=me/mix", "--root=mix"]


def facts_of(capsys, *flags):
    assert main([*REPORT, "--json", *flags]) == 0
    return json.loads(capsys.readouterr().out)


def page_of(*flags):
    assert main([*REPORT, *flags]) == 0
    return Path("mix/report.html").read_text()


def test_stored_curves_are_those_that_a_report_would_fit(capsys):
    mixed(dataset("a", motions(6)), jittered("b", [3] * 6))
    stored = facts_of(capsys)["sources"][1]["classifier"]
    Path("mix/meta/classifier-1.json").unlink()
    assert facts_of(capsys)["sources"][1]["classifier"] == stored and stored["sigma_min"] > 0


def test_the_facts_say_what_trains_where_and_what_was_left_out(capsys):
    other = {
        "repo_id": dataset("c", [*motions(3, 2), np.zeros((40, 6))]),
        "kind": "other_task",
        "sigma_max": 0.1,
    }
    mixed(dataset("a", motions(6)), rough(jittered("b", [3] * 6), weight=3), other, target_share=0.5)
    facts = facts_of(capsys)
    target, jittery, borrowed = facts["sources"]
    for sigma, weights in ((0.05, [4, 0, 1]), (0.2, [4, 0, 0]), (0.8, [4, 3, 0])):
        shares = [np.interp(sigma, facts["levels"], source["share_by_level"]) for source in facts["sources"]]
        assert shares == pytest.approx(np.array(weights) / sum(weights), abs=0.01)
    assert borrowed["left_out"] == {"motionless": [3]} and len(facts["episodes"]) == 15
    assert jittery["classifier"]["source"][0] < 0.2 < 0.8 < jittery["classifier"]["target"][0]
    assert jittery["spectrum"]["exponent"] < target["spectrum"]["exponent"]
    assert target["ranges"]["action"]["gripper.pos"][::3] == pytest.approx([-50, 50], abs=0.1)


def test_the_spectrum_matches_a_known_power_law():
    power = 0.5 * torch.arange(16.0).clamp(min=1) ** -3

    def chunks(floor):
        coded = cosine_basis(16).T @ (torch.randn(20_000, 16, 2) * (power + floor).sqrt()[:, None])
        return Chunks(coded, np.zeros(20_000, int), np.zeros(20_000), torch.empty(20_000, 0), 1)

    clean = measure_spectrum(chunks(0), chunks(0), fps=32)
    assert (clean.gain, clean.exponent, clean.covering_sigma) == pytest.approx((0.5, 3, 0), abs=0.02)
    # White jitter of power j is within a factor of two once the noise's is j, less the target's least.
    noise = 0.04 - power[-1].item()
    found = measure_spectrum(chunks(0), chunks(0.04), fps=32).covering_sigma
    assert found == pytest.approx((noise / (1 + noise)) ** 0.5, abs=0.005)


def test_the_denoiser_looks_further_at_higher_noise(capsys):
    mixed(dataset("a", motions(20)))
    data = opened(chunk=16)
    fit(new_policy(data), data, 20).save_pretrained("policy")
    locality = facts_of(capsys, "--policy_path=policy")["locality"]
    assert np.argmax(locality["influence"][0]) == 8 and locality["reach"][-1] > 2 * locality["reach"][0]
    assert "How far the denoiser looks" in page_of("--policy_path=policy")


def test_the_page_is_self_contained_shows_each_pairing_and_keeps_text_as_text():
    task = """<script>alert("é")</script> & 'so' $x$"""
    target = add_camera(dataset("a", task=task), "top")
    paired = rough(add_camera(dataset("<b>", motions(4, 1), task=task), "fixed"), cameras={"top": "fixed"})
    mixed(target, paired, rough(dataset("c c", motions(4, 2), task=task)))
    text = page_of()
    assert (
        text.count("<script") == 1
        and "&lt;script&gt;alert(&#34;é&#34;)" in text
        and "local/&lt;b&gt;" in text
    )
    assert not re.search(r"""(src|href)="(?!data:)|url\(|https?:""", text) and str(Path.cwd()) not in text
    assert "absent, and masked" in text
    encoded = re.search(r'base64,([^"]+)" alt="">observation.images.fixed', text)[1]
    assert np.mean(Image.open(io.BytesIO(base64.b64decode(encoded)))) == pytest.approx(shade(0, 20), abs=4)


def test_a_long_list_keeps_every_source_and_its_extremes(monkeypatch):
    monkeypatch.setattr(page, "MAX_LISTED", 8)
    Path("s.csv").write_text("episode_index,sigma_min\n7,0.912\n13,0.0123\n")
    mixed(dataset("a", motions(2)), rough(dataset("b", motions(30, 1)), annotations="s.csv"))
    rows = page_of().partition("<tbody>")[2]
    assert (rows.count("local/a"), rows.count("local/b")) == (2, 6) and "0.912" in rows and "0.0123" in rows


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_a_browser_sorts_the_episodes(tmp_path):
    mixed(dataset("a", motions(2)), rough(dataset("b", [motions(1, n, frames=n)[0] for n in (100, 20, 60)])))
    click = "<script>document.querySelectorAll('#episodes button')[2].click()</script>"
    Path("clicked.html").write_text(page_of() + click)
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={tmp_path}/p"]
    shown = subprocess.check_output(
        ["chromium", *flags, "--dump-dom", (tmp_path / "clicked.html").as_uri()], text=True, timeout=120
    )
    assert re.findall(r"local/\w</td><td>\d</td><td>(\d+)", shown) == ["20", "40", "40", "60", "100"]
