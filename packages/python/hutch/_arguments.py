"""Turns Python's arguments into the parameters of a request. The server checks their values."""

from __future__ import annotations

import math
import os
from binascii import b2a_base64
from collections.abc import Mapping, Sequence
from typing import Any

from ._errors import InvalidError
from ._table import ENGINE_OPTIONS, KEYWORDS

StrPath = str | os.PathLike[str]
Command = StrPath | Sequence[StrPath]
Data = str | bytes | bytearray | memoryview
Params = dict[str, Any]


def host_path(path: StrPath) -> str:
    """Makes a path absolute, since the server stays in the directory in which it started."""
    # Unlike abspath(), this keeps a final "/" or "/.", which mean something to a copy.
    text = os.fspath(path)
    return text if os.path.isabs(text) or not text else os.path.join(os.getcwd(), text)


def as_bytes(data: Data) -> bytes:
    if isinstance(data, str):
        return data.encode(errors="surrogateescape")
    return data if isinstance(data, bytes) else memoryview(data).tobytes()


def as_base64(data: bytes) -> str:
    return b2a_base64(data, newline=False).decode()


def _milliseconds(name: str, seconds: object, kind: str) -> float:
    if isinstance(seconds, bool) or not isinstance(seconds, (int, float)):
        raise TypeError(f"{name} must be a number of seconds, not {type(seconds).__name__}")
    if kind == "instant":
        return round(seconds * 1000, 3)
    if not seconds >= 0:
        raise InvalidError(f"{name} must be 0 or more seconds, not {seconds}", "invalid")
    if seconds in (0, math.inf):
        return 0
    # A very short time must not be rounded to 0, which means no limit.
    return max(1, round(seconds * 1000))


def _unknown_keyword(name: str, known: Mapping[str, object]) -> TypeError:
    import difflib

    close = difflib.get_close_matches(name, known, 1)
    hint = f"; did you mean {close[0]!r}?" if close else ""
    return TypeError(f"unexpected keyword argument {name!r}{hint}")


def params_of(method: str, keywords: Mapping[str, Any]) -> Params:
    """Translates the keyword arguments of a method, or of "options". None counts as not given."""
    table = KEYWORDS[method]
    params: Params = {}
    for name, value in keywords.items():
        if name not in table:
            raise _unknown_keyword(name, table)
        if value is None:
            continue
        key, time_kind = table[name]
        if key in params:
            names = " and ".join(other for other in keywords if table.get(other) == table[name])
            raise TypeError(f"{names} mean the same; give only one")
        if time_kind:
            value = _milliseconds(name, value, time_kind)
        elif isinstance(value, Mapping):
            # As text, Path("data") would name a volume of the engine and not a directory.
            value = {host_path(entry) if isinstance(entry, os.PathLike) else entry: item
                     for entry, item in value.items()}
        params[key] = value
    return params


def params_with_options(method: str, keywords: Mapping[str, Any]) -> Params:
    """Translates the keyword arguments of a method that also takes options, such as `engine`."""
    own = {name: value for name, value in keywords.items() if name in KEYWORDS[method]}
    options = {name: value for name, value in keywords.items() if name not in own}
    allowed = ENGINE_OPTIONS.get(method, KEYWORDS["options"])
    for name in options:
        if name in KEYWORDS["options"] and name not in allowed:
            raise TypeError(f"{name} is an option of a sandbox, and has no effect on this "
                            f"function, which takes {', '.join([*KEYWORDS[method], *allowed])}")
    # Options come from the program itself and not from stored config, so they are trusted.
    return {**params_of(method, own), "trusted": params_of("options", options)}


def command_params(method: str, command: Command, keywords: Mapping[str, Any]) -> Params:
    params = params_of(method, keywords)
    if isinstance(command, str):
        params["command"] = command
    elif isinstance(command, (list, tuple)):
        params["argv"] = command
    else:
        # A path names a program, so no shell may read it.
        params["argv"] = [command] if isinstance(command, os.PathLike) else list(command)
    return params
