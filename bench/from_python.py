"""Measures commands, forks and checkpoints through the Python package, on the embedded engine.

Usage: run.sh BUILD_DIRECTORY python docker embedded

The two sides of each row take turns, so both meet the same state of the machine. Without the rig
"docker", the rows that compare with Docker are left out.
"""

import fcntl
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import hutch

IMAGE = os.environ["IMAGE_embedded"]
DOCKER_IMAGE = os.environ.get("IMAGE_docker")
MIB = 1 << 20
GIB = 1 << 30
CHAIN_LENGTH = 50
PREPARE = "for i in $(seq 1000); do echo $i >/tmp/$i; done"

Action = Callable[[], object]


def elapsed_ms(action: Action) -> float:
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1000


def medians_ms(rounds: int, *sides: tuple[Action, int]) -> list[float]:
    """Each side is an action, and how often it runs in a round."""
    samples: list[list[float]] = [[] for _ in sides]
    turns = list(zip(sides, samples))
    for _ in range(rounds):
        turns.reverse()  # Going first may be an advantage, so the sides alternate.
        for (action, count), times in turns:
            times.extend(elapsed_ms(action) for _ in range(count))
    return [statistics.median(times) for times in samples]


def print_row(name: str, ms: float, peer: str, peer_ms: float, ratio: str, target: str) -> None:
    print(f"| {name} | {ms:.2f} | {peer} | {peer_ms:.2f} | {ratio} | {target} |", flush=True)


def report_at_most(limit: float, name: str, ms: float, peer: str, peer_ms: float) -> None:
    target = f"At most {limit}" + (": **missed**" if ms / peer_ms > limit else "")
    print_row(name, ms, peer, peer_ms, f"{ms / peer_ms:.2f}", target)


def run(box: hutch.Sandbox, command: str | list[str]) -> None:
    result = box.run(command)
    if not result.success:
        raise RuntimeError(f"{command} failed: {result.stderr}")


def docker(*words: str) -> str:
    return subprocess.run(["docker", *words], check=True, capture_output=True, text=True).stdout


def save(name: str, command: str, parent: str | None = None) -> None:
    with hutch.Sandbox(image=IMAGE, from_checkpoint=parent, network="none") as box:
        run(box, command)
        box.stop()
        box.checkpoint(name)


def fork_run_destroy(checkpoint: str) -> None:
    with hutch.Sandbox(from_checkpoint=checkpoint, network="none") as box:
        run(box, ["true"])


def wait_for_disk() -> None:
    """A deletion in the background holds the lock of its directory until it has finished."""
    for directory in Path(os.environ["HUTCH_HOME"], "embedded/scratch").iterdir():
        with suppress(FileNotFoundError), ExitStack() as cleanup:
            fd = os.open(directory, os.O_RDONLY)
            cleanup.callback(os.close, fd)
            fcntl.flock(fd, fcntl.LOCK_EX)
    os.sync()


def measure_command() -> None:
    with hutch.Sandbox(image="host", network="none") as box:
        inside, bare = medians_ms(
            40, (lambda: run(box, ["true"]), 50), (lambda: subprocess.run(["true"], check=True), 50)
        )
    report_at_most(1.5, '`box.run(["true"])`', inside, '`subprocess.run(["true"])`', bare)


def measure_fork(docker_image: str) -> None:
    def in_three_calls() -> None:
        docker("run", "--detach", "--network=none", "--name=fork", "ready", "sleep", "1000")
        docker("exec", "fork", "true")
        docker("rm", "--force", "fork")

    def in_one_call() -> None:
        docker("run", "--rm", "--network=none", "ready", "true")

    save("ready", PREPARE)
    docker("run", "--network=none", "--name=setup", docker_image, "sh", "-c", PREPARE)
    docker("commit", "setup", "ready")
    docker("rm", "setup")
    # Ten forks run in a row, so that they compete with each other's deletions in the background.
    ms, three_calls_ms, one_call_ms = medians_ms(
        15, (lambda: fork_run_destroy("ready"), 10), (in_three_calls, 1), (in_one_call, 1)
    )
    name = "Fork, run and destroy"
    target = "At least 30" + (": **missed**" if three_calls_ms / ms < 30 else "")
    print_row(name, ms, "`docker run -d`, `exec` and `rm -f`", three_calls_ms,
              f"{three_calls_ms / ms:.1f} times as fast", target)
    print_row(name, ms, "`docker run --rm`", one_call_ms,
              f"{one_call_ms / ms:.1f} times as fast", "")
    docker("rmi", "ready")
    hutch.remove_checkpoint("ready")


def time_saves(sizes: list[int], file_bytes: int) -> dict[int, float]:
    """Fills and stops a new sandbox of each size, and saves them in that order."""
    with ExitStack() as cleanup:
        boxes = {}
        for size in sizes:
            box = boxes[size] = cleanup.enter_context(hutch.Sandbox(image="host", network="none"))
            run(box, f"head -c {size} /dev/zero | split -a 4 -b {file_bytes}")
            box.stop()
        times = {}
        for size, box in boxes.items():
            wait_for_disk()
            times[size] = elapsed_ms(lambda: box.checkpoint(f"saved-{size}"))
    for size in sizes:
        hutch.remove_checkpoint(f"saved-{size}")
    return times


def measure_save(shape: str, file_bytes: int) -> None:
    rounds = [time_saves(sizes, file_bytes) for sizes in [[GIB, MIB], [MIB, GIB]] * 4]
    large, small = (statistics.median(times[size] for times in rounds) for size in (GIB, MIB))
    report_at_most(2, f"Saving 1 GiB in {shape}", large, "Saving 1 MiB", small)


def measure_chain() -> None:
    names = [f"chain-{number}" for number in range(CHAIN_LENGTH)]
    for parent, name in zip([None, *names], names):
        save(name, f"mkdir {name}; cd {name}; touch $(seq 20)", parent)
    wait_for_disk()
    last, first = medians_ms(
        40, (lambda: fork_run_destroy(names[-1]), 3), (lambda: fork_run_destroy(names[0]), 3)
    )
    name = f"Fork, run and destroy from the last of a chain of {CHAIN_LENGTH}"
    print_row(name, last, "From the first", first, f"{last / first:.2f}", "")
    for name in names:
        hutch.remove_checkpoint(name)


def main() -> None:
    print("\n| From Python | ms | Against | ms | Ratio | Target |\n|---|---|---|---|---|---|")
    measure_command()
    if DOCKER_IMAGE:
        measure_fork(DOCKER_IMAGE)
    measure_chain()
    measure_save("one file", GIB)
    measure_save("32,768 files", 32 << 10)


if __name__ == "__main__":
    main()
