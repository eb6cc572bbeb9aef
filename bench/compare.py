#!/usr/bin/env python3
"""Compares the speed of two builds of hutch in one run, on the engine of the current rig.

Usage: with_rig.sh RIG BUILD compare.py BUILD BASELINE_BUILD [commands]

The builds take turns, so each round gives a pair of times from the same state of the machine. The
exit status is 1 if the build is measurably slower than the baseline in any row. With the word
"commands", only the commands of a running sandbox are compared.
"""

import json
import math
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Callable

# A row counts as slower only if its whole confidence interval lies above this ratio.
TOLERANCE = 1.03
BUSYBOX = os.environ["HUTCH_TEST_IMAGES"] + "busybox"
IMAGE = f"--image={BUSYBOX}"
NO_NETWORK = "--network=none"

# Maps the name of each row to its time in milliseconds.
Times = dict[str, float]


def elapsed_ms(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1000


def median_ms(count: int, action: Callable[[], object]) -> float:
    action()  # The other build's turn has cooled the caches.
    return statistics.median(elapsed_ms(action) for _ in range(count))


class Server:
    """`hutch serve` or `hutch mcp`, each of which answers a line of JSON-RPC with a line."""

    def __init__(self, argv: list[str], environment: dict[str, str]) -> None:
        self.process = subprocess.Popen(
            argv, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def call(self, method: str, **params: object) -> Any:
        assert self.process.stdin and self.process.stdout
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()
        answer = json.loads(self.process.stdout.readline())
        result = answer.get("result")
        if result is None or result.get("isError") or result.get("exitCode"):
            raise RuntimeError(f"{method} failed: {answer}")
        return result

    def call_tool(self, name: str, **arguments: object) -> None:
        self.call("tools/call", name=name, arguments=arguments)

    def close(self) -> None:
        self.process.communicate()


class Build:
    """One build, with its own state directory, a running sandbox, and both servers."""

    def __init__(self, label: str, directory: str, cleanup: ExitStack) -> None:
        self.program = os.path.abspath(f"{directory}/hutch")
        self.scratch = Path(os.environ["HUTCH_TEST_DIR"], label)
        self.scratch.mkdir()
        self.environment = {**os.environ, "HUTCH_HOME": str(self.scratch / "home")}
        # Both builds may share one Docker daemon, so their sandboxes need different ids.
        self.warm, self.cold = f"{label}-warm", f"{label}-cold"
        cleanup.callback(self.remove_state)

        options = [f"--id={self.warm}", IMAGE, NO_NETWORK]
        self.run("start", *options)
        self.run("exec", self.warm, "--", "truncate -s 128M large")
        self.serve = Server([self.program, "serve"], self.environment)
        cleanup.callback(self.serve.close)
        self.serve.call("sandbox.open", id=self.warm)
        self.mcp = Server([self.program, "mcp", *options], self.environment)
        cleanup.callback(self.mcp.close)

    def run(self, *words: str, check: bool = True) -> None:
        ended = subprocess.run(
            [self.program, *words],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        if check and ended.returncode != 0:
            raise RuntimeError(f"{self.program} {' '.join(words)}: {ended.stderr.decode()}")

    def time(self, *words: str) -> float:
        return elapsed_ms(lambda: self.run(*words))

    def remove_state(self) -> None:
        for sandbox in self.warm, self.cold:
            self.run("destroy", "--force", sandbox, check=False)
        # A normal user could not delete the unpacked image with `rm`.
        self.run("images", "rm", BUSYBOX, check=False)


def commands(build: Build) -> Times:
    def serve_exec() -> None:
        build.serve.call("sandbox.exec", sandbox=1, argv=["/bin/true"])

    return {
        "serve: a command": median_ms(50, serve_exec),
        "mcp: a command": median_ms(
            50, lambda: build.mcp.call_tool("execute_command", command="true")
        ),
        "hutch exec": median_ms(5, lambda: build.run("exec", build.warm, "--", "true")),
    }


def other_warm_calls(build: Build) -> Times:
    def write_and_read() -> None:
        build.mcp.call_tool("write_file", path="note", content="text\n")
        build.mcp.call_tool("read_file", path="note")

    return {
        "mcp: write and read a file": median_ms(10, write_and_read),
        "hutch --version": median_ms(10, lambda: build.run("--version")),
        "hutch info": build.time("info", "--json", build.warm),
    }


def lifecycle(build: Build) -> Times:
    return {
        "hutch start, with a network": build.time("start", f"--id={build.cold}", IMAGE),
        "hutch stop": build.time("stop", build.cold),
        "hutch exec, with a restart": build.time("exec", build.cold, "--", "true"),
        "hutch destroy": build.time("destroy", build.cold),
        "hutch run, with no network": build.time("run", IMAGE, NO_NETWORK, "--", "true"),
    }


def bulk_data(build: Build) -> Times:
    copy = build.scratch / "copy"
    times = {
        "256 MiB of stdout": build.time("exec", build.warm, "--", f"head -c {256 << 20} /dev/zero"),
        "hutch cp, 128 MiB out": build.time("cp", f"{build.warm}:large", str(copy)),
        "hutch cp, 128 MiB in": build.time("cp", str(copy), f"{build.warm}:copy"),
    }
    copy.unlink()
    build.run("exec", build.warm, "--", "rm copy")
    return times


def checkpoints(build: Build) -> Times:
    build.run("start", f"--id={build.cold}", IMAGE, NO_NETWORK)
    build.run("exec", build.cold, "--", "for i in $(seq 1000); do echo $i >$i; done")
    times = {"hutch checkpoint, 1,000 files": build.time("checkpoint", build.cold, "saved")}
    build.run("destroy", build.cold)
    times["hutch start --from"] = build.time(
        "start", f"--id={build.cold}", "--from=saved", NO_NETWORK
    )
    build.run("destroy", build.cold)
    build.run("checkpoints", "rm", "saved")
    return times


def review(build: Build) -> Times:
    project = build.scratch / f"project-{time.monotonic_ns()}"
    project.mkdir()
    for number in range(1, 1001):
        (project / str(number)).write_text("old\n")
    options = [f"--id={build.cold}", IMAGE, NO_NETWORK, f"--review={project}:/workspace"]
    times = {"hutch start --review, 1,000 files": build.time("start", *options)}
    build.run("exec", build.cold, "--", "for i in $(seq 901 1100); do echo new >>$i; done")
    times["hutch diff, 200 changes"] = build.time("diff", build.cold)
    times["hutch apply, 200 changes"] = build.time("apply", build.cold)
    build.run("destroy", build.cold)
    return times


def median_interval(values: list[float]) -> tuple[float, float]:
    """Returns a 99% confidence interval of the median. It assumes nothing of the distribution."""
    count = len(values)
    dropped = 0
    while sum(math.comb(count, below) for below in range(dropped + 2)) <= 0.005 * 2**count:
        dropped += 1
    ordered = sorted(values)
    return ordered[dropped], ordered[-1 - dropped]


def compare(scenario: Callable[[Build], Times], rounds: int, build: Build, baseline: Build) -> bool:
    """Prints the rows of one scenario, and returns whether the build is slower in any of them."""
    samples: dict[Build, dict[str, list[float]]] = {
        build: defaultdict(list),
        baseline: defaultdict(list),
    }
    turns = [build, baseline]
    for _ in range(rounds):
        turns.reverse()  # Going first may be an advantage, so the builds alternate.
        for turn in turns:
            for row, ms in scenario(turn).items():
                samples[turn][row].append(ms)

    is_slower = False
    for row, times in samples[build].items():
        baseline_times = samples[baseline][row]
        ratios = [ms / baseline_ms for ms, baseline_ms in zip(times, baseline_times)]
        low, high = median_interval(ratios)
        verdict = ""
        if low > TOLERANCE:
            verdict, is_slower = "**slower**", True
        elif high < 1 / TOLERANCE:
            verdict = "faster"
        print(
            f"| {row} | {statistics.median(times):.2f} | {statistics.median(baseline_times):.2f} "
            f"| {statistics.median(ratios):.2f} | {low:.2f} to {high:.2f} | {verdict} |",
            flush=True,
        )
    return is_slower


def can_review(directory: str) -> bool:
    """Builds without `hutch undo` have review volumes only on the embedded engine."""
    words = [f"{directory}/hutch", "undo", "--help"]
    usage = subprocess.run(words, capture_output=True, check=False)
    return os.environ["HUTCH_ENGINE"] == "embedded" or usage.returncode == 0


def main() -> int:
    traits = os.environ["HUTCH_TEST_TRAITS"].split()
    scenarios = [(commands, 31), (other_warm_calls, 31), (lifecycle, 21), (bulk_data, 11)]
    if "checkpoints" in traits:
        scenarios.append((checkpoints, 21))
    if "review" in traits and can_review(sys.argv[2]):
        scenarios.append((review, 21))
    if sys.argv[3:] == ["commands"]:
        scenarios = [(commands, 11)]

    print(f"\n| {os.environ['HUTCH_ENGINE']} | Build, ms | Baseline, ms | Ratio | 99% interval | |")
    print("|---|---|---|---|---|---|")
    with ExitStack() as cleanup:
        build = Build("new", sys.argv[1], cleanup)
        baseline = Build("old", sys.argv[2], cleanup)
        slower = [compare(scenario, rounds, build, baseline) for scenario, rounds in scenarios]
    return 1 if any(slower) else 0


if __name__ == "__main__":
    sys.exit(main())
