"""The package's errors and warnings, and how the server's errors become them."""

from __future__ import annotations

import errno
import os
import re
import sys
import warnings
from typing import Any

from ._records import ErrorCode, ErrorReason
from ._table import KEYWORDS


class HutchError(Exception):
    """hutch could not do what was asked. A command that fails is a result instead."""

    code: ErrorCode
    reason: ErrorReason | None
    """The exact cause, where one code covers several and hutch knows which."""

    def __init__(self, message: str, code: ErrorCode, reason: ErrorReason | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.code, self.reason), vars(self)


class InvalidError(HutchError, ValueError):
    """An option or an argument has a value that is not allowed."""


class UnsupportedError(HutchError):
    """The engine or the sandbox cannot do this."""


class NotFoundError(HutchError):
    """There is no such sandbox, image, checkpoint or process."""


class ConflictError(HutchError):
    """Files have changed since they were read or reviewed."""


class UnappliedChangesError(HutchError):
    """The call would lose the changes in a review volume."""


class DeadlineError(HutchError):
    """A wait's time is up, or the engine did not answer. A command's timeout is a result."""


class EngineError(HutchError):
    """The engine is missing or has failed, or an image could not be fetched or built."""

    exit_code: int | None = None
    """The exit code of the engine's program, if one failed."""
    stdout: str = ""
    stderr: str = ""


class ConnectionLostError(HutchError):
    """The sandbox or `hutch serve` went away. What became of the call is not known."""


class TruncatedError(HutchError):
    """All of a command's output was asked for, but only its end was retained."""


class HutchWarning(UserWarning):
    """A problem that did not make the call fail."""


_CLASSES: dict[str, type[HutchError]] = {
    "invalid": InvalidError,
    "unsupported": UnsupportedError,
    "not_found": NotFoundError,
    "conflict": ConflictError,
    "unapplied_changes": UnappliedChangesError,
    "deadline": DeadlineError,
    "engine_unavailable": EngineError,
    "engine_failed": EngineError,
    "image_failed": EngineError,
    "link_lost": ConnectionLostError,
}

# The key is an error's reason, or its code if it has no reason.
_FILE_ERRNOS = {
    "no_such_file": errno.ENOENT,
    "is_a_directory": errno.EISDIR,
    "not_a_directory": errno.ENOTDIR,
    "not_a_regular_file": errno.EINVAL,
    "directory_not_empty": errno.ENOTEMPTY,
    "link_loop": errno.ELOOP,
    "name_too_long": errno.ENAMETOOLONG,
    "read_only_file_system": errno.EROFS,
    "permission_denied": errno.EACCES,
    "exists": errno.EEXIST,
    "no_space": errno.ENOSPC,
}


def with_python_names(message: str, method: str) -> str:
    """Spells options and parameters as keyword arguments. A part of a path or an id stays."""
    names: dict[str, str] = {}
    for table in (KEYWORDS.get(method, {}), *KEYWORDS.values()):
        for name, (key, _) in table.items():
            names.setdefault(key, name)
    return re.sub(r"(?<![\w/.-])[a-z]+(?:[A-Z][a-z]+)+(?![\w/-]|\.\w)",
                  lambda word: names.get(word[0], word[0]), message)


def error_from(failure: dict[str, Any], method: str, params: dict[str, Any]) -> Exception:
    """Turns the `error` of an answer into an exception."""
    data = failure.get("data") or {"code": "invalid"}
    error_class = _CLASSES.get(data["code"], HutchError)
    message = failure["message"]
    # The other errors may quote a file's name or a program's output.
    if error_class in (InvalidError, UnsupportedError, UnappliedChangesError):
        message = with_python_names(message, method)
    error = error_class(message, data["code"], data.get("reason"))
    if isinstance(error, EngineError):
        error.exit_code = data.get("exitCode")
        error.stdout = data.get("stdout", "")
        error.stderr = data.get("stderr", "")
    number = _FILE_ERRNOS.get(error.reason or error.code)
    if number is None or not method.startswith("file."):
        return error
    # OSError chooses the subclass, such as FileNotFoundError, by the number.
    filename = params.get("path", params.get("from"))
    file_error = OSError(number, os.strerror(number), filename, None, params.get("to"))
    file_error.__cause__ = error
    return file_error


def warn(message: str) -> None:
    """Issues a warning that points at the caller's own line."""
    level = 1
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("hutch."):
        frame = frame.f_back
        level += 1
    warnings.warn(message, HutchWarning, stacklevel=level)
