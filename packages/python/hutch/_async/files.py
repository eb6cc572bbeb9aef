"""The files of a sandbox."""

from __future__ import annotations

import builtins
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, overload

from .._arguments import Params, StrPath, host_path, params_of
from .._errors import warn
from .._handle import Handle
from .._records import FileInfo, SearchResult
from .._server import Message
from .calls import OnProgress, add_input, ask, call_on, progress_listeners
from .streams import AsyncStream, FileDecoder
from .waiting import Source

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .. import _keywords as kw


def _path_params(method: str, path: StrPath, keywords: Mapping[str, Any]) -> Params:
    return {"path": os.fspath(path), **params_of(method, keywords)}


class AsyncFiles:
    """A relative path starts at the sandbox's working directory. Errors are Python's OSError."""

    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    async def _ask(self, method: str, path: StrPath, keywords: Mapping[str, Any]) -> Message:
        return await ask(self._handle, method, _path_params(method, path, keywords))

    @overload
    async def read(
        self, path: StrPath, *, text: Literal[True] = True, **keywords: Unpack[kw.FileRead]
    ) -> str: ...

    @overload
    async def read(
        self, path: StrPath, *, text: Literal[False], **keywords: Unpack[kw.FileRead]
    ) -> bytes: ...

    async def read(
        self, path: StrPath, *, text: bool = True, **keywords: Unpack[kw.FileRead]
    ) -> str | bytes:
        """Reads a whole file. As text, one that is not UTF-8 raises UnicodeDecodeError."""
        data = b"".join([part async for part in self.stream(path, **keywords)])
        return data.decode() if text else data

    def stream(self, path: StrPath, **keywords: Unpack[kw.FileRead]) -> AsyncStream[bytes, None]:
        """Reads a file of any size, part by part."""
        params = _path_params("file.read", path, keywords)
        return AsyncStream(self._handle, "file.read", params, FileDecoder(), lambda _: None)

    async def write(self, path: StrPath, data: Source, **keywords: Unpack[kw.FileWrite]) -> None:
        """Replaces a file, and makes its missing parents.

        `data` is text, bytes, an open file or an iterable of parts, and may have any size.
        """
        params = _path_params("file.write", path, keywords)
        source = add_input(params, "data", data)
        call = await call_on(self._handle, "file.write", params, source)
        await call.finish()

    async def stat(self, path: StrPath, **keywords: Unpack[kw.FileStat]) -> FileInfo:
        """Describes a file."""
        return FileInfo(await self._ask("file.stat", path, keywords))

    async def exists(self, path: StrPath, **keywords: Unpack[kw.FileStat]) -> bool:
        """Tells whether anything is at the path."""
        try:
            await self.stat(path, **keywords)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    async def list(
        self, path: StrPath = ".", **keywords: Unpack[kw.FileList]
    ) -> builtins.list[FileInfo]:
        """Lists a directory of at most 200,000 entries."""
        result = await self._ask("file.list", path, keywords)
        return [FileInfo(entry) for entry in result["entries"]]

    async def realpath(self, path: StrPath, **keywords: Unpack[kw.FileRealpath]) -> str:
        """Returns the absolute path of an existing file, with no symbolic link in it."""
        result = await self._ask("file.realpath", path, keywords)
        return str(result["path"])

    async def mkdir(self, path: StrPath, **keywords: Unpack[kw.FileMkdir]) -> None:
        """Makes a directory."""
        await self._ask("file.mkdir", path, keywords)

    async def remove(self, path: StrPath, **keywords: Unpack[kw.FileRemove]) -> None:
        """Removes a file or a directory."""
        await self._ask("file.remove", path, keywords)

    async def rename(
        self, source: StrPath, target: StrPath, **keywords: Unpack[kw.FileRename]
    ) -> None:
        """Renames a file or a directory within one filesystem."""
        paths = {"from": os.fspath(source), "to": os.fspath(target)}
        await ask(self._handle, "file.rename", {**paths, **params_of("file.rename", keywords)})

    async def search(
        self, pattern: str | None = None, path: StrPath = ".", **keywords: Unpack[kw.FileSearch]
    ) -> SearchResult:
        """Finds the lines that match a regular expression. Without one, it lists entries."""
        params = _path_params("file.search", path, keywords)
        if pattern is not None:
            params["pattern"] = pattern
        return SearchResult(await ask(self._handle, "file.search", params))

    async def copy_in(
        self, source: StrPath, target: StrPath, *, on_progress: OnProgress | None = None,
        **keywords: Unpack[kw.FileCopyIn],
    ) -> builtins.list[str]:
        """Copies a file or a tree from the host. Returns what it left out, such as sockets."""
        paths = {"from": host_path(source), "to": os.fspath(target)}
        return await self._copy("file.copyIn", paths, on_progress, keywords)

    async def copy_out(
        self, source: StrPath, target: StrPath, *, on_progress: OnProgress | None = None,
        **keywords: Unpack[kw.FileCopyOut],
    ) -> builtins.list[str]:
        """Copies a file or a tree to the host. Returns what it left out, such as sockets."""
        paths = {"from": os.fspath(source), "to": host_path(target)}
        return await self._copy("file.copyOut", paths, on_progress, keywords)

    async def _copy(
        self, method: str, paths: Params, on_progress: OnProgress | None,
        keywords: Mapping[str, Any],
    ) -> builtins.list[str]:
        skipped: builtins.list[str] = []
        listeners = {"skipped": lambda params: skipped.append(params["path"]),
                     **progress_listeners(on_progress)}
        await ask(self._handle, method, {**paths, **params_of(method, keywords)}, listeners)
        if skipped:
            others = f" and {len(skipped) - 1} more" if len(skipped) > 1 else ""
            warn(f"the copy left out {skipped[0]!r}{others}")
        return skipped
