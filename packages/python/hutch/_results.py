"""The results that hold output, as text or as bytes."""

from __future__ import annotations

from binascii import a2b_base64
from typing import Any, AnyStr, Generic, Literal

from ._errors import TruncatedError
from ._record import Record
from ._records import Changes, CommandResult


def _decode(encoded: str, text: bool) -> Any:
    data = a2b_base64(encoded)
    return data.decode(errors="replace") if text else data


def _truncated(stream: str, dropped_bytes: int) -> TruncatedError:
    return TruncatedError(
        f"the first {dropped_bytes} bytes of {stream} were not retained; read {stream}_tail for "
        "the rest, raise max_retained_bytes, or stream the output", "limit")


class Result(CommandResult, Generic[AnyStr]):
    """How a command ended, and its output. In text, bytes that are not UTF-8 become U+FFFD."""

    stdout_tail: AnyStr
    """What was retained of stdout, which is all of it unless `stdout_truncated` is true."""
    stderr_tail: AnyStr
    """What was retained of stderr, which is all of it unless `stderr_truncated` is true."""

    def __init__(self, fields: dict[str, Any], text: bool) -> None:
        super().__init__(fields)
        self.stdout_tail = _decode(fields["stdout"], text)
        self.stderr_tail = _decode(fields["stderr"], text)

    @property
    def stdout(self) -> AnyStr:
        """All of stdout. This raises TruncatedError if only its end was retained."""
        if self.stdout_truncated:
            raise _truncated("stdout", self.stdout_dropped_bytes)
        return self.stdout_tail

    @property
    def stderr(self) -> AnyStr:
        """All of stderr. This raises TruncatedError if only its end was retained."""
        if self.stderr_truncated:
            raise _truncated("stderr", self.stderr_dropped_bytes)
        return self.stderr_tail


class Output(Record, Generic[AnyStr]):
    """A piece of a command's output. It need not be a whole line."""

    stream: Literal["stdout", "stderr"]
    data: AnyStr
    missed_bytes: int
    """How much a background process wrote before this piece that is no longer retained."""

    def __init__(
        self, stream: Literal["stdout", "stderr"], data: AnyStr, missed_bytes: int = 0
    ) -> None:
        self.stream = stream
        self.data = data
        self.missed_bytes = missed_bytes


class Diff(Changes):
    """A list of changes, and their patch."""

    patch_bytes: bytes
    """The patch, exactly as `git apply` takes it."""

    def __init__(self, fields: dict[str, Any], patch_bytes: bytes) -> None:
        super().__init__(fields)
        self.patch_bytes = patch_bytes

    @property
    def patch(self) -> str:
        """The patch as text. Bytes that are not UTF-8 are kept, by `surrogateescape`."""
        return self.patch_bytes.decode(errors="surrogateescape")

    def as_dict(self) -> dict[str, Any]:
        """Returns the attributes, with the patch as text, so that they can be written as JSON."""
        fields = super().as_dict()
        del fields["patch_bytes"]
        return {**fields, "patch": self.patch}
