"""One request to the server: its notifications, its input, its answer, and cancelling it."""

from __future__ import annotations

import threading
from binascii import a2b_base64
from collections.abc import AsyncIterator, Callable, Mapping
from typing import TYPE_CHECKING, Any

from .. import _interrupts
from .._arguments import Data, Params, as_base64, as_bytes
from .._errors import HutchError, error_from, warn, with_python_names
from .._server import Message, Request, Server
from .waiting import (
    Source, is_iterable, iterate, next_message, run_blocking, run_callback, start_in_background)

if TYPE_CHECKING:
    from .._handle import Handle

# The server pauses a request's output while this much of it has not been consumed.
WINDOW_BYTES = 1 << 20
INPUT_PART_BYTES = 1 << 19
CANCEL_WAIT_SECONDS = 10

OnProgress = Callable[[str, int], object]
Listeners = Mapping[str, Callable[[Message], object]]


def progress_listeners(on_progress: OnProgress | None) -> Listeners:
    if not on_progress:
        return {}
    return {"progress": lambda params: on_progress(params["step"], params["bytes"])}


async def parts_of(source: Source) -> AsyncIterator[bytes]:
    """Cuts data, a file or an iterable into parts that each fit into one message."""
    # read1() returns what a pipe has now, where read() would wait for a full part.
    read = getattr(source, "read1", None) or getattr(source, "read", None)
    if read:
        while data := await run_blocking(read, INPUT_PART_BYTES):
            yield as_bytes(data)
        return
    async for item in iterate([source] if isinstance(source, Data) else source):
        data = as_bytes(item)
        for start in range(0, len(data), INPUT_PART_BYTES):
            yield data[start:start + INPUT_PART_BYTES]


def add_input(params: Params, key: str, source: Source) -> Source | None:
    """Puts short data into the request itself. Returns a source that has to be fed instead."""
    if isinstance(source, Data):
        source = as_bytes(source)
        if len(source) <= INPUT_PART_BYTES:
            params[key] = as_base64(source)
            return None
    elif isinstance(source, Mapping) or not hasattr(source, "read") and not is_iterable(source):
        raise TypeError(f"{key} must be text, bytes, an open file or an iterable of text or bytes, "
                        f"not {type(source).__name__}")
    params["streamInput"] = True
    return source


class AsyncCall:
    """The request is sent at the first wait. Whatever interrupts a wait also cancels it."""

    result: Message

    def __init__(
        self, server: Server, method: str, params: Params, source: Source | None = None
    ) -> None:
        self._server = server
        self._method = method
        self._params = params
        self._source = source
        self._request = Request(server, method, params)
        self._is_sent = False
        self._is_over = False
        self._consumed_bytes = 0
        self._input_error: Exception | None = None
        self._stop_feeding: Callable[[], object] | None = None

    def send(self) -> None:
        is_main_thread = threading.get_ident() == threading.main_thread().ident
        if not is_main_thread and self._method in _interrupts.LONG_METHODS:
            self._request.is_interruptible = True
            _interrupts.watch()
        self._server.send(self._request)
        self._is_sent = True
        if self._source is not None:
            self._stop_feeding = start_in_background(self._feed)

    async def next(self) -> Message | None:
        """Returns the next notification, or None once `result` is set. Output comes decoded."""
        try:
            if not self._is_sent and not self._is_over:
                self.send()
            while not self._is_over:
                message = await next_message(self._request)
                if isinstance(message, Exception) or "method" not in message:
                    self._take_answer(message)
                elif message["method"] == "warning":
                    warn(with_python_names(message["params"]["message"], self._method))
                else:
                    if message["method"] == "output":
                        self._decode_output(message["params"])
                    return message
            return None
        except BaseException:
            await self.cancel()
            raise

    async def finish(self, listeners: Listeners | None = None) -> Message:
        """Passes each notification to the listener of its name, and returns the result."""
        try:
            while notification := await self.next():
                if listeners and notification["method"] in listeners:
                    await run_callback(listeners[notification["method"]], notification["params"])
            return self.result
        except BaseException:
            await self.cancel()
            raise

    async def cancel(self) -> None:
        """Waits for the answer too, so that a command has ended when its caller goes on."""
        if self._is_over:
            return
        self._end()
        self.abandon()
        try:
            # If the sending itself was interrupted, there may never be an answer.
            while self._is_sent and self._server.is_waiting_for(self._request):
                message = await next_message(self._request, CANCEL_WAIT_SECONDS)
                if isinstance(message, Exception) or "method" not in message:
                    break
        finally:
            self._server.forget(self._request)

    def abandon(self) -> None:
        """Cancels the request without waiting. A finalizer may call this."""
        if self._server.is_waiting_for(self._request):
            self._server.cancel(self._request)

    def _end(self) -> None:
        self._is_over = True
        if self._stop_feeding:
            self._stop_feeding()

    def _take_answer(self, answer: Message | Exception) -> None:
        self._end()
        if self._input_error:
            raise self._input_error
        if isinstance(answer, Exception):
            raise answer
        if "error" in answer:
            raise error_from(answer["error"], self._method, self._params)
        self.result = answer["result"]

    def _decode_output(self, params: Message) -> None:
        params["data"] = a2b_base64(params["data"])
        self._consumed_bytes += len(params["data"])
        if self._consumed_bytes >= WINDOW_BYTES // 4:
            self._server.acknowledge(self._request, self._consumed_bytes)
            self._consumed_bytes = 0

    async def _feed(self) -> None:
        """Runs beside the caller, because a command may need its output read before it reads on."""
        assert self._source is not None
        try:
            async for part in parts_of(self._source):
                if not await self._send_input(data=as_base64(part)):
                    return
            await self._send_input(end=True)
        except Exception as error:
            # Ending the input here would make a part of it look like the whole.
            self._input_error = error
            self.abandon()

    async def _send_input(self, **params: Any) -> bool:
        """Returns false if the request takes no more input. Its own answer then says why."""
        call = AsyncCall(self._server, "input", {"id": self._request.id, **params})
        try:
            await call.finish()
        except HutchError as error:
            if error.code != "closed":
                raise
            return False
        return True


async def call_on(
    handle: Handle, method: str, params: Params, source: Source | None = None
) -> AsyncCall:
    """Prepares a call of a method that acts on a sandbox."""
    link = handle.link
    if not link or not link.server.is_alive():
        link = await run_blocking(handle.reconnect)
    params["sandbox"] = link.number
    return AsyncCall(link.server, method, params, source)


async def ask(
    handle: Handle, method: str, params: Params, listeners: Listeners | None = None
) -> Message:
    call = await call_on(handle, method, params)
    return await call.finish(listeners)
