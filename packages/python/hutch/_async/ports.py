"""Forwarded ports."""

from __future__ import annotations

from .._arguments import Params
from .._errors import HutchError
from .._handle import Handle
from .calls import AsyncCall, call_on


class AsyncForward:
    """A port on the host's loopback. It is open until it or its sandbox object is closed."""

    host_port: int
    url: str
    """http://127.0.0.1:PORT"""

    def __init__(self, handle: Handle, call: AsyncCall, host_port: int) -> None:
        self._handle = handle
        self._call = call
        self.host_port = host_port
        self.url = f"http://127.0.0.1:{host_port}"

    async def close(self) -> None:
        await self._call.cancel()

    async def __aenter__(self) -> AsyncForward:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


async def open_forward(handle: Handle, params: Params) -> AsyncForward:
    call = await call_on(handle, "port.forward", params)
    while notification := await call.next():
        if notification["method"] == "listening":
            return AsyncForward(handle, call, notification["params"]["hostPort"])
    raise HutchError("the sandbox object was closed before the port was forwarded", "cancelled")
