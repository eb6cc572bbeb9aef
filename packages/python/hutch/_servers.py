"""Chooses the server for a call, and ends servers.

A server takes secrets, HUTCH_HOME and the meaning of relative paths from the environment and the
directory in which it started. So it is shared only by callers for whom those are the same. The
newest server is kept for later calls, and an older one ends when its last user is done.
"""

from __future__ import annotations

import atexit
import os
import threading

from ._locks import run_locked
from ._server import Server

BUNDLED_PROGRAM = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin", "hutch")
EXIT_WAIT_SECONDS = 60


def find_program() -> str:
    return os.environ.get("HUTCH_BIN") or BUNDLED_PROGRAM


class Surroundings:
    """All that a server inherits from this process, as it is now."""

    def __init__(self) -> None:
        self.program = find_program()
        self.env = dict(os.environb)
        self.user = os.geteuid()
        try:
            self.cwd: str | None = os.getcwd()
            # A directory that was deleted and made again has the same path.
            self.inode = os.stat(".").st_ino
        except OSError:
            self.cwd = None


class _Pool:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.users: dict[Server, int] = {}
        self.newest: Server | None = None
        self.newest_surroundings: dict[str, object] = {}


_pool = _Pool()


def acquire(surroundings: Surroundings) -> Server:
    """Returns a live server. The caller must release it."""
    return run_locked(_pool.lock, _add_user, surroundings)


def release(server: Server) -> None:
    run_locked(_pool.lock, _remove_user, server)


def all_servers() -> list[Server]:
    return list(_pool.users.copy())


def _add_user(surroundings: Surroundings) -> Server:
    server = _pool.newest
    if not server or vars(surroundings) != _pool.newest_surroundings or not server.is_alive():
        server = _replace_newest(surroundings)
    _pool.users[server] += 1
    return server


def _replace_newest(surroundings: Surroundings) -> Server:
    previous = _pool.newest
    server = Server(surroundings.program, surroundings.cwd, surroundings.env)
    _pool.users = {old: count for old, count in _pool.users.items() if not old.has_ended()}
    # The pool itself counts as a user of the newest server.
    _pool.users[server] = 1
    _pool.newest, _pool.newest_surroundings = server, vars(surroundings)
    if previous:
        _remove_user(previous)
    return server


def _remove_user(server: Server) -> None:
    if server in _pool.users:
        _pool.users[server] -= 1
        if not _pool.users[server]:
            server.close()


@atexit.register
def _end_servers() -> None:
    """Waits for the servers, so that the program's temporary sandboxes are gone when it is."""
    servers = all_servers()
    for server in servers:
        server.terminate()
    for server in servers:
        server.has_ended(EXIT_WAIT_SECONDS)


def _forget_parents_servers() -> None:
    global _pool
    for server in _pool.users:
        server.disown()
    _pool = _Pool()


# The lock keeps a fork from copying the pipes of a server that is not yet in the pool.
os.register_at_fork(before=lambda: _pool.lock.acquire(),
                    after_in_parent=lambda: _pool.lock.release(),
                    after_in_child=_forget_parents_servers)
