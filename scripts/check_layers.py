#!/usr/bin/env python3
"""Checks the source against src/layers.txt, and for include cycles and crowded folders.

Usage: check_layers.py [PROJECT_DIRECTORY]
"""

import posixpath
import re
import sys
from collections import Counter, deque
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Optional

CROWDED_FOLDER_FILES = 30
INCLUDE_LINE = re.compile(r'^\s*#\s*include\s*(["<])([^">]+)[">]', re.MULTILINE)

# Maps each source file to the project's files that it includes. All are named as in an #include.
Includes = dict[str, list[str]]
# Maps each module to the modules that it uses, each with a description of one include that does so.
ModuleGraph = dict[str, dict[str, str]]


def module_of(file: str) -> str:
    return posixpath.splitext(file)[0]


@dataclass(frozen=True)
class Layer:
    name: str
    height: int
    # If this is not empty, it names the only other layers that this one may include.
    only: tuple[str, ...]

    def contains(self, file: str) -> bool:
        if self.name.endswith("/"):
            return file.startswith(self.name)
        if self.name.endswith("/*"):
            return posixpath.dirname(file) == posixpath.dirname(self.name)
        return module_of(file) == self.name


class Rules:
    """The contents of layers.txt."""

    def __init__(self, text: str) -> None:
        self.layers: list[Layer] = []
        self.exceptions: set[tuple[str, ...]] = set()
        for height, line in enumerate(text.splitlines()):
            entries, _, only = line.partition("#")[0].partition(" only ")
            names = entries.split()
            if names[:1] == ["allow"]:
                self.exceptions.add(tuple(names[1:]))
            else:
                self.layers += [Layer(name, height, tuple(only.split())) for name in names]

    def layer_of(self, file: str) -> Optional[Layer]:
        matches = [layer for layer in self.layers if layer.contains(file)]
        return max(matches, key=lambda layer: len(layer.name), default=None)


def read_includes(project: Path) -> Includes:
    paths = {
        path.relative_to(root).as_posix(): path
        for root in (project / "include", project / "src")
        for path in sorted(root.rglob("*.[ch]"))
    }
    includes: Includes = {}
    for file, path in paths.items():
        includes[file] = []
        for delimiter, name in INCLUDE_LINE.findall(path.read_text(encoding="utf-8")):
            # The compiler looks for a name in quotes beside the including file first.
            beside = posixpath.normpath(posixpath.join(posixpath.dirname(file), name))
            if delimiter == '"' and beside in paths:
                includes[file].append(beside)
            elif name in paths:
                includes[file].append(name)
    return includes


def why_forbidden(user: Layer, used: Layer) -> Optional[str]:
    """Returns the cause and the remedy if `user` may not include `used`."""
    if used == user:
        return None
    if used.height > user.height:
        return (
            f"{used.name} is above {user.name}. "
            "Move the shared code down to a lower layer, or have the caller pass it in."
        )
    if used.height == user.height:
        return (
            f"{used.name} is beside {user.name}, and neither may include the other. "
            "Move the shared code to a layer below both."
        )
    if user.only and used.name not in user.only:
        return (
            f"{user.name} may include only {', '.join(user.only)}. "
            "Use what those offer, or move the shared code into one of them."
        )
    return None


def layer_violations(includes: Includes, rules: Rules) -> Iterator[str]:
    for file, headers in includes.items():
        user = rules.layer_of(file)
        if user is None:
            yield f"{file} is in no layer. Move it, or add its folder to src/layers.txt."
            continue
        for header in headers:
            used = rules.layer_of(header)
            if used is None or (file, header) in rules.exceptions:
                continue
            reason = why_forbidden(user, used)
            if reason:
                yield f"{file} includes {header}, but {reason}"


def shortest_cycle(graph: ModuleGraph, start: str) -> list[str]:
    """Returns the modules on the shortest way from `start` back to itself, if there is one."""
    seen = {start}
    routes = deque([[start]])
    while routes:
        route = routes.popleft()
        for module in graph[route[-1]]:
            if module == start:
                return route
            if module not in seen:
                seen.add(module)
                routes.append(route + [module])
    return []


def include_cycles(includes: Includes) -> Iterator[str]:
    graph: ModuleGraph = {module_of(file): {} for file in includes}
    for file, headers in includes.items():
        for header in headers:
            if module_of(header) != module_of(file):
                graph[module_of(file)][module_of(header)] = f"{file} includes {header}"

    reported: set[str] = set()
    for start in graph:
        if start in reported:
            continue
        cycle = shortest_cycle(graph, start)
        if cycle:
            reported.update(cycle)
            steps = [graph[user][used] for user, used in zip(cycle, cycle[1:] + [start])]
            yield (
                f"Include cycle: {'; '.join(steps)}. "
                "Move what these modules share into a module of its own, or merge them."
            )


def crowded_folders(includes: Includes) -> Iterator[str]:
    for folder, count in Counter(posixpath.dirname(file) for file in includes).items():
        if count >= CROWDED_FOLDER_FILES:
            yield (
                f"{folder}/ holds {count} source files, and the most allowed is "
                f"{CROWDED_FOLDER_FILES - 1}. Group them into subfolders."
            )


def main() -> int:
    project = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]
    rules = Rules((project / "src/layers.txt").read_text(encoding="utf-8"))
    includes = read_includes(project)
    problems = [
        *layer_violations(includes, rules),
        *include_cycles(includes),
        *crowded_folders(includes),
    ]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
