#!/usr/bin/env python3
"""Usage: agent.py BUILD_DIRECTORY, inside the embedded rig and a network namespace of its own.

Times Claude Code on a terminal, through `hutch agent` and bare, in a git project of 5,000 files.
The agent only prints its version, so the times hold little besides its start and what hutch adds.
"""

import os
import select
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROUNDS = 31
FIRST_RUN_ROUNDS = 5
FILE_COUNT = 5000
EDIT_COUNT = 10
TARGET_MS = 100
HANG_SECONDS = 120
VERSION_END = b"(Claude Code)"
BARE = ["claude", "--dangerously-skip-permissions", "--version"]
THROUGH_HUTCH = ["hutch", "agent", "claude", "--", "--version"]


@dataclass
class Run:
    start_ms: float  # until the agent's output arrives
    end_ms: float  # from then until the command has exited


def set_environment(build: Path, scratch: Path) -> None:
    """Puts the pinned agent on PATH, and hides the caller's own keys and settings from it."""
    (program,) = build.glob("clients/node_modules/@anthropic-ai/claude-code-linux-*64/claude")
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "CLAUDE_", "XDG_CONFIG_")):
            del os.environ[name]
    (scratch / "home").mkdir()
    os.environ["HOME"] = str(scratch / "home")
    os.environ["PATH"] = f"{program.parent}:{os.environ['PATH']}"
    os.environ["ANTHROPIC_API_KEY"] = "sk-ant-made-up-for-the-benchmark"
    os.environ["ANTHROPIC_BASE_URL"] = "http://127.0.0.1:7001"


def source_file(project: Path, number: int) -> Path:
    return project / f"module{number // 50}" / f"file{number}.c"


def make_project(project: Path) -> Path:
    for number in range(FILE_COUNT):
        path = source_file(project, number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"int value_{number};\n" * 200)
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    for words in "init --quiet", "add .", "commit --quiet --message=first":
        subprocess.run([*git, *words.split()], cwd=project, check=True)
    # Otherwise the disk would be written to during a measurement.
    os.sync()
    return project


def edit(project: Path) -> Path:
    for number in range(0, FILE_COUNT, FILE_COUNT // EDIT_COUNT):
        with source_file(project, number).open("a") as file:
            file.write("int edited;\n")
    return project


def wait_for_version(terminal: int, exited: int) -> bool:
    output = b""
    while VERSION_END not in output:
        ready, _, _ = select.select([terminal, exited], [], [], HANG_SECONDS)
        if terminal not in ready:
            return False
        output += os.read(terminal, 4096)
    return True


def run(words: list[str], project: Path) -> Run:
    terminal, inside = os.openpty()
    with tempfile.TemporaryFile("w+") as messages:
        began = time.perf_counter()
        process = subprocess.Popen(words, cwd=project, stdin=inside, stdout=inside, stderr=messages)
        # Popen.wait() with a timeout polls, which would add to the time.
        exited = os.pidfd_open(process.pid)
        has_printed = wait_for_version(terminal, exited)
        printed = time.perf_counter()
        if not has_printed or not select.select([exited], [], [], HANG_SECONDS)[0]:
            process.kill()
        ended = time.perf_counter()
        if process.wait() != 0 or not has_printed:
            messages.seek(0)
            sys.exit(f"`{' '.join(words)}` failed or hung:\n{messages.read()}")
    for descriptor in terminal, inside, exited:
        os.close(descriptor)
    return Run((printed - began) * 1000, (ended - printed) * 1000)


def take_turns(rounds: int, prepare: Callable[[int], Path]) -> list[tuple[Run, Run]]:
    """Returns a run through hutch and a bare one for each round, in the project from `prepare`."""
    turns = []
    for number in range(rounds):
        project = prepare(number)
        turns.append((run(THROUGH_HUTCH, project), run(BARE, project)))
    return turns


def print_row(name: str, times: list[tuple[float, float]], has_target: bool = False) -> None:
    ours, bare = (statistics.median(column) for column in zip(*times))
    verdict = ""
    if has_target:
        verdict = f"At most {TARGET_MS} ms: {'met' if ours - bare <= TARGET_MS else 'MISSED'}"
    figures = f"{ours:.0f} | {bare:.0f} | {ours - bare:.0f} | {ours / bare:.1f}"
    print(f"| {name} | {figures} | {verdict} |", flush=True)


def starts(turns: list[tuple[Run, Run]]) -> list[tuple[float, float]]:
    return [(ours.start_ms, bare.start_ms) for ours, bare in turns]


def main() -> None:
    scratch = Path(os.environ["HUTCH_TEST_DIR"])
    set_environment(Path(sys.argv[1]).resolve(), scratch)
    project = make_project(scratch / "project")
    # In these rounds hutch tries the agent, and sees the project for the first time.
    take_turns(2, lambda _: project)

    print("\n| Claude Code | `hutch agent`, ms | Bare, ms | Added, ms | Ratio | Target |")
    print("|---|---|---|---|---|---|")
    unchanged = take_turns(ROUNDS, lambda _: project)
    print_row("A start in a project that hutch has seen", starts(unchanged), has_target=True)
    edited = take_turns(ROUNDS, lambda _: edit(project))
    print_row(f"The same, after {EDIT_COUNT} edits on the host", starts(edited), has_target=True)
    first = take_turns(FIRST_RUN_ROUNDS, lambda number: make_project(scratch / f"new{number}"))
    print_row("The first start in a project", starts(first))
    ends = [(ours.end_ms, bare.end_ms) for ours, bare in unchanged]
    print_row("From the agent's last output to the exit", ends)


main()
