#!/usr/bin/env python3
"""Checks that each relative link in the manual leads to a file, and its anchor to a heading.

Usage: check_links.py [ROOT]
"""

import functools
import re
import sys
from pathlib import Path
from urllib.parse import unquote

FENCED_CODE = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
INLINE_CODE = re.compile(r"`[^`\n]*`")
HEADING = re.compile(r"^#+ +(.*)", re.MULTILINE)
TARGET = re.compile(r"""\]\(([^)\s]+)|\b(?:src|href)="([^"]+)""")


def prose_of(page):
    """Returns the page's text with its blocks of code made blank, so that line numbers hold."""
    text = page.read_text(encoding="utf-8")
    return FENCED_CODE.sub(lambda block: "\n" * block[0].count("\n"), text)


@functools.cache
def anchors_of(page):
    """Returns the anchors that GitHub gives the page's headings."""
    anchors = set()
    for heading in HEADING.findall(prose_of(page)):
        words = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", heading).strip().lower()
        anchor = first_choice = re.sub(r"[^\w -]", "", words).replace(" ", "-")
        repeats = 0
        while anchor in anchors:
            repeats += 1
            anchor = f"{first_choice}-{repeats}"
        anchors.add(anchor)
    return anchors


def relative_links_of(page):
    """Yields the line number and the target of each link that is not a URL."""
    for number, line in enumerate(prose_of(page).splitlines(), 1):
        for markdown, html in TARGET.findall(INLINE_CODE.sub("", line)):
            if not re.match(r"[a-z]+:", markdown or html):
                yield number, markdown or html


def problem_with(target, page):
    path, _, anchor = unquote(target).partition("#")
    file = page.parent / path if path else page
    if not file.exists():
        return "there is no such file"
    if anchor and (file.suffix != ".md" or anchor not in anchors_of(file)):
        return "there is no such heading"
    return None


def main():
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[3]
    checked = broken = 0
    for page in [root / "README.md", root / "CHANGELOG.md", *sorted(root.glob("docs/**/*.md"))]:
        for number, target in relative_links_of(page):
            checked += 1
            if problem := problem_with(target, page):
                broken += 1
                print(f"{page.relative_to(root)}:{number}: {target}: {problem}")
    print(f"{checked} links, {broken} broken")
    return 1 if broken or not checked else 0


if __name__ == "__main__":
    sys.exit(main())
