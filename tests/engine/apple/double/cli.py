"""The client: reads the command line, asks the service, and copies a process's stdio."""
import _json
import _signal
import _socket
import _thread
import os
import time

import grammar
from common import SOCKET, STATE, Failure, receive, send, switched, write_all

HINT = "\nEnsure container system service has been started with `container system start`."


def write_quietly(fd, data):
    """Returns whether the write worked. Like Apple's CLI, it ignores all errors, even EAGAIN."""
    try:
        write_all(fd, os.fsencode(data))
        return True
    except OSError:
        return False


def record_call(argv):
    line = "[" + ", ".join(map(_json.encode_basestring_ascii, argv)) + "]\n"
    fd = os.open(STATE + "/calls.jsonl", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    os.write(fd, line.encode())
    os.close(fd)


def service_lost(how):
    return Failure(f'interrupted: "XPC connection error: Connection {how}"{HINT}')


def connect():
    """Returns None when the service is down."""
    if switched("stopped"):
        return None
    if switched("hang"):
        # The call fails once the switch is off, so that it never outlives the rig or acts late.
        while switched("hang"):
            time.sleep(0.1)
        raise service_lost("interrupted")
    link = _socket.socket(_socket.AF_UNIX)
    try:
        link.connect(SOCKET)
    except OSError:
        return None
    return link


def copy_input(pipe):
    import select
    try:
        while True:
            select.select([0], [], [])
            try:
                data = os.read(0, 65536)
            except BlockingIOError:
                continue
            if not data:
                break
            write_all(pipe, data)
    except OSError:
        pass
    os.close(pipe)


def copy_output(pipe, fd, busy):
    is_writable = True
    while data := os.read(pipe, 16384):
        is_writable = is_writable and write_quietly(fd, data)
    busy.release()


def open_stdio(interactive):
    """Returns the service's ends (stdout, stderr, perhaps stdin) and a lock held by each copier."""
    theirs, copiers = [], []
    for fd in (1, 2):
        ours, other = os.pipe()
        busy = _thread.allocate_lock()
        busy.acquire()
        _thread.start_new_thread(copy_output, (ours, fd, busy))
        theirs.append(other)
        copiers.append(busy)
    if interactive:
        os.set_blocking(0, False)
        other, ours = os.pipe()
        _thread.start_new_thread(copy_input, (ours,))
        theirs.append(other)
    return theirs, copiers


def swallow_signals(link, old):
    fatal = []

    def handle(number, _):
        if old:
            return send(link, number)
        if number in (_signal.SIGTERM, _signal.SIGINT):
            fatal.append(number)
        if len(fatal) == 3:
            os._exit(1)
        write_quietly(2, f'failed to send signal: [signal: {number}] '
                      'invalidArgument: "missing signal in xpc message"\n')

    for name in ("TERM", "INT", "USR1", "USR2", "WINCH"):
        _signal.signal(getattr(_signal, "SIG" + name), handle)


def call(link, request):
    verb, options = request["verb"], request["options"]
    if verb == "start":
        attached = "attach" in options or "interactive" in options
    else:
        attached = verb in ("run", "exec") and "detach" not in options
    if attached and "tty" in options:
        raise Failure("TEST DOUBLE: there is no terminal to attach with --tty")
    fds, copiers = open_stdio("interactive" in options) if attached else ([], [])
    send(link, request, fds)
    for fd in fds:
        os.close(fd)
    while message := receive(link)[0]:
        kind, value = message
        if kind == "started":
            swallow_signals(link, request["old"])
        elif kind == "error":
            raise Failure(*value)
        elif kind == "exit":
            deadline = time.monotonic() + 3
            for busy in copiers:
                if not busy.acquire(timeout=max(0, deadline - time.monotonic())):
                    raise Failure("CancellationError()")
            return value
        else:
            write_quietly(kind, value)
    raise service_lost("interrupted")


def system_status(options, link, version):
    fields = {"apiServerAppName": "container-apiserver", "apiServerBuild": "release",
              "apiServerCommit": "0000000", "apiServerVersion": version, "appRoot": STATE,
              "installRoot": "/usr/local/", "status": "running"}
    if not link:
        fields = dict.fromkeys(fields, "") | {"status": "not running"}
    if options.get("format") == "json":
        import json
        write_quietly(1, json.dumps(fields, separators=(",", ":")).replace("/", "\\/") + "\n")
    elif link:
        rows = [("FIELD", "VALUE"), *fields.items()]
        write_quietly(1, "".join(f"{key:18}{value}\n" for key, value in rows))
    else:
        write_quietly(1, "apiserver is not running\n")
    return 0 if link else 1


def run_command(argv):
    old = switched("old")
    version = "0.12.3" if old else "1.3.0" if switched("no-commit") else "1.6.0"
    verb, options, operands = grammar.parse(argv, old, version == "1.6.0", not switched("stopped"))
    if verb == "version":
        write_quietly(1, f"container CLI version {version} (build: release, commit: 0000000)\n")
        return 0
    if verb == "help":
        write_quietly(1, "USAGE: container [--debug] <subcommand>\n")
        return 0
    link = connect()
    if verb == "system status":
        return system_status(options, link, version)
    if not link:
        raise service_lost("invalid")
    if verb in ("inspect", "list") and switched("denied"):
        raise Failure('failed to list containers (cause: "unknown: "permission denied"")')
    if "env" in options:
        import environment
        options["env"] = environment.requested(options)
    if verb in ("run", "create", "build", "export", "image save", "image load"):
        options["cli-directory"] = os.getcwd()
    # In `run` the variable wins even over --os and --arch, which have defaults there.
    is_chosen = verb.startswith("image") and ("os" in options or "arch" in options)
    if not is_chosen:
        options.setdefault("platform", os.environ.get("CONTAINER_DEFAULT_PLATFORM"))
    return call(link, {"verb": verb, "options": options, "operands": operands, "old": old})


def main(argv):
    for number in (_signal.SIGTERM, _signal.SIGINT):
        _signal.signal(number, lambda caught, _: os._exit(128 + caught))
    record_call(argv)
    try:
        status = run_command(argv)
    except Failure as failure:
        write_quietly(2, f"Error: {failure}\n")
        status = failure.status
    os._exit(status)
