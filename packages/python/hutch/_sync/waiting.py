"""The ways to wait that the blocking API uses. _async/waiting.py has the same names."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from queue import Empty
from typing import IO, Any, TypeVar

from .._arguments import Data
from .._server import Message, Request

T = TypeVar("T")
Source = Data | IO[bytes] | IO[str] | Iterable[Data]


def next_message(request: Request, timeout: float | None = None) -> Message | Exception:
    if request.messages.empty():
        request.server.read_quick_answer(request)
    if request.messages.empty():
        request.server.wake_reader()
    try:
        return request.messages.get(timeout=timeout)
    except Empty:
        return TimeoutError()


def run_blocking(function: Callable[..., T], *arguments: Any) -> T:
    return function(*arguments)


def run_callback(callback: Callable[..., object], *arguments: Any) -> None:
    callback(*arguments)


def is_iterable(source: object) -> bool:
    return isinstance(source, Iterable)


def iterate(source: Any) -> Iterator[Any]:
    return iter(source)


def start_in_background(function: Callable[[], None]) -> Callable[[], object]:
    """Returns a function that stops the work. A thread cannot be stopped, and ends by itself."""
    threading.Thread(target=function, name="hutch input", daemon=True).start()
    return lambda: None
