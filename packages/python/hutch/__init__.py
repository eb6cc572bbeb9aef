"""Sandboxes for AI agents, evals and training runs.

    with hutch.Sandbox(image="host", network="none") as box:
        print(box.run("echo hi").stdout)

`AsyncSandbox` and the functions in `hutch.aio` are the same for asyncio.
"""

from typing import TYPE_CHECKING

from . import _records
from ._errors import (
    ConflictError, ConnectionLostError, DeadlineError, EngineError, HutchError, HutchWarning,
    InvalidError, NotFoundError, TruncatedError, UnappliedChangesError, UnsupportedError)
from ._records import *  # noqa: F403
from ._results import Diff, Output, Result
from ._sync import engine as _engine
from ._sync import sandbox as _sandbox
from ._sync.engine import (
    build, check_options, checkpoints, doctor, images, options, providers, prune, pull,
    remove_checkpoint, remove_image, tools)
from ._sync.files import Files
from ._sync.ports import Forward
from ._sync.processes import Process
from ._sync.review import Review
from ._sync.sandbox import Sandbox
from ._sync.streams import Stream
from ._table import VERSION

if TYPE_CHECKING:
    from . import aio as aio
    from ._keywords import Options as Options
    from .aio import AsyncSandbox as AsyncSandbox
else:
    def __getattr__(name):
        """Loads these on first use, since asyncio alone takes longer to import than all else."""
        from importlib import import_module

        if name == "aio":
            return import_module(".aio", __name__)
        if name == "AsyncSandbox":
            return import_module(".aio", __name__).AsyncSandbox
        if name == "Options":
            return import_module("._keywords", __name__).Options
        raise AttributeError(f"module 'hutch' has no attribute {name!r}")

__version__ = VERSION

# These two are not in __all__, so that `import *` does not hide Python's own.
list = _engine.list_sandboxes
open = _sandbox.open_sandbox

__all__ = [
    "ConflictError", "ConnectionLostError", "DeadlineError", "Diff", "EngineError", "Files",
    "Forward", "HutchError", "HutchWarning", "InvalidError", "NotFoundError", "Output", "Process",
    "Result", "Review", "Sandbox", "Stream", "TruncatedError", "UnappliedChangesError",
    "UnsupportedError", "build", "check_options", "checkpoints", "doctor", "images", "options",
    "providers", "prune", "pull", "remove_checkpoint", "remove_image", "tools",
]
__all__ += _records.__all__
