"""Copies the manual into the folder that Zensical reads, laid out as in the repository.

So the README is the home page, and the same links work in both. Zensical cannot read the repository
itself, since it walks through every folder and can hang in a virtual environment.
"""

import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MANUAL = ROOT / ".manual"
BESIDE_DOCS = "README.md", "CHANGELOG.md", "CONTRIBUTING.md", "CITATION.cff", "LICENSE"
CODE, LINK = re.compile(r"(?s)```.*?```|`[^`]*`"), re.compile(r"\]\((?!\w+:)([^)#\s]+)")


def dead_links(sources: list[Path]) -> Iterator[str]:
    """Zensical checks links to pages and pictures, but not to other files."""
    for page in (each for each in sources if each.suffix == ".md"):
        for link in LINK.findall(CODE.sub("", page.read_text(encoding="utf-8"))):
            if (page.parent / link).resolve() not in sources:
                yield f"{page.relative_to(ROOT)} links to {link}, which is not in the site."


if __name__ == "__main__":
    sources = [ROOT / name for name in BESIDE_DOCS]
    sources += [each for each in ROOT.glob("docs/**/*.*") if each.suffix not in (".py", ".pyc")]
    if problems := list(dead_links(sources)):
        sys.exit("\n".join(problems))
    copies = {MANUAL / source.relative_to(ROOT): source for source in sources}
    for old in list(MANUAL.rglob("*")):  # The folders stay, since a server may be watching them.
        if old.is_file() and old not in copies:
            old.unlink()
    for copy, source in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
