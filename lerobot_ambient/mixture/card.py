"""The README of a mixture on the Hub."""

import html
import re

from huggingface_hub import DatasetCardData

from .stored import Mixture


def dataset_card(mixture: Mixture) -> str:
    """Lists each source with its commit, licence, share and window."""
    header = DatasetCardData(
        task_categories=["robotics"], tags=["LeRobot", "lerobot-ambient", "mixture"]
    ).to_yaml()
    rows = [
        f"| [{_text(source.repo_id)}](https://huggingface.co/datasets/{source.repo_id}/tree/{source.commit}) "
        f"| `{source.commit}` | {_text(source.license or 'not stated')} | {row.kind} | {row.episodes:,} "
        f"| {row.share:.1%} | {_text(row.window)} |"
        for source, row in zip(mixture.sources, mixture.summary().itertuples(), strict=True)
    ]
    tasks = list(dict.fromkeys(text for source in mixture.sources for text in source.tasks.values()))
    return "\n".join(
        [
            f"---\n{header}\n---\n\n# {_text(mixture.repo_id)}\n",
            "A mixture of LeRobot datasets, made with lerobot-ambient. It holds no recordings: training",
            "fetches them from the commits below, each under its own licence. With the plugin installed:\n",
            f"```bash\nlerobot-train --policy.type=ambient_diffusion --dataset.repo_id={mixture.repo_id} \\",
            "  --policy.repo_id=<you>/<policy>\n```\n",
            "| Source | Commit | Licence | Kind | Episodes | Share | Trains at |",
            "|---|---|---|---|--:|--:|---|",
            *rows,
            "\n## Tasks\n",
            *(f"- {_text(task)}" for task in tasks[:50]),
            *[f"- and {len(tasks) - 50:,} more"] * (len(tasks) > 50),
            "",
        ]
    )


def _text(text: str) -> str:
    """`text` on one line, with nothing that Markdown or HTML would act on."""
    return re.sub(r"([\\`*_\[\]|#!~$:@])", r"\\\1", html.escape(" ".join(text.split()), quote=False))
