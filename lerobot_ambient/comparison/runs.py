"""A comparison's folder: each mixture, training and score is made once, and found again after a stop."""

import hashlib
import json
import shutil
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ..api import build
from ..errors import AmbientError
from ..mixture.manifest import MANIFEST_PATH
from ..mixture.stored import Mixture
from ..profile import PROFILE_PATH
from .held_out import score_held_out
from .jobs import Jobs, lerobot
from .scores import read_evaluation
from .settings import FIRST_SEED, FIRST_TUNING_SEED, Flags, Settings
from .variants import TARGET_ONLY, Variant, hold_out, recipe_for

SETTINGS_NAME = "ambient_comparison.json"  # marks a folder as ours, so no user's file may have its name
_LAST = "checkpoints/last"


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:12]


class Runs:
    """Its methods may be called from any thread, and wait for what they need."""

    def __init__(self, settings: Settings, mixture: Mixture, policy: Flags, env: Flags) -> None:
        """`policy` holds flags for `lerobot-train`; `env` those for `lerobot-eval`, or none.

        In the values of `env`, `{output_dir}` stands for each evaluation's own folder.
        """
        self.settings, self.mixture, self.policy, self.env = settings, mixture, policy, env
        self.folder, self.jobs = settings.folder, Jobs(settings.at_once)
        self.tuning_episodes, self.test_episodes = ([], []) if env else hold_out(mixture, settings.held_out)
        self.held_out = sorted(self.tuning_episodes + self.test_episodes)
        self.as_mixed = Variant("ambient", mixture.target_share())
        self._scoring = _digest(env, settings.episodes, settings.temperature)
        self._locks: dict[str, threading.Lock] = {}

    def _lock(self, thing: Path) -> threading.Lock:
        return self._locks.setdefault(str(thing), threading.Lock())

    def claim_folder(self) -> None:
        """Refuse a folder whose policies were trained otherwise, since they would be taken for these."""
        files = [(self.mixture.root / path).read_text() for path in (MANIFEST_PATH, PROFILE_PATH)]
        rows = pd.util.hash_pandas_object(self.mixture.episodes.drop(columns="tasks")).sum()
        ours = {
            "mixture": _digest(files, rows),
            "steps": self.settings.steps,
            "batch_size": self.settings.batch_size,
            "held_out": self.held_out,
        } | {name: value for name, value in self.policy.items() if name != "policy.device"}
        if any(self.folder.glob(f"runs/*/*/train/{_LAST}")):
            theirs = json.loads((self.folder / SETTINGS_NAME).read_text())
            if changed := sorted(name for name in ours | theirs if ours.get(name) != theirs.get(name)):
                raise AmbientError(
                    f"{self.folder} holds policies that were trained with another {', '.join(changed)}. "
                    "Choose another --output_dir."
                )
        else:  # nothing was trained, so a mistyped flag costs no folder
            shutil.rmtree(self.folder / "mixtures", ignore_errors=True)
            (self.folder / SETTINGS_NAME).write_text(json.dumps(ours, indent=1))

    def rehearse(self) -> None:
        """Train a step and act a step, so that an environment that does not fit shows now, not in hours."""
        if not self.env or any(self.folder.glob(f"runs/*/*/*-{self._scoring}/scores.csv")):
            return
        folder = self.folder / "rehearsal"
        shutil.rmtree(folder, ignore_errors=True)
        flags = self._train_flags(TARGET_ONLY, 0) | {
            "steps": 1,
            "num_workers": 0,
            "output_dir": folder / "train",
        }
        self.jobs.run("A trial of lerobot-train", folder / "train.log", lerobot, "train", flags)
        flags = self._eval_flags(folder / "train" / _LAST / "pretrained_model", folder, FIRST_TUNING_SEED)
        flags |= dict.fromkeys(("eval.n_episodes", "eval.batch_size", "eval.max_episode_steps"), 1)
        self.jobs.run("A trial of lerobot-eval", folder / "eval.log", lerobot, "eval", flags)
        shutil.rmtree(folder)

    def data(self, variant: Variant) -> Path:
        """The folder of the mixture on which a variant trains."""
        root = self.folder / "mixtures" / variant.name
        with self._lock(root.parent):
            if not self.held_out and variant == self.as_mixed:
                return self.mixture.root.absolute()
            if not (root / MANIFEST_PATH).exists():
                with tempfile.TemporaryDirectory() as scratch:
                    recipe = recipe_for(variant, self.mixture, self.held_out, str(root), Path(scratch))
                    # One coding for all, so that a sigma and the network's scale mean the same in each.
                    build(recipe, self.mixture.profile)
        return root

    def place(self, variant: Variant, seed: int) -> Path:
        return self.folder / "runs" / variant.name / f"seed-{seed}"

    def checkpoint(self, variant: Variant, seed: int) -> Path:
        """Trained to its last step."""
        train = self.place(variant, seed) / "train"
        last, steps = train / _LAST, variant.fine_tuning[0] if variant.fine_tuning else self.settings.steps
        with self._lock(train):
            if not last.exists():
                shutil.rmtree(train, ignore_errors=True)
                flags = self._train_flags(variant, seed) | {"steps": steps, "output_dir": train}
                flags["save_freq"] = max(steps // 5, 1)
            elif int(last.resolve().name) < steps:
                flags = {"resume": "true", "config_path": last / "pretrained_model/train_config.json"}
            else:
                return last / "pretrained_model"
            self.jobs.run(f"{variant.name}/{seed}", train.with_suffix(".log"), lerobot, "train", flags)
            for earlier in last.parent.glob("[0-9]*"):
                if earlier.name != last.resolve().name:
                    shutil.rmtree(earlier)
        return last / "pretrained_model"

    def _train_flags(self, variant: Variant, seed: int) -> Flags:
        policy = (
            self.policy
            if "policy.path" in self.policy
            else {"policy.type": "ambient_diffusion"} | self.policy
        )
        if variant.fine_tuning:
            steps, rate = variant.fine_tuning
            policy = {name: value for name, value in policy.items() if name == "policy.device"} | {
                "policy.path": self.checkpoint(replace(variant, fine_tuning=None), seed),
                "policy.optimizer_lr": rate,
                "policy.optimizer_lr_backbone": rate / 5,  # as the defaults stand to each other
                "policy.scheduler_warmup_steps": steps // 10,
            }
        workers = self.settings.num_workers
        if workers is None and not self.mixture.sources[0].alignment.cameras:
            workers = 0  # a worker takes longer to hand over a batch of numbers than it takes to read one
        return (
            policy
            | ({} if workers is None else {"num_workers": workers})
            | {
                "policy.push_to_hub": "false",
                "trackio.enable": "false",
                "dataset.repo_id": "local/mixture",
                "dataset.root": self.data(TARGET_ONLY if variant.fine_tuning else variant),
                "batch_size": self.settings.batch_size,
                "seed": seed,
            }
        )

    def evaluation(self, variant: Variant, seed: int, tuning: bool) -> Path:
        """The folder of a policy's scores, which is named after all that they depend on."""
        return self.place(variant, seed) / f"{'tuning' if tuning else 'test'}-{self._scoring}"

    def scores(self, variant: Variant, seed: int, tuning: bool) -> pd.DataFrame:
        """A row for each episode: of those on which sweeps are decided, or of those that are reported."""
        checkpoint, folder = self.checkpoint(variant, seed), self.evaluation(variant, seed, tuning)
        done, partial, settings = folder / "scores.csv", folder / "scores.partial", self.settings
        job = (f"scoring {variant.name}/{seed}", folder / "eval.log")
        with self._lock(folder):
            if not done.exists():
                if self.env:
                    first = FIRST_TUNING_SEED if tuning else FIRST_SEED + seed * settings.episodes
                    self.jobs.run(*job, lerobot, "eval", self._eval_flags(checkpoint, folder, first))
                    read_evaluation(folder).to_csv(partial, index=False)
                else:
                    episodes = self.tuning_episodes if tuning else self.test_episodes
                    root = self.mixture.root.absolute()
                    self.jobs.run(
                        *job, score_held_out, checkpoint, root, episodes, settings.temperature, partial
                    )
                partial.rename(done)
        return pd.read_csv(done).assign(seed=seed)

    def _eval_flags(self, checkpoint: Path, folder: Path, first_seed: int) -> Flags:
        episodes, temperature = self.settings.episodes, self.settings.temperature
        return (
            {"eval.batch_size": min(50, episodes), "eval.use_async_envs": "false"}
            | {name: str(value).replace("{output_dir}", str(folder)) for name, value in self.env.items()}
            | {name: value for name, value in self.policy.items() if name == "policy.device"}
            | ({} if temperature is None else {"policy.temperature": temperature})
            | {
                "policy.path": checkpoint,
                "eval.n_episodes": episodes,
                "seed": first_seed,
                "output_dir": folder,
            }
        )
