"""The ways to wait that the asyncio API uses. _sync/waiting.py has the same names.

Nothing here outlives a single wait, so one sandbox can be used from several event loops.
"""

from __future__ import annotations

import asyncio
import inspect
import threading
from collections.abc import AsyncIterable, AsyncIterator, Callable, Coroutine, Iterable
from concurrent.futures import Future
from contextlib import suppress
from typing import IO, Any, TypeVar

from .._arguments import Data
from .._server import Message, Request

T = TypeVar("T")
Source = Data | IO[bytes] | IO[str] | Iterable[Data] | AsyncIterable[Data]


async def next_message(request: Request, timeout: float | None = None) -> Message | Exception:
    if not request.messages.empty():
        # A steady flow of output must not keep other tasks, or a cancellation, from their turn.
        await asyncio.sleep(0)
        return request.messages.get()
    loop = asyncio.get_running_loop()
    arrived = asyncio.Event()

    def on_message() -> None:
        with suppress(RuntimeError):  # The loop has been closed.
            loop.call_soon_threadsafe(arrived.set)

    timer = None if timeout is None else loop.call_later(timeout, request.deliver, TimeoutError())
    request.on_message = on_message
    try:
        request.server.wake_reader()
        while request.messages.empty():
            await arrived.wait()
            arrived.clear()
    finally:
        request.on_message = None
        if timer:
            timer.cancel()
    return request.messages.get()


async def run_blocking(function: Callable[..., T], *arguments: Any) -> T:
    """Unlike to_thread(), this never waits for a free worker, and a cancel cannot prevent it."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(function(*arguments))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="hutch call", daemon=True).start()
    return await asyncio.wrap_future(outcome)


async def run_callback(callback: Callable[..., object], *arguments: Any) -> None:
    outcome = callback(*arguments)
    if inspect.isawaitable(outcome):
        await outcome


def is_iterable(source: object) -> bool:
    return isinstance(source, (Iterable, AsyncIterable))


async def iterate(source: Any) -> AsyncIterator[Any]:
    if isinstance(source, AsyncIterable):
        async for item in source:
            yield item
    else:
        for item in source:
            yield item


def start_in_background(function: Callable[[], Coroutine[Any, Any, None]]) -> Callable[[], object]:
    """Returns a function that stops the work."""
    return asyncio.get_running_loop().create_task(function()).cancel
