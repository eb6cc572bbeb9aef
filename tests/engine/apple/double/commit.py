"""`container export`, and `container commit`, which is an export that is loaded as an image."""
import hashlib
import io
import json
import os
import tarfile
import time

import content
import docker
import images
from common import Failure
from machine import user_string

# Docker adds these to every container, and Apple does not.
DOCKER_FILES = (".dockerenv", "dev/.boot", "dev/console", "sbin/docker-init",
                "usr/sbin/docker-init")


def root_archive(machine):
    """The whole root file system, without what is mounted on it. Apple freezes a running one."""
    is_running = machine.pid()
    if is_running:
        docker.call("POST", machine.path + "/pause")
    try:
        data = docker.begin("GET", machine.path + "/export").read()
    finally:
        if is_running:
            docker.call("POST", machine.path + "/unpause", tolerate=(404, 409, 500))
    result = io.BytesIO()
    with tarfile.open(fileobj=io.BytesIO(data)) as source, \
            tarfile.open(fileobj=result, mode="w") as target:
        for entry in source:
            if entry.name not in DOCKER_FILES:
                target.addfile(entry, source.extractfile(entry) if entry.isreg() else None)
    return result.getvalue()


def export(call, machine):
    if "output" not in call.options:
        raise Failure("TEST DOUBLE: `container export` needs --output", 70)
    data = root_archive(machine)
    path = os.path.join(call.options["cli-directory"], call.options["output"])
    try:
        with open(path, "wb") as file:
            file.write(data)
    except OSError as error:
        raise Failure(f"archive.tar couldn't be moved: {error.strerror}")


def source_config(machine):
    """It is read by digest, and is gone once no reference leads to the container's image."""
    descriptor = machine.config["image"]["descriptor"]
    if not content.has(descriptor):
        raise Failure(f"content with digest {descriptor['digest']}")
    manifest = next(each for each in content.decode(descriptor)["manifests"]
                    if content.is_for(each, machine.config["platform"]))
    return content.decode(content.decode(manifest)["config"]).get("config") or {}


def commit(call, machine):
    """The image has one layer, and the container's process, variables and labels."""
    reference = images.full_reference(call.operands[1])
    settings, process = machine.config, machine.config["initProcess"]
    config = {"User": user_string(process["user"]), "Env": process["environment"],
              "Entrypoint": [process["executable"]], "Cmd": process["arguments"],
              "WorkingDir": process["workingDirectory"],
              "Labels": (source_config(machine).get("Labels") or {}) | settings["labels"]}
    if "stopSignal" in settings:
        config["StopSignal"] = settings["stopSignal"]
    layer = root_archive(machine)
    created = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    image = settings["platform"] | {
        "created": created, "config": config,
        "rootfs": {"type": "layers", "diff_ids": ["sha256:" + hashlib.sha256(layer).hexdigest()]},
        "history": [{"created": created, "created_by": "container commit"}]}
    images.stored[reference] = images.add(json.dumps(image).encode(), [layer], settings["platform"])
    call.print(reference + "\n")
