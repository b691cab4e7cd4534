"""Fails if a Markdown file links to a file or a heading that is not there, or the README omits a page."""

import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path


def prose(page: Path) -> Iterator[tuple[int, str]]:
    """The numbered lines outside blocks of code."""
    is_code = False
    for number, line in enumerate(page.read_text("utf-8").splitlines(), 1):
        if line.lstrip().startswith("```"):
            is_code = not is_code
        elif not is_code:
            yield number, line


def anchors(page: Path) -> set[str]:
    """As GitHub names them: a repeated heading gets a number."""
    headings = (match[1] for _, line in prose(page) if (match := re.match(r"#+ (.*)", line)))
    counts = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{name}-{repeat}" if repeat else name for name, count in counts.items() for repeat in range(count)}


def links(page: Path) -> Iterator[tuple[int, Path, str]]:
    for number, line in prose(page):
        for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`]*`", "", line)):
            file, _, anchor = link.partition("#")
            yield number, page.parent / file if file else page, anchor


def faults(pages: list[Path]) -> Iterator[str]:
    for page in pages:
        for number, file, anchor in links(page):
            if not file.exists():
                yield f"{page}:{number}: there is no {file}"
            elif anchor and anchor not in anchors(file):
                yield f"{page}:{number}: {file} has no heading #{anchor}"
    listed = {file for _, file, _ in links(Path("README.md"))}
    yield from (f"README.md does not list {page}" for page in pages if page.parts[0] == "docs" and page not in listed)


if __name__ == "__main__":
    tracked = subprocess.check_output(["git", "ls-files", "*.md"], text=True).splitlines()
    sys.exit("\n".join(faults([Path(name) for name in tracked])) or None)
