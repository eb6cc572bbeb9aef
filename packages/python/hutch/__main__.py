"""The `hutch` command, which becomes the program that the wheel carries."""

import os
import signal
import sys

from ._servers import BUNDLED_PROGRAM


def main() -> None:
    # Python ignores these two signals, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv(BUNDLED_PROGRAM, [BUNDLED_PROGRAM, *sys.argv[1:]])


if __name__ == "__main__":
    main()
