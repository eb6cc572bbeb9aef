"""The base of the generated result classes."""

from __future__ import annotations

import math
from typing import Any


def seconds(milliseconds: float) -> float:
    # Whole microseconds survive the way back to milliseconds, which `expected_modified` needs.
    return math.floor(milliseconds * 1000) / 1e6


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value.as_dict() if isinstance(value, Record) else value


class Record:
    """A result whose attributes are plain values or other records. It can be pickled."""

    def as_dict(self) -> dict[str, Any]:
        """Returns the attributes, with nested records as dictionaries too."""
        return {name: _plain(value) for name, value in vars(self).items()}

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"
