"""The sandbox: its life, its commands, and the way to all else that is in it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NoReturn, TypeVar, overload

from .._arguments import Command, StrPath, command_params, params_of
from .._handle import Handle
from .._records import ProcessInfo, SandboxInfo, Started, ToolResult
from .._results import Diff, Output, Result
from .calls import OnProgress, add_input, ask, call_on, progress_listeners
from .files import AsyncFiles
from .ports import AsyncForward, open_forward
from .processes import AsyncProcess
from .review import AsyncReview
from .streams import AsyncStream, OutputDecoder
from .waiting import Source, run_blocking, run_callback

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .. import _keywords as kw

Self = TypeVar("Self", bound="AsyncSandbox")


class AsyncSandbox:
    """A sandbox, which starts when it is entered or first used.

    Without an `id` it is temporary: it is destroyed when its `with` is left, when the object is
    closed or collected, and when the program ends in any way. With an `id` it stays.
    """

    id: str
    """The id by which `hutch.open` and the command line find the sandbox."""
    container_name: str
    instructions: str
    """Text that tells a model about the sandbox. `start` and `with` bring it up to date."""
    supports_checkpoints: bool
    files: AsyncFiles
    review: AsyncReview

    def __init__(self, **options: Unpack[kw.Options]) -> None:
        self._attach(Handle(params_of("options", options)))

    def _attach(self, handle: Handle) -> None:
        self._handle = handle
        self.id = handle.id
        self.container_name = handle.fields["containerName"]
        self.instructions = handle.fields["instructions"]
        self.supports_checkpoints = handle.fields["supportsCheckpoints"]
        self.files = AsyncFiles(handle)
        self.review = AsyncReview(handle)

    def __repr__(self) -> str:
        return f"<AsyncSandbox {self.id}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a sandbox object cannot be pickled; pass its id to hutch.open() instead")

    async def __aenter__(self: Self) -> Self:
        try:
            await self.start()
        except BaseException:
            await run_blocking(self._handle.close_after_failure)
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    @overload
    async def run(
        self, command: Command, *, text: Literal[True] = True, stdin: Source | None = None,
        on_stdout: Callable[[str], object] | None = None,
        on_stderr: Callable[[str], object] | None = None, **keywords: Unpack[kw.SandboxExec],
    ) -> Result[str]: ...

    @overload
    async def run(
        self, command: Command, *, text: Literal[False], stdin: Source | None = None,
        on_stdout: Callable[[bytes], object] | None = None,
        on_stderr: Callable[[bytes], object] | None = None, **keywords: Unpack[kw.SandboxExec],
    ) -> Result[bytes]: ...

    async def run(
        self, command: Command, *, text: bool = True, stdin: Source | None = None,
        on_stdout: Callable[[Any], object] | None = None,
        on_stderr: Callable[[Any], object] | None = None, **keywords: Unpack[kw.SandboxExec],
    ) -> Result[Any]:
        """Runs a shell line, or a list of a program and its arguments, and waits for it.

        A command that fails or times out is a result. `stdin` is text, bytes, an open file or an
        iterable of parts. The callbacks get all output as it comes, and the command waits for them.
        """
        if on_stdout or on_stderr:
            async with self._stream(command, text, stdin, keywords) as stream:
                async for output in stream:
                    callback = on_stdout if output.stream == "stdout" else on_stderr
                    if callback:
                        await run_callback(callback, output.data)
            return stream.result
        params = command_params("sandbox.exec", command, keywords)
        source = None if stdin is None else add_input(params, "stdin", stdin)
        call = await call_on(self._handle, "sandbox.exec", params, source)
        return Result(await call.finish(), text)

    @overload
    def stream(
        self, command: Command, *, text: Literal[True] = True, stdin: Source | None = None,
        **keywords: Unpack[kw.SandboxExec],
    ) -> AsyncStream[Output[str], Result[str]]: ...

    @overload
    def stream(
        self, command: Command, *, text: Literal[False], stdin: Source | None = None,
        **keywords: Unpack[kw.SandboxExec],
    ) -> AsyncStream[Output[bytes], Result[bytes]]: ...

    def stream(
        self, command: Command, *, text: bool = True, stdin: Source | None = None,
        **keywords: Unpack[kw.SandboxExec],
    ) -> AsyncStream[Output[Any], Result[Any]]:
        """Runs a command as `run` does, and gives its output as an iterator."""
        return self._stream(command, text, stdin, keywords)

    def _stream(
        self, command: Command, text: bool, stdin: Source | None, keywords: Mapping[str, Any]
    ) -> AsyncStream[Output[Any], Result[Any]]:
        params = command_params("sandbox.exec", command, keywords)
        source = None if stdin is None else add_input(params, "stdin", stdin)
        return AsyncStream(
            self._handle, "sandbox.exec", params, OutputDecoder(text),
            lambda fields: Result(fields, text), source)

    async def spawn(self, command: Command, **keywords: Unpack[kw.ProcessSpawn]) -> AsyncProcess:
        """Starts a background process, with its stdin open."""
        params = command_params("process.spawn", command, keywords)
        result = await ask(self._handle, "process.spawn", params)
        return AsyncProcess(self._handle, result["pid"], params.get("lossless", False))

    async def processes(self) -> list[ProcessInfo]:
        """Lists the background processes, oldest first."""
        result = await ask(self._handle, "process.list", {})
        return [ProcessInfo(process) for process in result["processes"]]

    def process(self, pid: str) -> AsyncProcess:
        """Returns an object for a background process that any client has started."""
        return AsyncProcess(self._handle, pid)

    async def forward(self, port: int, **keywords: Unpack[kw.PortForward]) -> AsyncForward:
        """Makes a port on the sandbox's loopback reachable on the host's."""
        params = {"port": port, **params_of("port.forward", keywords)}
        return await open_forward(self._handle, params)

    async def diff(self, *paths: StrPath, **keywords: Unpack[kw.ReviewDiff]) -> Diff:
        """Gives the changes under these paths, or else in all review volumes, and their patch.

        A path outside the review volumes is compared with the sandbox's checkpoint or image.
        """
        return await self.review.diff(*paths, **keywords)

    async def checkpoint(
        self, name: str | None = None, **keywords: Unpack[kw.CheckpointSave]
    ) -> None:
        """Saves the sandbox's files under a name, by default that of `checkpoint_name`."""
        # Counting the files takes longer than saving them. hutch.checkpoints() gives the size.
        params = {"noSize": True, **params_of("checkpoint.save", keywords)}
        if name is not None:
            params["name"] = name
        await ask(self._handle, "checkpoint.save", params)

    async def reset(self, **keywords: Unpack[kw.SandboxReset]) -> None:
        """Ends all processes, and returns the files to the sandbox's checkpoint or image."""
        await ask(self._handle, "sandbox.reset", params_of("sandbox.reset", keywords))

    async def set_secret(self, name: str, value: str) -> None:
        """Gives one of the sandbox's `secrets` a new value."""
        await ask(self._handle, "sandbox.setSecret", {"name": name, "value": value})
        # If the server dies, the next one must not bring the old value back.
        options = self._handle.options
        options["secretValues"] = {**options.get("secretValues", {}), name: value}

    async def call_tool(
        self, name: str, arguments: Mapping[str, Any] | None = None, *,
        on_progress: OnProgress | None = None,
    ) -> ToolResult:
        """Calls one of `hutch.tools()`. A tool that fails gives a result for a model to read."""
        params = {"name": name, "arguments": dict(arguments or {})}
        listeners = progress_listeners(on_progress)
        return ToolResult(await ask(self._handle, "tool.call", params, listeners))

    async def prefetch(self, *, on_progress: OnProgress | None = None) -> None:
        """Pulls the sandbox's image if it is missing, and starts nothing."""
        await ask(self._handle, "sandbox.prefetch", {}, progress_listeners(on_progress))

    async def start(self, *, on_progress: OnProgress | None = None) -> Started:
        """Creates, restarts or reuses the container. A command does this too."""
        listeners = progress_listeners(on_progress)
        result = await ask(self._handle, "sandbox.start", {}, listeners)
        # A fork's checkpoint may have been saved after this object was made.
        self.instructions = result["instructions"]
        return Started(result)

    async def stop(self) -> None:
        """Ends all processes, and keeps the files. The next command starts the sandbox again."""
        await ask(self._handle, "sandbox.stop", {})

    async def status(self) -> str:
        """Gives the status that this object last saw, such as "running". `info` asks the engine."""
        result = await ask(self._handle, "sandbox.status", {})
        return str(result["status"])

    async def info(self) -> SandboxInfo:
        """Asks the engine about the sandbox. This never starts it."""
        return SandboxInfo(await ask(self._handle, "sandbox.info", {}))

    async def destroy(self, **keywords: Unpack[kw.SandboxDestroy]) -> None:
        """Deletes the sandbox. Unapplied changes raise UnappliedChangesError, unless `force`."""
        params = params_of("sandbox.destroy", keywords)
        await run_blocking(self._handle.destroy, params)

    async def close(self) -> None:
        """Does what leaving the `with` does, and cancels this object's calls that are under way.

        A temporary sandbox is destroyed. One with unapplied changes is kept, with a warning.
        """
        await run_blocking(self._handle.close)


async def open_sandbox(id: str, /, **options: Unpack[kw.Options]) -> AsyncSandbox:
    """Returns an object for a sandbox that exists. Closing that object leaves the sandbox."""
    handle = await run_blocking(Handle, params_of("options", options), id)
    sandbox = AsyncSandbox.__new__(AsyncSandbox)
    sandbox._attach(handle)
    return sandbox
