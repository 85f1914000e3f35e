"""The README of a mixture on the Hub."""

from huggingface_hub import DatasetCardData

from ..markdown import as_text, sources_table
from .stored import Mixture


def dataset_card(mixture: Mixture) -> str:
    header = DatasetCardData(task_categories=["robotics"], tags=["LeRobot", "lerobot-ambient", "mixture"])
    tasks = list(dict.fromkeys(text for source in mixture.sources for text in source.tasks.values()))
    return "\n".join(
        [
            f"---\n{header.to_yaml()}\n---\n\n# {as_text(mixture.repo_id)}\n",
            "A mixture of LeRobot datasets, made with lerobot-ambient. It holds no recordings: training",
            "fetches them from the commits below, each under its own licence. With the plugin installed:\n",
            f"```bash\nlerobot-train --policy.type=ambient_diffusion --dataset.repo_id={mixture.repo_id} \\",
            "  --policy.repo_id=<you>/<policy>\n```\n",
            sources_table(mixture.profile.sources),
            "\n## Tasks\n",
            *(f"- {as_text(task)}" for task in tasks[:50]),
            *[f"- and {len(tasks) - 50:,} more"] * (len(tasks) > 50),
            "",
        ]
    )
