"""The asyncio twins of the classes and functions in `hutch`."""

from ._async import engine as _engine
from ._async import sandbox as _sandbox
from ._async.engine import (
    build, check_options, checkpoints, doctor, images, options, providers, prune, pull,
    remove_checkpoint, remove_image, tools)
from ._async.files import AsyncFiles
from ._async.ports import AsyncForward
from ._async.processes import AsyncProcess
from ._async.review import AsyncReview
from ._async.sandbox import AsyncSandbox
from ._async.streams import AsyncStream

# These two are not in __all__, so that `import *` does not hide Python's own.
list = _engine.list_sandboxes
open = _sandbox.open_sandbox

__all__ = [
    "AsyncFiles", "AsyncForward", "AsyncProcess", "AsyncReview", "AsyncSandbox", "AsyncStream",
    "build", "check_options", "checkpoints", "doctor", "images", "options", "providers", "prune",
    "pull", "remove_checkpoint", "remove_image", "tools",
]
