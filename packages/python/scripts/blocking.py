"""Writes the blocking API in hutch/_sync, by taking `async` and `await` out of hutch/_async."""

import re

# Each folder has its own version of this file, which holds all that differs between the two.
WRITTEN_BY_HAND = "waiting.py"

REPLACEMENTS = [
    (r"\b(async|await) ", ""),
    (r"\bAsync(?=[A-Z])", ""),
    (r"\bStopAsyncIteration\b", "StopIteration"),
    (r"\b__a(enter|exit|iter|next)__\b", r"__\1__"),
]


def write_modules(package):
    for old in (package / "_sync").glob("*.py"):
        if old.name != WRITTEN_BY_HAND:
            old.unlink()
    for source in (package / "_async").glob("*.py"):
        if source.name == WRITTEN_BY_HAND:
            continue
        text = source.read_text()
        for pattern, replacement in REPLACEMENTS:
            text = re.sub(pattern, replacement, text)
        header = f"# Generated from _async/{source.name} by scripts/blocking.py.\n"
        (package / "_sync" / source.name).write_text(header + text)
