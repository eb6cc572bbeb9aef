"""The connection to one `hutch serve`, which any number of threads and event loops share.

A reader thread hands each message to its request, and a writer thread sends what does not fit
into the pipe at once. So a caller never blocks on a pipe, and a KeyboardInterrupt, which can strike
the main thread between any two steps, never leaves half a message behind.

Waking the reader thread would be a large part of a quick call's time. So that thread sleeps until
it is needed, and a caller who is alone reads a quick answer itself.
"""

from __future__ import annotations

import itertools
import json
import os
import select
import subprocess
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from io import FileIO
from queue import SimpleQueue
from typing import Any, cast

from ._errors import ConnectionLostError, EngineError
from ._locks import run_locked

Message = dict[str, Any]

READ_BYTES = 1 << 16
QUICK_ANSWER_MS = 3
EXIT_WAIT_SECONDS = 2

_encode = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=os.fspath).encode
_decode = json.JSONDecoder().raw_decode
_ids = itertools.count(1)


def _wait_for_pipe(pipe: FileIO | int, event: int, timeout_ms: int | None = None) -> bool:
    poller = select.poll()
    poller.register(pipe, event)
    return bool(poller.poll(timeout_ms))


def _cancel_line(request: Request) -> bytes:
    return b'{"jsonrpc":"2.0","method":"cancel","params":{"id":%d}}\n' % request.id


class Request:
    """A request, and the messages about it that its caller has not yet taken."""

    def __init__(self, server: Server, method: str, params: Message) -> None:
        self.server = server
        self.id = next(_ids)
        self.sandbox = params.get("sandbox")
        # The id comes first, where the server finds it even in a line that it cannot parse.
        self.line = (f'{{"id":{self.id},"jsonrpc":"2.0","method":"{method}",'
                     f'"params":{_encode(params)}}}\n').encode()
        self.messages: SimpleQueue[Message | Exception] = SimpleQueue()
        self.on_message: Callable[[], None] | None = None
        self.is_interruptible = False  # see _interrupts.py

    def deliver(self, message: Message | Exception) -> None:
        self.messages.put(message)
        on_message = self.on_message
        if on_message:
            on_message()


