#!/usr/bin/env python3
"""Usage: search.py BUILD_DIRECTORY [TREE], inside the embedded rig.

Times the tool search_files, called through `hutch mcp`, against ripgrep on the same files. Without
TREE it makes 50,000 files that resemble source code. Both must find the same number of results.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ROUNDS = 9
FILE_COUNT = 50_000
TARGET_RATIO = 2


@dataclass
class Case:
    name: str
    arguments: dict[str, str | bool]
    ripgrep_words: list[str]


def by_content(name: str, pattern: str, ignore_case: bool = False) -> Case:
    flags = ["--ignore-case"] if ignore_case else []
    return Case(name, {"pattern": pattern, "ignore_case": ignore_case}, [*flags, "-n", pattern])


# Each has few enough results that the tool shows them all, and so has to read every file.
CASES = [
    by_content("A literal", "request_firmware_direct"),
    by_content("A literal, ignoring case", "request_firmware_DIRECT", ignore_case=True),
    by_content("A regular expression", r"static\s+int\s+\w+_retry\(struct \w+"),
    by_content("An alternation", "ERR_SYS|PME_TURN_OFF|LINK_REQ_RST|CFG_BME_EVT"),
    Case("A name", {"glob": "*_reset*.c"}, ["--files", "--glob", "*_reset*.c"]),
]

RARE_LINES = [
    "\terror = request_firmware_direct(&image, name, device);",
    "static int send_retry(struct queue *queue)",
    "#define PME_TURN_OFF 0x10",
]
WORDS = """buffer cache check close config count data device direct entry error event file firmware
flags free get handle index init item length link list lock map name next node offset open page path
port queue read request result set size start state status stop table type value write""".split()
LINE_FORMS = [
    "static int {0}_{1}(struct {2} *{3})",
    "\tif (!{0}->{1} || {2}_{3} < 0)",
    "\t\treturn {0}_{1}({2}, &{3});",
    "\t{0}->{1} = {2}_{3};",
    "/* The {0} of the {1} must {2} before any {3}. */",
    "#define {4} 0x{5:04x}",
    "}}",
    "",
]


def make_line(chance: random.Random) -> str:
    words = chance.choices(WORDS, k=4)
    return chance.choice(LINE_FORMS).format(*words, "_".join(words).upper(), chance.getrandbits(16))


def make_tree(root: Path) -> None:
    """The files have about 8 KB each, and lie 25 to a directory, under some rules of .gitignore."""
    chance = random.Random(1)
    lines = [make_line(chance) for _ in range(20_000)]
    (root / ".git").mkdir(parents=True)
    (root / ".gitignore").write_text("".join(f"*.{word}\n/{word}-*/\n" for word in WORDS[:20]))
    for index in range(FILE_COUNT):
        directory = root / f"part{index // 1250}" / f"module{index // 25}"
        directory.mkdir(parents=True, exist_ok=True)
        start = chance.randrange(len(lines))
        content = lines[start : start + int(chance.expovariate(1 / 300))]
        is_rare = index % 500 == 0
        if is_rare:
            content += RARE_LINES
        name = f"{chance.choice(WORDS)}_{'reset' if is_rare else chance.choice(WORDS)}{index}.c"
        (directory / name).write_text("\n".join(content) + "\n")


class Server:
    def __init__(self, hutch: Path, tree: Path) -> None:
        image = os.environ["HUTCH_TEST_IMAGES"] + "busybox"
        words = [str(hutch), "mcp", "--image", image, "-v", f"{tree}:/workspace:ro"]
        self.process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        client = {"name": "bench", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        self.request("initialize", hello)

    def request(self, method: str, params: object) -> bytes:
        assert self.process.stdin and self.process.stdout
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()
        return self.process.stdout.readline()

    def count_results(self, case: Case) -> int:
        answer = self.request("tools/call", {"name": "search_files", "arguments": case.arguments})
        lines = json.loads(answer)["result"]["content"][0]["text"].splitlines()
        if "pattern" in case.arguments:
            return sum(line.partition(":")[0].isdigit() for line in lines)
        return len(lines)


def count_with_ripgrep(case: Case, tree: Path) -> int:
    flags = ["--no-config", "--hidden", "--no-require-git", *case.ripgrep_words, "--glob", "!.git"]
    result = subprocess.run(["rg", *flags, "."], cwd=tree, stdout=subprocess.PIPE, check=True)
    return len(result.stdout.splitlines())


def compare(case: Case, server: Server, tree: Path) -> None:
    turns: list[tuple[float, float]] = []
    # The first round fills the caches, and is not counted.
    for _ in range(ROUNDS + 1):
        began = time.perf_counter()
        found = server.count_results(case)
        middle = time.perf_counter()
        expected = count_with_ripgrep(case, tree)
        turns.append((middle - began, time.perf_counter() - middle))
        if found != expected:
            sys.exit(f"{case.name}: search_files found {found} results, and ripgrep {expected}")
    ours, theirs = (statistics.median(column) * 1000 for column in zip(*turns[1:]))
    verdict = "met" if ours <= TARGET_RATIO * theirs else "MISSED"
    print(f"| {case.name} | {ours:.0f} ms | {theirs:.0f} ms | {ours / theirs:.2f} | {verdict} |")


def main() -> None:
    if len(sys.argv) > 2:
        tree = Path(sys.argv[2]).resolve()
    else:
        tree = Path(os.environ["HUTCH_TEST_DIR"]) / "search-tree"
        make_tree(tree)
    server = Server(Path(sys.argv[1]) / "hutch", tree)
    print(f"\n| Search | `search_files` | ripgrep | Ratio | At most {TARGET_RATIO} |")
    print("|---|---|---|---|---|")
    # Leaving the block closes the server's input, and waits until it has destroyed its sandbox.
    with server.process:
        for case in CASES:
            compare(case, server, tree)


main()
