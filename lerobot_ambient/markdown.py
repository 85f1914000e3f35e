"""The parts that a mixture's page on the Hub and a policy's have in common."""

import html
import re

from .profile import SourceNote


def as_text(text: str) -> str:
    """`text` on one line, with nothing that Markdown or HTML would act on."""
    return re.sub(r"([\\`*_\[\]|#!~$:@])", r"\\\1", html.escape(" ".join(text.split()), quote=False))


def sources_table(sources: list[SourceNote]) -> str:
    """Each source with its commit, licence, share and window."""
    rows = [
        "| Source | Commit | Licence | Kind | Episodes | Share | Trains at |",
        "|---|---|---|---|--:|--:|---|",
    ]
    for source in sources:
        name, commit = as_text(source.repo_id), "a local folder"
        if source.commit:
            name = f"[{name}](https://huggingface.co/datasets/{source.repo_id}/tree/{source.commit})"
            commit = f"`{source.commit}`"
        rows.append(
            f"| {name} | {commit} | {as_text(source.license or 'not stated')} | {source.kind} "
            f"| {source.episodes:,} | {source.share:.1%} | {as_text(source.window)} |"
        )
    return "\n".join(rows)
