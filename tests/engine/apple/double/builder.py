"""`container build`. Docker's classic builder stands in for the BuildKit in Apple's builder VM.

So the lines of progress are not BuildKit's, and its additions to the Dockerfile syntax are missing.
"""
import json
import os
import re
import select
import subprocess
import tarfile
import tempfile
import uuid

import docker
import images
import values
from common import STATE, Failure

DOCKERFILE_MAX = 16 * 1024


def invalid(text):
    return Failure(f"{text}\nUsage: container build [<options>] [<context-dir>]", 64)


def find_dockerfile(call, context):
    given = call.options.get("file")
    if given == "-":
        raise Failure("TEST DOUBLE: a Dockerfile on stdin is not implemented", 70)
    if given is not None:
        path = os.path.join(call.options["cli-directory"], given)
        if not os.path.exists(path):
            raise invalid(f"dockerfile does not exist {given}")
        return path
    for name in ("Dockerfile", "Containerfile"):
        if os.path.exists(f"{context}/{name}"):
            return f"{context}/{name}"
    raise invalid("dockerfile not found in context dir")


def read_dockerfile(path):
    with open(path, "rb") as file:
        data = file.read()
    if len(data) >= DOCKERFILE_MAX:
        raise Failure(f'invalidArgument: "Dockerfile size ({len(data)} bytes) exceeds the maximum '
                      f'allowed size of {DOCKERFILE_MAX} bytes. '
                      'See https://github.com/apple/container/issues/735."')
    return os.fsdecode(data)


def resolve_bases(text, arguments, platform):
    """The builder asks the CLI for each base, which looks in Apple's store before it pulls."""
    stages, variables, lines = {"scratch"}, {}, []
    for line in text.split("\n"):
        if match := re.fullmatch(r"\s*ARG\s+(\w+)(?:=(\S*))?\s*", line, re.I):
            variables.setdefault(match[1], arguments.get(match[1], match[2] or ""))
        elif match := re.fullmatch(r"\s*FROM\s+(?:--\S+\s+)?(\S+)(\s+AS\s+(\S+))?\s*", line, re.I):
            base = re.sub(r"\$\{?(\w+)\}?", lambda each: variables.get(each[1], ""), match[1])
            if base.lower() not in stages:
                base = images.fetch(base, platform, "https")["id"]
            stages.add((match[3] or "").lower())
            line = f"FROM {base}{match[2] or ''}"
        lines.append(line)
    return "\n".join(lines)


def run_builder(call, words):
    """Copies the progress to the CLI's stderr. The build ends when the CLI does."""
    environment = os.environ | {"DOCKER_BUILDKIT": "0"}
    with subprocess.Popen(["docker", "build", "--force-rm", *words], env=environment, bufsize=0,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT) as process:
        output = b""
        while call.link not in select.select([process.stdout, call.link], [], [])[0]:
            data = process.stdout.read(65536)
            if not data:
                break
            output = output[-4096:] + data
            if "quiet" not in call.options:
                call.tell(2, data)
        else:
            process.kill()
    if process.returncode:
        cause = os.fsdecode(output).strip().rpartition("\n")[2]
        raise Failure(f'unknown: "failed to solve: {cause}"')


def take_from_docker(identifier):
    """Returns the image's config and its layers."""
    with tempfile.TemporaryFile(dir=STATE) as file:
        file.write(docker.begin("GET", f"/images/{identifier}/get").read())
        file.seek(0)
        with tarfile.open(fileobj=file) as archive:
            listing = json.load(archive.extractfile("manifest.json"))[0]
            return (archive.extractfile(listing["Config"]).read(),
                    [archive.extractfile(name).read() for name in listing["Layers"]])


def tags_of(call):
    for name in call.options["tag"] or [str(uuid.uuid4())]:
        try:
            yield images.with_default_tag(name)
        except Failure:
            raise invalid(f"invalid reference {name}")


def build(call):
    options = call.options
    given = call.operands[0] if call.operands else "."
    context = os.path.join(options["cli-directory"], given)
    if not os.path.exists(context):
        raise invalid(f"context dir does not exist {given}")
    tags = list(tags_of(call))
    text = read_dockerfile(find_dockerfile(call, context))
    for key in ("output", "secret", "ssh", "pull"):
        if options.get(key):
            raise Failure(f"TEST DOUBLE: `container build --{key}` is not implemented", 70)
    # The CLI passes each argument on as it is, so a bare name is not looked up in its environment.
    arguments = dict(each.partition("=")[::2] for each in options["build-arg"])
    platform = values.platform(options)
    with tempfile.TemporaryDirectory(dir=STATE) as scratch:
        with open(scratch + "/Dockerfile", "wb") as file:
            file.write(os.fsencode(resolve_bases(text, arguments, platform)))
        words = [f"--file={scratch}/Dockerfile", f"--iidfile={scratch}/id",
                 f"--target={options.get('target', '')}", f"--no-cache={'no-cache' in options}"]
        words += [f"--build-arg={name}={value}" for name, value in arguments.items()]
        words += [f"--label={each}" for each in options["label"]]
        run_builder(call, words + ["--", context])
        with open(scratch + "/id") as file:
            config, layers = take_from_docker(file.read())
    root = images.add(config, layers, platform)
    for tag in tags:
        images.stored[tag] = root | {"annotations": dict.fromkeys(images.NAME_ANNOTATIONS, tags[0])}
    call.print("".join(tag + "\n" for tag in tags))
