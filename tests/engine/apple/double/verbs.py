"""What each verb does in the service. A verb returns the exit status, or None for 0."""
import json
import signal
import threading

import builder
import commit
import docker
import image_verbs
import images
import processes
import progress
import shapes
import values
import volumes
from common import Failure
from machine import Machine
from relay import background

machines = {}
# This lock is held through every create, boot and delete, and while an exec starts.
lock = threading.RLock()


def get(name):
    if name not in machines:
        raise Failure(f"get failed: container {name} not found")
    return machines[name]


def create_volumes(call, config):
    given = " ".join(call.options["volume"] + call.options["mount"])
    for name in volumes.used_by(config):
        if volumes.create(name) and name in given:
            call.tell(2, f'named volume was automatically created: ["volume": {name}]\n')


def collide_with_other_case(name):
    """Apple's service tells names apart by case, but its disk does not. So the new container takes
    over the other's directory. The double gives the worst outcome: the boot fails, and the clean-up
    after it deletes the other's files."""
    for other in list(machines.values()):
        if other.name.lower() == name.lower():
            discard(other)
            raise Failure('failed to bootstrap container (cause: "internalError: "TEST DOUBLE: '
                          f'{name} shares the directory of {other.name}"")')


def create_machine(call):
    name = values.name(call.options, call.old)
    if call.verb == "run" and name in machines:
        raise Failure(f"container with id {name} already exists")
    with progress.step(call, "[1/6] Fetching image"):
        image = images.fetch(call.operands[0], values.platform(call.options),
                             call.options.get("scheme", "https"))
    config = values.configuration(name, call.options, call.operands[1:], image)
    create_volumes(call, config)
    with lock:
        if name in machines:
            raise Failure('failed to create container '
                          f'(cause: "exists: "container already exists: {name}"")')
        collide_with_other_case(name)
        machine = machines[name] = Machine(config, call.options, image)
    return machine


def discard(machine):
    with lock:
        if machines.get(machine.name) is machine:
            machine.destroy()
            del machines[machine.name]


def discard_on_exit(machine):
    docker.call("POST", machine.path + "/wait", tolerate=(404,))
    discard(machine)


def launch(call, machine):
    def boot():
        with lock:
            if not machine.pid():
                machine.boot()

    if call.fds:
        status = processes.boot_attached(call, machine, boot)
        if machine.remove_on_exit:
            discard(machine)
        return status
    boot()
    if machine.remove_on_exit:
        background(discard_on_exit, machine)
    call.print(machine.name + "\n")


def create(call):
    call.print(create_machine(call).name + "\n")


def run(call):
    machine = create_machine(call)
    try:
        return launch(call, machine)
    except Failure:
        discard(machine)
        raise


def start(call):
    machine = get(call.operands[0])
    if call.fds and machine.pid():
        raise Failure("attach is currently unsupported on already running containers")
    return launch(call, machine)


def signal_number(text):
    if text.isdecimal() and 0 < int(text) <= 64:
        return int(text)
    try:
        return signal.Signals["SIG" + text.upper().removeprefix("SIG")].value
    except KeyError:
        raise Failure(f"invalid signal: {text}")


def for_each(call, action, is_included_in_all):
    """Calls `action` on each chosen container. It returns the cause of its failure, or None."""
    names = set(call.operands)
    if "all" in call.options:
        if names:
            raise Failure("explicitly supplied container IDs conflict with the --all flag")
        names = [name for name, machine in list(machines.items()) if is_included_in_all(machine)]
    elif not names:
        raise Failure("no containers specified and --all not supplied")
    errors = []
    for name in shapes.shuffled(names):
        machine = machines.get(name)
        cause = action(machine) if machine else f'notFound: "container with ID {name} not found"'
        if cause:
            errors.append(f'internalError: "failed to {call.verb} container" (cause: "{cause}")')
        else:
            call.print(name + "\n")
    if errors:
        raise Failure("\n".join(errors))


