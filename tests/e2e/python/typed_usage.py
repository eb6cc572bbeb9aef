"""scripts/lint.sh checks this with mypy, and nothing runs it.

A line with `type: ignore` is a mistake that must be found: strict mypy refuses an unused one.
"""

from pathlib import Path

import hutch


def blocking(project: Path) -> None:
    image: hutch.Image = hutch.build(project, tag="task", file=project / "Dockerfile",
                                     build_args={"A": "b"}, engine="docker")
    options: hutch.Options = {"network": "none", "idle_timeout": 0.5}
    hutch.Sandbox(**options).close()
    with hutch.Sandbox(image=image.digest, memory="64M", review_volumes={project: "."}) as box:
        text: str = box.run("echo hi", timeout=1.5, cwd=project).stdout
        data: bytes = box.run(["cat", project], stdin=text, text=False).stdout
        box.files.write(project, data, mode=0o600)
        data = box.files.read("file", text=False)
        for output in box.spawn("make").stream():
            text = output.data
        text = box.diff(project).patch + box.review.apply(on_conflict="host").changes[0].path
        text = hutch.open(hutch.list()[0].id).id

        box.run("true", timout=1)  # type: ignore[call-overload]
        box.run("true").exitCode  # type: ignore[attr-defined]
        data = box.run("true").stdout  # type: ignore[assignment]
        box.review.apply(on_conflict="mine")  # type: ignore[arg-type]
    hutch.Sandbox(netwrok="none")  # type: ignore[call-arg]
    hutch.Sandbox(timeout="5s")  # type: ignore[arg-type]
    hutch.Sandbocks()  # type: ignore[attr-defined]


async def with_asyncio() -> list[bytes]:
    await hutch.aio.pull("debian:12")
    async with hutch.AsyncSandbox(from_checkpoint="ready") as box:
        box.run("true").stdout  # type: ignore[attr-defined]
        await box.files.write("file", (await box.run("date")).stdout)
        return [output.data async for output in box.stream("make", text=False)]
