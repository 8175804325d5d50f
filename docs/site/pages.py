"""MkDocs hooks that bring the README, and other linked files outside docs/, into the site.

Links are written to work in the repository. Here they are pointed at the site's pages instead.
"""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

DOCS = Path(__file__).resolve().parents[1]
ROOT = DOCS.parent
LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")


def on_files(files: Files, config: MkDocsConfig) -> None:
    waiting = [ROOT / "README.md", *DOCS.glob("*.md")]
    seen = set(waiting)

    def repointed(link: re.Match[str]) -> str:
        target = (source.parent / link[0]).resolve()
        if not (target.is_file() and target.is_relative_to(ROOT)):
            return link[0]  # which MkDocs then reports
        if target not in seen and not target.is_relative_to(DOCS):
            seen.add(target)
            waiting.append(target)
        return Path(os.path.relpath(_place(target), _place(source).parent)).as_posix()

    while waiting:
        source = waiting.pop()
        text, name = source.read_text(encoding="utf-8"), _place(source).as_posix()
        if source.suffix == ".md":
            text, inclusion = LINK.sub(repointed, text), InclusionLevel.INCLUDED
        else:
            text = f"# {source.name}\n\n````{source.suffix[1:]}\n{text}````\n"
            inclusion = InclusionLevel.NOT_IN_NAV
        if old := files.get_file_from_path(name):
            files.remove(old)
        files.append(File.generated(config, name, content=text, inclusion=inclusion))


def _place(path: Path) -> Path:
    """Where a file of the repository lies in the site."""
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS)
    name = "index.md" if path == ROOT / "README.md" else path.relative_to(ROOT).as_posix()
    return Path(name.removesuffix(".md") + ".md")