def stop(call):
    def action(machine):
        text = call.options.get("signal", machine.config.get("stopSignal", "TERM"))
        machine.stop(signal_number(text), call.options.get("time", 5))

    for_each(call, action, Machine.pid)


def kill(call):
    def action(machine):
        if not machine.pid():
            return 'invalidState: "no runtime client exists: container is stopped"'
        machine.kill(signal_number(call.options.get("signal", "KILL")))

    for_each(call, action, Machine.pid)


def delete(call):
    force = "force" in call.options

    def action(machine):
        with lock:
            if not force and machine.pid():
                return f'invalidState: "container {machine.name} is running and can not be deleted"'
            discard(machine)

    for_each(call, action, lambda machine: force or not machine.pid())


def inspect(call):
    found = {name: machines.get(name) for name in call.operands}
    missing = [name for name, machine in found.items() if not machine]
    if missing and not call.old:
        raise Failure("container not found: " + ", ".join(missing))
    call.print(shapes.render([shapes.container(machine, machine.pid(), call.old)
                              for machine in found.values() if machine], call.old, pretty=True))


def list_containers(call):
    states = [(machine, machine.pid()) for machine in list(machines.values())]
    states = [(machine, pid) for machine, pid in states if pid or "all" in call.options]
    rows = [(machine.name, machine.config["image"]["reference"], "running" if pid else "stopped")
            for machine, pid in states]
    elements = [shapes.container(machine, pid, call.old) for machine, pid in states]
    call.print(shapes.listing(call.options, elements, rows, ("ID", "IMAGE", "STATE"), call.old))


def logs(call):
    name = call.operands[0]
    machine, follow = machines.get(name), "follow" in call.options
    if not machine:
        raise Failure(f'failed to get logs for container {name} '
                      f'(cause: "notFound: "container with ID {name} not found"")')
    if "boot" in call.options or not machine.started:
        return
    query = {"stdout": 1, "stderr": 1, "timestamps": 1, "follow": int(follow)}
    lines, booted = [], machine.started[:-1].ljust(29, "0")
    for _, data in docker.frames(docker.begin("GET", machine.path + "/logs", **query)):
        moment, _, line = data.partition(b" ")
        # Apple truncates the log at each boot.
        if moment.decode() < booted:
            continue
        if not follow:
            lines.append(line)
        elif line != b"\n":
            call.print(line)
    text = b"".join(lines).strip(b"\n")
    if "n" in call.options:
        kept = [line for line in text.split(b"\n") if line]
        text = b"\n".join(kept[max(0, len(kept) - call.options["n"]):])
    if text:
        call.print(text + b"\n")


def volume_list(call):
    rows = [(name,) for name in volumes.names()]
    elements = [{"id": name, "configuration": {"name": name}} for name, in rows]
    call.print(shapes.listing(call.options, elements, rows, ("NAME",), call.old))


def volume_delete(call):
    with lock:
        in_use = {name for machine in machines.values() for name in volumes.used_by(machine.config)}
        names = volumes.names() if "all" in call.options else call.operands
        failed = [name for name in names if name not in volumes.names()]
        for name in [] if failed else names:
            if name in in_use:
                failed.append(name)
                continue
            volumes.delete(name)
            call.print(name + "\n")
    if failed:
        raise Failure(f"failed to delete one or more volumes: {json.dumps(failed)}")


VERBS = {"run": run, "create": create, "start": start, "stop": stop, "kill": kill,
         "delete": delete, "inspect": inspect, "list": list_containers, "logs": logs,
         "exec": lambda call: processes.execute(call, get(call.operands[0]), lock),
         "export": lambda call: commit.export(call, get(call.operands[0])),
         "commit": lambda call: commit.commit(call, get(call.operands[0])), "build": builder.build,
         "volume list": volume_list, "volume delete": volume_delete} | image_verbs.VERBS
