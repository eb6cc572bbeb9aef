"""Starts one process in a running container, as Apple's vmexec does.

`runc exec` will not do: it removes duplicate variables, and cannot create a directory as the user.
The arguments are two descriptors: one holds the request, and the other gets a report, or closes
empty once the program runs. Exits with the program's status.
"""
import _ctypes
import _signal
import marshal
import os
import sys

PR_SET_KEEPCAPS = 8
PR_CAPBSET_DROP = 24
CAPABILITY_VERSION = 0x20080522


# The ctypes package would add a third to every exec's time.
class Word(_ctypes._SimpleCData):
    _type_ = "I"


class Text(_ctypes._SimpleCData):
    _type_ = "z"


class Libc:
    _handle = _ctypes.dlopen(None)


class Function(_ctypes.CFuncPtr):
    _flags_ = _ctypes.FUNCFLAG_CDECL | _ctypes.FUNCFLAG_USE_ERRNO


def libc(name, *arguments):
    if Function((name, Libc))(*arguments) < 0:
        raise OSError(_ctypes.get_errno(), os.strerror(_ctypes.get_errno()))


def strings(items):
    return (Text * (len(items) + 1))(*map(os.fsencode, items), None)


def read(path):
    with open(path, "rb") as file:
        return os.fsdecode(file.read())


def join_cgroups(pid):
    unified = os.path.exists("/sys/fs/cgroup/cgroup.procs")
    for line in read(f"/proc/{pid}/cgroup").splitlines():
        _, controller, path = line.split(":", 2)
        if unified:
            target = f"/sys/fs/cgroup{path}/cgroup.procs"
        elif controller:
            # Moving one thread spares the kernel a slow global lock.
            target = f"/sys/fs/cgroup/{controller.removeprefix('name=')}{path}/tasks"
        else:
            continue
        with open(target, "wb", 0) as file:
            file.write(b"0")


def table(path):
    lines = read(path).splitlines() if os.path.exists(path) else []
    return [line.split(":") for line in lines if line.count(":") >= 3]


def look_up_user(user):
    """Returns the uid, the gid, other groups and the home directory."""
    name, _, group = user.partition(":")
    entry = next((row for row in table("/etc/passwd") if name in (row[0], row[2])), None)
    if not entry and not name.isdigit():
        raise LookupError(f"no such user {name}")
    entry = entry or [None, "", name, "0", "", "/"]
    groups = table("/etc/group")
    if not group:
        others = [int(row[2]) for row in groups if entry[0] in row[3].split(",")]
        return int(entry[2]), int(entry[3]), others, entry[5]
    gid = next((row[2] for row in groups if row[0] == group), group)
    if not gid.isdigit():
        raise LookupError(f"no such group {group}")
    return int(entry[2]), int(gid), [], entry[5]


def set_identity(uid, gid, groups, capabilities, last_capability):
    for number in range(last_capability + 1):
        if not capabilities >> number & 1:
            libc("prctl", PR_CAPBSET_DROP, number, 0, 0, 0)
    os.setgroups(groups)
    os.setgid(gid)
    # Any user has the container's capabilities until the exec, and so while its directory is made.
    libc("prctl", PR_SET_KEEPCAPS, 1, 0, 0, 0)
    os.setuid(uid)
    low, high = capabilities & 0xffffffff, capabilities >> 32
    libc("capset", (Word * 2)(CAPABILITY_VERSION, 0), (Word * 6)(low, low, 0, high, high, 0))


def enter_directory(path):
    if not os.path.lexists(path):
        try:
            os.makedirs(path, 0o755, exist_ok=True)
        except OSError as error:
            raise LookupError(f"Error Domain=NSCocoaErrorDomain Code=513 The file "
                              f"{os.path.basename(path)} could not be saved: {error.strerror}")
    try:
        os.chdir(path)
    except OSError:
        raise LookupError(f"failed to change directory to '{path}'")


def find_program(name, directory, environment):
    if "/" in name:
        path = os.path.normpath(os.path.join(directory, name))
        return path if os.path.exists(path) else None
    # The first entry counts, as it does for getenv.
    search = next(entry[5:] for entry in environment if entry.startswith("PATH="))
    paths = (f"{each}/{name}" for each in search.split(":") if each)
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def launch(request, namespaces):
    """Returns only for a dry run, with the program's path and its environment."""
    pid, argv, environment = request["pid"], request["argv"], request["environment"]
    capabilities = request["capabilities"]
    last_capability = int(read("/proc/sys/kernel/cap_last_cap"))
    os.setsid()
    os.umask(0o022)
    join_cgroups(pid)
    for fd in namespaces:
        libc("setns", fd, 0)
    # runc gives a tmpfs the mode of the directory under it; Linux itself does not.
    for path, mode in request.get("modes", ()):
        os.chmod(path, mode)
    uid, gid, groups, home = look_up_user(request["user"])
    for default in ("PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
                    "HOME=" + home):
        if not any(entry.startswith(default[:5]) for entry in environment):
            environment.append(default)
    for fd in request.get("pipes", ()):
        os.fchown(fd, uid, gid)
    set_identity(uid, gid, groups, capabilities, last_capability)
    path = find_program(argv[0], request["directory"], environment)
    if not path and not request.get("init"):
        raise LookupError(f"failed to find target executable {argv[0]}")
    enter_directory(request["directory"])
    if request.get("init"):
        return path or "/" + argv[0], environment
    try:
        if request.get("dry_run"):
            if os.path.isfile(path) and os.access(path, os.X_OK):
                return path, environment
            raise OSError(13, os.strerror(13))
        for number in _signal.valid_signals() - {_signal.SIGKILL, _signal.SIGSTOP}:
            _signal.signal(number, _signal.SIG_DFL)
        libc("execve", os.fsencode(path), strings(argv), strings(environment))
    except OSError as error:
        raise LookupError(f"failed to exec [{' '.join(argv)}] Error Domain=NSPOSIXErrorDomain "
                          f'Code={error.errno} "{error.strerror}"')


def main():
    source, report = int(sys.argv[1]), int(sys.argv[2])
    with open(source, "rb") as file:
        request = marshal.loads(file.read())
    os.set_inheritable(report, False)
    try:
        pids, *others = [os.open(f"/proc/{request['pid']}/ns/{kind}", os.O_RDONLY)
                         for kind in ("pid", "cgroup", "ipc", "net", "uts", "mnt")]
        libc("setns", pids, 0)
        child = os.fork()
    except OSError:
        os.write(report, marshal.dumps("cannot exec: container is not running"))
        os._exit(1)
    if child == 0:
        try:
            outcome = launch(request, others)
        except Exception as error:
            outcome = str(error)
        with open(report, "wb") as file:
            file.write(marshal.dumps(outcome))
        os._exit(1)
    for name in ("TERM", "INT", "USR1", "USR2", "WINCH"):
        _signal.signal(getattr(_signal, "SIG" + name), lambda number, _: os.kill(child, number))
    for fd in (0, 1, 2, report, pids, *others):
        os.close(fd)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os._exit(status if status >= 0 else 128 - status)
