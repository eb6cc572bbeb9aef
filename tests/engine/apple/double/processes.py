"""Connects a CLI to a process: one that `exec` starts, or a container's first."""
import os
import socket
import uuid

import docker
import values
from common import Failure, receive, switched
from machine import user_string
from relay import CHUNK, Input, Output, Stream, background


def forward_signals(call, deliver):
    """Passes on the signals that the CLI sends. Only a CLI of version 0.x sends any."""
    while number := receive(call.link)[0]:
        deliver(number)


def execute(call, machine, lock):
    options, argv, init = call.options, call.operands[1:], machine.config["initProcess"]
    process_id, pid = uuid.uuid4(), machine.pid()
    if not pid:
        raise Failure(f"container {machine.name} is not running")
    if not argv:
        raise Failure("no command specified for exec")
    if switched("no-guest") and any(".hutch" in word for word in argv):
        raise machine.start_failure(process_id, f"failed to find target executable {argv[0]}")
    fds, streams, stdio = call.take_stdio(), [], []
    if len(fds) == 3:
        reader, writer = os.pipe()
        streams.append(Input(fds[2], writer))
        stdio.append(reader)
    else:
        stdio.append(os.open(os.devnull, os.O_RDONLY))
    for sink in fds[:2] or [os.open(os.devnull, os.O_WRONLY) for _ in range(2)]:
        reader, writer = os.pipe()
        streams.append(Output(reader, sink))
        stdio.append(writer)
    try:
        with lock:
            process, _ = machine.vmexec(process_id, {
                "pid": pid, "argv": argv, "environment": init["environment"] + options["env"],
                "user": user_string(values.user(options, init["user"])),
                "directory": options.get("workdir") or init["workingDirectory"],
                "pipes": (0, 1, 2) if len(fds) == 3 else (1, 2)}, stdio)
            relay = machine.relay
            relay.add(streams)
    except Failure:
        for stream in streams:
            stream.close()
        raise
    finally:
        for fd in stdio:
            os.close(fd)

    def wait():
        status = process.wait()
        relay.finish(streams)
        return status

    if not fds:
        background(wait)
        return call.print(machine.name + "\n")
    call.tell("started", None)
    if call.old:
        background(forward_signals, call, process.send_signal)
    return wait()


def copy_stdin(pipe, link):
    try:
        while data := os.read(pipe, CHUNK):
            link.sendall(data)
        link.shutdown(socket.SHUT_WR)
    except OSError:
        pass
    os.close(pipe)


def boot_attached(call, machine, boot):
    """Boots a container with the CLI attached to its first process, by Docker's own relay."""
    link, frames = docker.attach(machine.path)
    with link, frames:
        boot()
        call.tell("started", None)
        if call.old:
            background(forward_signals, call, machine.kill)
        fds = call.take_stdio()
        if len(fds) == 3:
            background(copy_stdin, fds[2], link)
        sinks = [Stream(None, fd) for fd in fds[:2]]
        for number, data in docker.frames(frames):
            sinks[number - 1].deliver(data)
    for fd in fds[:2]:
        os.close(fd)
    return docker.call("POST", machine.path + "/wait")["StatusCode"]
