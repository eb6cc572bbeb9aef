"""Lets Ctrl-C end the commands of other threads than the main one, as it ends their subprocesses.

Python tells only the main thread of a signal, and the handler belongs to the program. But a
terminal sends SIGINT to the whole process group. So an idle shell waits in that group, and its
death is the sign.
"""

from __future__ import annotations

import os
import signal
import subprocess
import threading

from . import _servers

# Only calls that can take any length of time are cancelled, so that a clean-up still happens.
LONG_METHODS = {
    "sandbox.exec", "tool.call", "process.wait", "process.read", "image.build", "image.pull"}

_lock = threading.Lock()
_shell: subprocess.Popen[bytes] | None = None


def _is_ignored() -> bool:
    return signal.getsignal(signal.SIGINT) == signal.SIG_IGN


def watch() -> None:
    """Makes sure that the next SIGINT is noticed. This is not for the main thread."""
    global _shell
    # A shell that started while the signal is ignored would ignore it for good.
    if _shell or _is_ignored():
        return
    with _lock:
        if _shell:
            return
        # It ends with this process, since its stdin does.
        _shell = subprocess.Popen(
            ["/bin/sh", "-c", "read line", "hutch-ctrl-c"], stdin=subprocess.PIPE, bufsize=0,
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, cwd="/", env={})
        threading.Thread(target=_wait, args=[_shell], name="hutch interrupts", daemon=True).start()


def _wait(shell: subprocess.Popen[bytes]) -> None:
    global _shell
    with shell:
        code = shell.wait()
        _shell = None
    if code in (-signal.SIGINT, 128 + signal.SIGINT) and not _is_ignored():
        for server in _servers.all_servers():
            server.cancel_interruptible_requests()


def _forget_parents_shell() -> None:
    global _lock, _shell
    if _shell and _shell.stdin:
        _shell.returncode = 0
        _shell.stdin.close()
    _lock, _shell = threading.Lock(), None


os.register_at_fork(after_in_child=_forget_parents_shell)
