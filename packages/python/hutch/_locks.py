"""Locking that a KeyboardInterrupt cannot leave half done."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def run_locked(lock: threading.RLock, function: Callable[..., T], *arguments: Any) -> T:
    """In Python 3.14, `with lock:` keeps the lock if an interrupt comes just as it is acquired."""
    try:
        lock.acquire()
        return function(*arguments)
    finally:
        try:
            lock.release()
        except RuntimeError:
            pass  # The interrupt came before the lock was acquired.
