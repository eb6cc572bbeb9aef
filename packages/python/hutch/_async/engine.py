"""The functions that need no sandbox. Their options, such as `engine`, say where they act."""

from __future__ import annotations

import codecs
import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from .. import _servers
from .._arguments import Params, StrPath, host_path, params_with_options
from .._errors import DeadlineError, HutchError
from .._records import (
    Check, CheckedOptions, Checkpoint, Image, Option, Provider, Pruned, SandboxInfo, Tool)
from .._server import Message
from .calls import WINDOW_BYTES, AsyncCall, Listeners, OnProgress, progress_listeners

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .. import _keywords as kw


async def _ask(method: str, params: Params, listeners: Listeners | None = None) -> Message:
    server = _servers.acquire(_servers.Surroundings())
    try:
        timeout_ms = params.pop("timeoutMs", 0)
        call = AsyncCall(server, method, params)
        if timeout_ms:
            return await _finish_within(timeout_ms / 1000, call, listeners)
        return await call.finish(listeners)
    finally:
        _servers.release(server)


async def _finish_within(timeout: float, call: AsyncCall, listeners: Listeners | None) -> Message:
    is_late = threading.Event()

    def give_up() -> None:
        is_late.set()
        call.abandon()

    timer = threading.Timer(min(timeout, threading.TIMEOUT_MAX), give_up)
    timer.daemon = True
    try:
        call.send()
        timer.start()
        return await call.finish(listeners)
    except BaseException as error:
        await call.cancel()
        if is_late.is_set() and isinstance(error, HutchError) and error.code == "cancelled":
            raise DeadlineError(
                f"it was not done after {timeout:g} s; give a longer timeout", "deadline") from None
        raise
    finally:
        timer.cancel()


async def _list(method: str, field: str, options: Mapping[str, Any]) -> list[Message]:
    result = await _ask(method, params_with_options(method, options))
    return list(result[field])


async def build(
    directory: StrPath, *, tag: str, on_output: Callable[[str], object] | None = None,
    **keywords: Unpack[kw.ImageBuild],
) -> Image:
    """Builds a Dockerfile into an image that `image=tag` finds. `on_output` gets the log."""
    params = params_with_options("image.build", keywords)
    if "file" in params:
        params["file"] = host_path(params["file"])
    params.update(image=tag, directory=host_path(directory), window=WINDOW_BYTES)
    decode = codecs.getincrementaldecoder("utf-8")("replace").decode
    listeners = {"output": lambda output: on_output(decode(output["data"]))} if on_output else None
    return Image(await _ask("image.build", params, listeners))


async def pull(
    image: str, /, *, on_progress: OnProgress | None = None, **keywords: Unpack[kw.ImagePull]
) -> Image:
    """Fetches an image."""
    params = {"image": image, **params_with_options("image.pull", keywords)}
    return Image(await _ask("image.pull", params, progress_listeners(on_progress)))


async def images(**keywords: Unpack[kw.ImageList]) -> list[Image]:
    """Lists the images of an engine."""
    return [Image(image) for image in await _list("image.list", "images", keywords)]


async def remove_image(image: str, /, **keywords: Unpack[kw.ImageRemove]) -> None:
    """Removes an image that no sandbox needs, by its name or its digest."""
    await _ask("image.remove", {"image": image, **params_with_options("image.remove", keywords)})


async def checkpoints(**keywords: Unpack[kw.CheckpointList]) -> list[Checkpoint]:
    """Lists the checkpoints of an engine."""
    return [Checkpoint(saved) for saved in await _list("checkpoint.list", "checkpoints", keywords)]


async def remove_checkpoint(name: str, /, **keywords: Unpack[kw.CheckpointRemove]) -> None:
    """Removes a checkpoint. Sandboxes that started from it keep their files."""
    params = {"name": name, **params_with_options("checkpoint.remove", keywords)}
    await _ask("checkpoint.remove", params)


async def list_sandboxes(**keywords: Unpack[kw.SandboxList]) -> list[SandboxInfo]:
    """Lists the sandboxes, also those of other programs."""
    return [SandboxInfo(info) for info in await _list("sandbox.list", "sandboxes", keywords)]


async def prune(**keywords: Unpack[kw.Prune]) -> list[Pruned]:
    """Removes abandoned temporary sandboxes, unused images and leftovers."""
    return [Pruned(pruned) for pruned in await _list("prune", "removed", keywords)]


async def doctor(**keywords: Unpack[kw.Doctor]) -> list[Check]:
    """Checks an engine's prerequisites, and then tries a real sandbox."""
    return [Check(check) for check in await _list("doctor", "checks", keywords)]


async def check_options(**keywords: Unpack[kw.ConfigCheck]) -> CheckedOptions:
    """Checks options. The result has them as a config file would, with their defaults."""
    return CheckedOptions(await _ask("config.check", params_with_options("config.check", keywords)))


async def options() -> list[Option]:
    """Lists the options by their keys in a config file, and tells which of them widen access."""
    result = await _ask("option.list", {})
    return [Option(option) for option in result["options"]]


async def providers() -> list[Provider]:
    """Lists the kinds of sandbox, each with the JSON Schema of its config."""
    result = await _ask("provider.list", {})
    return [Provider(provider) for provider in result["providers"]]


async def tools() -> list[Tool]:
    """Lists the tools for a model, each with its JSON Schemas. `call_tool` calls one."""
    result = await _ask("tool.list", {})
    return [Tool(tool) for tool in result["tools"]]
