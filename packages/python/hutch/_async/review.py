"""The changes in a sandbox's review volumes."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .._arguments import Params, StrPath, params_of
from .._handle import Handle
from .._records import Applied, Branch, Change, Changes, Discarded, Step
from .._results import Diff
from .calls import WINDOW_BYTES, ask

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .. import _keywords as kw


def _selection(method: str, paths: Sequence[StrPath], keywords: Mapping[str, Any]) -> Params:
    params = params_of(method, keywords)
    for path in paths:
        if not isinstance(path, (str, os.PathLike)):
            raise TypeError(f"a path must be text or a path object, not {type(path).__name__}; "
                            "give each path as an argument of its own, as in diff(*paths)")
    if paths:
        params["paths"] = paths
    return params


class AsyncReview:
    """Each method that takes paths acts on all changes if it is given none."""

    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    async def changes(self, *paths: StrPath, **keywords: Unpack[kw.ReviewDiff]) -> Changes:
        """Lists the changes that have not been applied, without making their patch."""
        params = _selection("review.diff", paths, keywords)
        return Changes(await ask(self._handle, "review.diff", params))

    async def diff(self, *paths: StrPath, **keywords: Unpack[kw.ReviewDiff]) -> Diff:
        """Gives the changes that have not been applied, and their patch."""
        params = _selection("review.diff", paths, keywords)
        params.update(streamOutput=True, window=WINDOW_BYTES)
        parts: list[bytes] = []
        listeners = {"output": lambda output: parts.append(output["data"])}
        result = await ask(self._handle, "review.diff", params, listeners)
        return Diff(result, b"".join(parts))

    async def apply(self, *paths: StrPath, **keywords: Unpack[kw.ReviewApply]) -> Applied:
        """Merges the changes into the host's files: all of them or none."""
        params = _selection("review.apply", paths, keywords)
        return Applied(await ask(self._handle, "review.apply", params))

    async def discard(self, *paths: StrPath, **keywords: Unpack[kw.ReviewDiscard]) -> Discarded:
        """Gives the sandbox the host's version of each changed path."""
        params = _selection("review.discard", paths, keywords)
        return Discarded(await ask(self._handle, "review.discard", params))

    async def branch(self, name: str, **keywords: Unpack[kw.ReviewBranch]) -> Branch:
        """Brings the sandbox's commits back as a branch, and changes no other file."""
        params = {"name": name, **params_of("review.branch", keywords)}
        return Branch(await ask(self._handle, "review.branch", params))

    async def history(self) -> list[Step]:
        """Lists the steps that have changed reviewed files."""
        result = await ask(self._handle, "review.history", {})
        return [Step(step) for step in result["steps"]]

    async def undo(self, **keywords: Unpack[kw.ReviewUndo]) -> list[Change]:
        """Takes back the newest step that did not come from the host."""
        result = await ask(self._handle, "review.undo", params_of("review.undo", keywords))
        return [Change(change) for change in result["changes"]]

    async def step(self, name: str) -> None:
        """Records as one step what the calls with `no_step=True` have changed."""
        await ask(self._handle, "review.step", {"command": name})
