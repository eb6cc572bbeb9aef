"""Output that the caller takes piece by piece."""

from __future__ import annotations

import codecs
from collections import deque
from collections.abc import Callable
from typing import Any, Generic, Literal, TypeVar

from .._arguments import Params
from .._errors import HutchError, warn
from .._handle import Handle
from .._results import Output
from .._server import Message
from .calls import WINDOW_BYTES, AsyncCall, call_on
from .waiting import Source

Piece = TypeVar("Piece")
Outcome = TypeVar("Outcome")
StreamName = Literal["stdout", "stderr"]


class Decoder(Generic[Piece]):
    """Turns the notifications of one request into pieces."""

    def decode(self, method: str, params: Message) -> list[Piece]:
        raise NotImplementedError

    def finish(self) -> list[Piece]:
        return []


class FileDecoder(Decoder[bytes]):
    def decode(self, method: str, params: Message) -> list[bytes]:
        return [params["data"]] if method == "output" else []


class OutputDecoder(Decoder[Output[Any]]):
    """For text, it holds the start of a character back until the rest of it comes."""

    def __init__(self, text: bool) -> None:
        self._text = text
        new_decoder = codecs.getincrementaldecoder("utf-8")
        self._decoders: dict[StreamName, codecs.IncrementalDecoder] = {
            "stdout": new_decoder("replace"), "stderr": new_decoder("replace")}

    def _pieces(self, stream: StreamName, data: bytes, is_last: bool) -> list[Output[Any]]:
        decoded: Any = self._decoders[stream].decode(data, is_last) if self._text else data
        return [Output(stream, decoded)] if decoded else []

    def decode(self, method: str, params: Message) -> list[Output[Any]]:
        if method == "output":
            return self._pieces(params["stream"], params["data"], False)
        if method != "missed":
            return []
        stream = params["stream"]
        warn(f"{params['bytes']} bytes of the process's {stream} are no longer retained; spawn it "
             "with lossless=True or a larger max_retained_bytes")
        nothing: Any = "" if self._text else b""
        return [*self._pieces(stream, b"", True), Output(stream, nothing, params["bytes"])]

    def finish(self) -> list[Output[Any]]:
        return [*self._pieces("stdout", b"", True), *self._pieces("stderr", b"", True)]


class AsyncStream(Generic[Piece, Outcome]):
    """An iterator over output. The sender waits while the reader is behind, so nothing piles up.

    The work begins when the stream is entered or first read. Leaving its `with`, closing it or
    dropping it before its end cancels that work.
    """

    _call: AsyncCall | None = None

    def __init__(
        self, handle: Handle, method: str, params: Params, decoder: Decoder[Piece],
        make_result: Callable[[Message], Outcome], source: Source | None = None,
    ) -> None:
        self._handle = handle
        self._method = method
        self._params = {**params, "window": WINDOW_BYTES}
        self._decoder = decoder
        self._make_result = make_result
        self._source = source
        self._pieces: deque[Piece] = deque()
        self._answer: Message | None = None
        self._is_closed = False

    @property
    def result(self) -> Outcome:
        """How it ended. This is known once the stream has been read to its end."""
        if self._answer is None:
            raise HutchError("the stream has no result, since it was not read to its end", "in_use")
        return self._make_result(self._answer)

    async def close(self) -> None:
        self._is_closed = True
        if self._call:
            await self._call.cancel()

    async def _begin(self) -> AsyncCall:
        if self._is_closed:
            raise HutchError("the stream was closed before its end", "closed")
        if not self._call:
            self._call = await call_on(self._handle, self._method, self._params, self._source)
            self._call.send()
        return self._call

    def __aiter__(self) -> AsyncStream[Piece, Outcome]:
        return self

    async def __anext__(self) -> Piece:
        try:
            while not self._pieces and self._answer is None:
                call = await self._begin()
                if message := await call.next():
                    self._pieces.extend(self._decoder.decode(message["method"], message["params"]))
                else:
                    self._pieces.extend(self._decoder.finish())
                    self._answer = call.result
        except BaseException:
            await self.close()
            raise
        if not self._pieces:
            raise StopAsyncIteration
        return self._pieces.popleft()

    async def __aenter__(self) -> AsyncStream[Piece, Outcome]:
        await self._begin()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def __del__(self) -> None:
        if self._call:
            self._call.abandon()
