"""Usage: search_sandbox.py PID, with a text on stdin

Prints where the text is in the memory of the processes that share the PID namespace of PID, and in
their files outside /usr. The search runs on the host, so that it never brings the text inside.
"""

import contextlib
import os
import pathlib
import sys


def regions(process):
    # A zombie has no memory.
    with contextlib.suppress(ProcessLookupError), open(process / "mem", "rb", 0) as memory:
        for line in (process / "maps").read_text().splitlines():
            span, rights = line.split()[:2]
            start, end = (int(address, 16) for address in span.split("-"))
            if rights.startswith("rw"):
                with contextlib.suppress(OSError, OverflowError):
                    yield os.pread(memory.fileno(), end - start, start)


def namespace_of(process):
    with contextlib.suppress(OSError):
        return os.readlink(process / "ns/pid")


def main():
    text = sys.stdin.buffer.read().strip()
    first = pathlib.Path("/proc", sys.argv[1])
    namespace = os.readlink(first / "ns/pid")
    for process in pathlib.Path("/proc").glob("[0-9]*"):
        if namespace_of(process) == namespace and any(text in each for each in regions(process)):
            print("memory of", (process / "comm").read_text().strip())
    root = f"{first}/root/"
    for directory, subdirectories, names in os.walk(root):
        if directory == root:
            subdirectories[:] = set(subdirectories) - {"usr", "proc", "sys", "dev"}
        for path in (pathlib.Path(directory, name) for name in names):
            if not path.is_symlink() and path.is_file() and text in path.read_bytes():
                print("file", path.relative_to(root))


main()
