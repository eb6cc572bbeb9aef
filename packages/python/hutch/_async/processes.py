"""Background processes."""

from __future__ import annotations

from enum import Enum
from typing import TYPE_CHECKING, Any, Literal, overload

from .._arguments import Params, as_base64, params_of
from .._handle import Handle
from .._records import ProcessInfo
from .._results import Output, Result
from .._server import Message
from .calls import ask, parts_of
from .streams import AsyncStream, OutputDecoder
from .waiting import Source

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .. import _keywords as kw


class AsyncProcess:
    """A background process. It belongs to the sandbox, so a cancelled wait leaves it running."""

    pid: str
    """hutch's id for the process, which is not the one that `ps` shows inside."""

    def __init__(self, handle: Handle, pid: str, is_lossless: bool = False) -> None:
        self._handle = handle
        self.pid = pid
        self._is_lossless = is_lossless

    def __repr__(self) -> str:
        return f"<AsyncProcess {self.pid} in {self._handle.id}>"

    async def _ask(self, method: str, params: Params) -> Message:
        return await ask(self._handle, method, {"pid": self.pid, **params})

    async def info(self, **keywords: Unpack[kw.ProcessGet]) -> ProcessInfo:
        """Tells whether the process is running, or how it ended. This does not wait for it."""
        return ProcessInfo(await self._ask("process.get", params_of("process.get", keywords)))

    @overload
    async def wait(
        self, *, text: Literal[True] = True, **keywords: Unpack[kw.ProcessWait]
    ) -> Result[str]: ...

    @overload
    async def wait(
        self, *, text: Literal[False], **keywords: Unpack[kw.ProcessWait]
    ) -> Result[bytes]: ...

    async def wait(self, *, text: bool = True, **keywords: Unpack[kw.ProcessWait]) -> Result[Any]:
        """Waits for the process to end. After `timeout` it raises DeadlineError."""
        return Result(await self._ask("process.wait", params_of("process.wait", keywords)), text)

    @overload
    def stream(
        self, *, text: Literal[True] = True, **keywords: Unpack[kw.ProcessRead]
    ) -> AsyncStream[Output[str], ProcessInfo]: ...

    @overload
    def stream(
        self, *, text: Literal[False], **keywords: Unpack[kw.ProcessRead]
    ) -> AsyncStream[Output[bytes], ProcessInfo]: ...

    def stream(
        self, *, text: bool = True, **keywords: Unpack[kw.ProcessRead]
    ) -> AsyncStream[Output[Any], ProcessInfo]:
        """Gives the output from its start until the process ends, or until now if not `follow`."""
        params = {"pid": self.pid, "follow": True, "asSpawner": self._is_lossless,
                  **params_of("process.read", keywords)}
        return AsyncStream(self._handle, "process.read", params, OutputDecoder(text), ProcessInfo)

    async def write(self, data: Source) -> None:
        """Writes to the process's stdin, and returns when that has taken all of it."""
        async for part in parts_of(data):
            await self._ask("process.write", {"data": as_base64(part)})

    async def close_stdin(self) -> None:
        """Ends the process's input."""
        await self._ask("process.write", {"close": True})

    async def resize(self, rows: int, columns: int) -> None:
        """Changes the size of the process's terminal."""
        await self._ask("process.resize", {"rows": rows, "columns": columns})

    async def kill(self, signal: str | int = "KILL") -> bool:
        """Signals the process and all its children. Returns whether it was still running."""
        # A member of signal.Signals goes by name, since a Mac's numbers are not those of Linux.
        name = signal.name if isinstance(signal, Enum) else str(signal)
        result = await self._ask("process.kill", {"signal": name})
        return bool(result["wasRunning"])

    async def detach(self) -> None:
        """Lets a lossless process run on without waiting for its reader."""
        await self._ask("process.detach", {})

    async def release(self) -> None:
        """Forgets a process that has ended, and its output."""
        await self._ask("process.release", {})
