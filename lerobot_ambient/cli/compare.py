"""`lerobot-ambient compare`."""

import re

import draccus
from lerobot.envs import EnvConfig
from lerobot.utils.import_utils import register_third_party_plugins

from ..comparison.output import save, table
from ..comparison.settings import Flags, Settings
from ..comparison.study import Study
from ..errors import AmbientError

_OURS_TO_SET = ("policy.type", "policy.push_to_hub", "policy.repo_id", "eval.n_episodes")


def run(args: list[str]) -> None:
    own, words = [], iter(args)
    policy: Flags = {}
    env: Flags = {}
    for word in words:
        if flag := re.fullmatch(r"--((policy|env|eval)\.[^=]+)(?:=(.*))?", word, re.DOTALL):
            (policy if flag[2] == "policy" else env)[flag[1]] = (
                next(words, "") if flag[3] is None else flag[3]
            )
        else:
            own.append(word)
    settings = draccus.parse(Settings, args=own, prog="lerobot-ambient compare")
    if taken := [f"--{name}" for name in _OURS_TO_SET if name in policy | env]:
        raise AmbientError(f"Leave out {', '.join(taken)}, which a comparison sets itself.")
    register_third_party_plugins()
    if env and env.get("env.type") not in (known := EnvConfig.get_known_choices()):
        raise AmbientError(
            f"--env.type must be one of {', '.join(sorted(known))}; got {env.get('env.type')}."
        )
    try:
        results = Study(settings, policy, env).run(lambda line: print(line, flush=True))
    except KeyboardInterrupt:
        raise AmbientError("Stopped. Run the same command to resume.") from None
    save(results, settings.folder)
    print(f"\n{table(results)}\nJSON, figure and checkpoints: {settings.folder}")