class Server:
    def __init__(self, program: str, cwd: str | None, env: dict[bytes, bytes]) -> None:
        try:
            # In a session of its own, the server does not get the terminal's Ctrl-C.
            self._process = subprocess.Popen(
                [program, "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
                cwd=cwd, env=env, start_new_session=True)
        except OSError as error:
            raise EngineError(
                f"cannot run '{program} serve' ({error}); install the wheel again, or give the "
                "path of a hutch in HUTCH_BIN", "engine_unavailable") from error
        self._stdin = cast(FileIO, self._process.stdin)
        self._stdout = cast(FileIO, self._process.stdout)
        self._stdout_fd = self._stdout.fileno()
        os.set_blocking(self._stdin.fileno(), False)
        os.set_blocking(self._stdout_fd, False)
        self._requests: dict[int, Request] = {}
        self._end_cause: str | None = None

        self._write_lock = threading.RLock()
        self._backlog: deque[bytes] = deque()  # a line stays here until all of it is written
        self._writer_work: SimpleQueue[Request | bool] = SimpleQueue()

        self._read_lock = threading.RLock()
        self._unparsed: list[bytes] = []
        self._reader_is_awake = False
        self._reading_caller: int | None = None
        self._reader_work: SimpleQueue[None] = SimpleQueue()
        self._is_closing = False

        self._reader = threading.Thread(target=self._run_reader, name="hutch reader", daemon=True)
        self._reader.start()
        threading.Thread(target=self._run_writer, name="hutch writer", daemon=True).start()

    def is_alive(self) -> bool:
        return self._end_cause is None and self._process.poll() is None

    def send(self, request: Request) -> None:
        self._requests[request.id] = request
        self._write(request.line)
        request.line = b""
        self.check_not_ended(request)

    def check_not_ended(self, request: Request) -> None:
        """Fails a request that the server can no longer answer."""
        if self._end_cause and self._requests.pop(request.id, None):
            request.deliver(ConnectionLostError(self._end_cause, "link_lost"))

    def is_waiting_for(self, request: Request) -> bool:
        return request.id in self._requests

    def forget(self, request: Request) -> None:
        self._requests.pop(request.id, None)

    def acknowledge(self, request: Request, count: int) -> None:
        self._write(b'{"jsonrpc":"2.0","method":"ack","params":{"id":%d,"bytes":%d}}\n'
                    % (request.id, count))

    def cancel(self, request: Request) -> None:
        """This takes no lock, so a finalizer may call it."""
        self._writer_work.put(request)

    def cancel_requests_of(self, sandbox: int) -> None:
        for request in self._requests.copy().values():
            if request.sandbox == sandbox:
                self.cancel(request)

    def cancel_interruptible_requests(self) -> None:
        for request in self._requests.copy().values():
            if request.is_interruptible:
                self.cancel(request)

    def _write(self, line: bytes) -> None:
        run_locked(self._write_lock, self._write_or_queue, line)

    def _write_or_queue(self, line: bytes) -> None:
        # A pipe takes all of a line this short, or none of it.
        if not self._backlog and len(line) <= select.PIPE_BUF:
            try:
                if self._stdin.write(line):
                    return
            except (OSError, ValueError):
                return  # The server has ended, which the reader will report.
        try:
            self._backlog.append(line)
        finally:
            self._writer_work.put(True)

    def _run_writer(self) -> None:
        with suppress(OSError):
            while work := self._writer_work.get():
                if isinstance(work, Request):
                    self._write(_cancel_line(work))
                while self._backlog:
                    rest = memoryview(self._backlog[0])
                    while rest:
                        _wait_for_pipe(self._stdin, select.POLLOUT)
                        rest = rest[self._stdin.write(rest) or 0:]
                    self._backlog.popleft()
        with self._write_lock:
            self._stdin.close()

    def read_quick_answer(self, request: Request) -> None:
        """Delivers the answer if it comes soon, while no other request is under way."""
        if self._reader_is_awake or len(self._requests) != 1 or self._unparsed:
            return
        if not _wait_for_pipe(self._stdout_fd, select.POLLIN, QUICK_ANSWER_MS):
            return
        try:
            self._reading_caller = threading.get_ident()
            run_locked(self._read_lock, self._take_answer, request)
        finally:
            self._reading_caller = None

    def _take_answer(self, request: Request) -> None:
        if self._reader_is_awake or self._unparsed or self._end_cause:
            return
        # No Python code runs between reading and storing, so an interrupt cannot lose the bytes.
        self._unparsed.extend(filter(None, map(self._stdout.read, (READ_BYTES,))))
        data = self._unparsed[0] if self._unparsed else b""
        if data.startswith(b'{"jsonrpc":"2.0","id":%d,' % request.id) and (
                data.find(b"\n") == len(data) - 1):
            request.deliver(_decode(data.decode())[0])
            self.forget(request)
            self._unparsed.clear()

    def wake_reader(self) -> None:
        """Makes sure that the messages of the requests that are under way get delivered."""
        if self._reading_caller == threading.get_ident():
            raise RuntimeError("a signal handler has called hutch in the middle of another call; "
                               "raise an exception from the handler instead")
        if not self._reader_is_awake:
            self._reader_work.put(None)

    def _run_reader(self) -> None:
        try:
            self._read_until_end()
            code = self._process.wait(EXIT_WAIT_SECONDS)
            cause = f"was killed by signal {-code}" if code < 0 else f"exited with the code {code}"
        except Exception as error:
            self._process.kill()
            self._process.wait()
            cause = f"did not keep to its protocol ({error})"
        self._end_cause = f"hutch serve {cause}; the next call starts another"
        self._stdout.close()
        self._writer_work.put(False)
        for request in self._requests.copy().values():
            self.check_not_ended(request)

    def _read_until_end(self) -> None:
        while True:
            self._reader_work.get()
            with self._read_lock:
                self._reader_is_awake = True
            self._deliver_lines()
            while self._stays_awake():
                _wait_for_pipe(self._stdout_fd, select.POLLIN)
                data = self._stdout.read(READ_BYTES)
                if data == b"":
                    return
                if data:
                    self._unparsed.append(data)
                    self._deliver_lines()

    def _stays_awake(self) -> bool:
        if self._requests:
            return True
        with self._read_lock:
            # A sender takes no lock, so the flag is cleared before the second look. A new request
            # is then either seen here, or finds the reader asleep and wakes it.
            self._reader_is_awake = False
            if self._requests or self._is_closing:
                self._reader_is_awake = True
            return self._reader_is_awake

    def _deliver_lines(self) -> None:
        if not self._unparsed or b"\n" not in self._unparsed[-1]:
            return
        *lines, rest = b"".join(self._unparsed).split(b"\n")
        self._unparsed = [rest] if rest else []
        for line in lines:
            message = _decode(line.decode())[0]
            if "method" in message:
                request = self._requests.get(message["params"]["id"])
            else:
                request = self._requests.pop(message["id"], None)
            if request:
                request.deliver(message)

    def close(self) -> None:
        """Lets the server end once it has answered the requests that are under way."""
        self._is_closing = True
        self._writer_work.put(False)
        self._reader_work.put(None)

    def terminate(self) -> None:
        """Makes the server cancel its requests, destroy its temporary sandboxes, and end."""
        self._process.terminate()
        self.close()

    def has_ended(self, timeout: float = 0) -> bool:
        self._reader.join(timeout)
        return not self._reader.is_alive()

    def disown(self) -> None:
        """Drops a forked child's copy of the pipes, which would keep the server alive."""
        self._end_cause = "this call belongs to the parent process; make a new one"
        self._process.returncode = 0
        self._write_lock = threading.RLock()
        self._read_lock = threading.RLock()
        self._reader_is_awake = True
        self._stdin.close()
        self._stdout.close()
        for request in self._requests.copy().values():
            request.on_message = None
            request.messages = SimpleQueue()
            self.check_not_ended(request)
