"""A sandbox object in the server, from its creation to its release.

Everything that can still use the sandbox, such as `box.files` or a process, refers to the handle.
So the sandbox is given up only when the last of those is collected. These methods block, and the
asyncio API calls the slow ones in a thread.
"""

from __future__ import annotations

import atexit
import os
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import NamedTuple

from . import _servers
from ._arguments import Params
from ._errors import ConnectionLostError, HutchError, NotFoundError, UnappliedChangesError, warn
from ._server import Message, Server
from ._sync.calls import Call


class Link(NamedTuple):
    server: Server
    number: int

    def ask(self, method: str, params: Params) -> Message:
        return Call(self.server, method, {"sandbox": self.number, **params}).finish()


class _Collector:
    """Closes collected handles in a thread, since a finalizer may run while any lock is held."""

    def __init__(self) -> None:
        self.handles: SimpleQueue[Handle] = SimpleQueue()
        self._has_started = False
        self._has_stopped = False
        self._closing = threading.Lock()

    def start(self) -> None:
        # A second thread, from two calls at once, would do no harm.
        if not self._has_started:
            threading.Thread(target=self._run, name="hutch collector", daemon=True).start()
            self._has_started = True

    def _run(self) -> None:
        while True:
            handle = self.handles.get()
            with self._closing:
                if self._has_stopped:
                    return
                self._close(handle)

    def _close(self, handle: Handle) -> None:
        try:
            handle.close()
        except Exception as error:
            # A filter may turn the warning into an error, which must not end this thread.
            with suppress(Exception):
                warn(f"cannot clean up the sandbox {handle.id}: {error}")

    def stop(self) -> None:
        """Waits for the handle that is being closed. The servers see to the others as they end."""
        self._has_stopped = True
        if self._closing.acquire(timeout=_servers.EXIT_WAIT_SECONDS):
            self._closing.release()


_collector = _Collector()


def _replace_collector() -> None:
    global _collector
    _collector = _Collector()


os.register_at_fork(after_in_child=_replace_collector)
# This runs before the servers are ended, since that was registered earlier.
atexit.register(lambda: _collector.stop())


class Handle:
    link: Link | None = None

    def __init__(self, options: Params, existing_id: str | None = None) -> None:
        self.options = options
        self._surroundings = _servers.Surroundings()
        self._was_opened = existing_id is not None
        self._is_temporary = not self._was_opened and "id" not in options
        self._is_ephemeral = self._is_temporary and options.get("deleteOnDestroy", True)
        self._creator = os.getpid()
        self._locks: dict[int, threading.RLock] = {}
        self._is_destroyed = False
        self._is_closed = False
        if existing_id is None:
            self.fields = self._connect("sandbox.new", self._creation_params(options))
        else:
            self.fields = self._connect("sandbox.open", {"id": existing_id, "trusted": options})
        self.id: str = self.fields["id"]

    def _creation_params(self, options: Params) -> Params:
        # Otherwise a command after a destroy would quietly run in an empty sandbox of the same id.
        params = {"trusted": options, "createOnce": True}
        if self._is_ephemeral:
            params.update(ephemeral=True, destroyOnExit=self._owns_sandbox())
        return params

    def _connect(self, method: str, params: Params) -> Message:
        _collector.start()
        self._collected = _collector.handles
        server = _servers.acquire(self._surroundings)
        try:
            fields = Call(server, method, params).finish()
        except BaseException:
            _servers.release(server)
            raise
        self.link = Link(server, fields["sandbox"])
        return fields

    def _lock(self) -> threading.RLock:
        # A forked child needs a lock of its own, since the parent's may have been held.
        return self._locks.setdefault(os.getpid(), threading.RLock())

    def _owns_sandbox(self) -> bool:
        return self._is_temporary and self._creator == os.getpid()

    def reconnect(self) -> Link:
        """Returns a live link. That is a new one if the server has died, and in a forked child."""
        with self._lock():
            if self._is_destroyed:
                raise HutchError("the sandbox was destroyed; make a new one", "destroyed")
            if self._is_closed:
                raise HutchError("the sandbox object is closed; make a new one", "closed")
            if not self.link or not self.link.server.is_alive():
                self._disconnect()
                self._connect_again()
            assert self.link
            return self.link

    def _connect_again(self) -> None:
        if self._was_opened:
            self._connect("sandbox.open", {"id": self.id, "trusted": self.options})
            return
        params = self._creation_params({**self.options, "id": self.id})
        self._connect("sandbox.new", {**params, "resume": self._is_temporary})

    def _disconnect(self, keeps_sandbox: bool = False) -> None:
        link, self.link = self.link, None
        if not link:
            return
        try:
            if link.server.is_alive():
                link.server.cancel_requests_of(link.number)
                with suppress(ConnectionLostError):
                    link.ask("sandbox.close", {"keep": keeps_sandbox})
        finally:
            _servers.release(link.server)

    def destroy(self, params: Params) -> None:
        with self._lock():
            if self._is_destroyed:
                return
            # A sandbox that was kept can still be destroyed after its `with`.
            self._is_closed = False
            with suppress(NotFoundError):
                self.reconnect().ask("sandbox.destroy", params)
            self._is_destroyed = True
            self._disconnect()

    def close(self) -> None:
        """Destroys the sandbox if it is temporary, and frees the object in the server."""
        with self._lock():
            if self._is_closed or self._is_destroyed:
                return
            has_changes = False
            try:
                if self._owns_sandbox():
                    self._destroy_temporary()
            except UnappliedChangesError:
                has_changes = True
                # The warning matters more than a failure here. The sandbox also stops by itself.
                with suppress(HutchError):
                    self.reconnect().ask("sandbox.stop", {})
            self._is_closed = True
            self._disconnect(keeps_sandbox=has_changes)
        if has_changes:
            warn(f"the sandbox {self.id} is kept because it has unapplied changes; run `hutch "
                 f"apply {self.id}` or `hutch destroy --force {self.id}`")

    def _destroy_temporary(self) -> None:
        # Files that are about to be deleted need no orderly end. A sandbox that another client has
        # made permanent stays, as it does when the program dies.
        params = {"now": True, "ifEphemeral": True} if self._is_ephemeral else {}
        with suppress(NotFoundError):
            self.reconnect().ask("sandbox.destroy", params)

    def close_after_failure(self) -> None:
        """An engine that could not start the sandbox may fail here too, which is no news."""
        with suppress(HutchError):
            self.close()

    def __del__(self) -> None:
        if self.link:
            self._collected.put(self)
