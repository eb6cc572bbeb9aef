"""One container: a Docker container in place of the VM.

Docker would create the working directory as root. So its first process is a shell that waits on
a FIFO (the "gate") while vmexec does a dry run of the start, and then replaces itself with the
real program.
"""
import marshal
import os
import shlex
import shutil
import subprocess
import sys
import time
import uuid

import docker
import volumes
from common import HERE, STATE, Failure, switched, write_all
from relay import Relay

GATE = "/dev/.boot"
DEFAULT_CAPABILITIES = """CHOWN DAC_OVERRIDE FSETID FOWNER MKNOD NET_RAW SETGID SETUID SETFCAP
    SETPCAP NET_BIND_SERVICE SYS_CHROOT KILL AUDIT_WRITE""".split()
VMEXEC = "import sys; sys.path.insert(0, sys.argv[3]); import vmexec; vmexec.main()"


def user_string(user):
    return user["raw"]["userString"] if "raw" in user else "{uid}:{gid}".format(**user["id"])


def capabilities(config):
    drops = set(config["capDrop"]) - {"ALL"}
    if "ALL" in config["capAdd"]:
        return {"CapAdd": ["ALL"], "CapDrop": sorted(drops)}
    base = [] if "ALL" in config["capDrop"] else ["CAP_" + name for name in DEFAULT_CAPABILITIES]
    return {"CapAdd": sorted(set(base + config["capAdd"]) - drops), "CapDrop": ["ALL"]}


def port_bindings(config):
    bindings = {}
    for port in config["publishedPorts"] if config["networks"] else []:
        for n in range(port["count"]):
            bindings.setdefault(f"{port['containerPort'] + n}/{port['proto']}", []).append(
                {"HostIp": port["hostAddress"], "HostPort": str(port["hostPort"] + n)})
    return bindings


def bind(source, target, read_only=True):
    return {"Type": "bind", "Source": source, "Target": target, "ReadOnly": read_only}


class Machine:
    def __init__(self, config, options, image):
        self.config, self.name, self.remove_on_exit = config, config["id"], "rm" in options
        self.started, self.address, self.relay, self.booting = None, {}, None, False
        self.gate = f"{STATE}/gates/{uuid.uuid4()}"
        mounts, tmpfs = self.mounts()
        self.modes = [
            (path, int(options.rpartition("mode=")[2].split(",")[0], 8))
            for path, options in tmpfs.items() if "ro" not in options.split(",")]
        os.makedirs(self.gate)
        os.chmod(self.gate, 0o755)
        os.link(STATE + "/busybox", self.gate + "/busybox")
        os.mkfifo(self.gate + "/script")
        os.chmod(self.gate + "/script", 0o644)
        resources, bindings = config["resources"], port_bindings(config)
        interactive = "interactive" in options
        self.id = docker.call("POST", "/containers/create", {
            "Image": image["id"], "Hostname": self.name.partition(".")[0][:63],
            "Entrypoint": [GATE + "/busybox", "sh", GATE + "/script"], "WorkingDir": "/",
            "User": user_string(config["initProcess"]["user"]), "Labels": config["labels"],
            "OpenStdin": interactive, "StdinOnce": interactive,
            "ExposedPorts": {port: {} for port in bindings},
            "HostConfig": capabilities(config) | {
                "Mounts": mounts, "Tmpfs": tmpfs, "PortBindings": bindings,
                "ReadonlyRootfs": config["readOnly"], "Init": config["useInit"],
                "NetworkMode": "bridge" if config["networks"] else "none",
                "Memory": resources["memoryInBytes"], "MemorySwap": resources["memoryInBytes"],
                # A quota is used because Docker refuses more CPUs than this machine has.
                "CpuPeriod": 100000, "CpuQuota": resources["cpus"] * 100000,
                "ShmSize": config.get("shmSize", 64 << 20)}}, name=self.name)["Id"]
        self.path = "/containers/" + self.id

    def mounts(self):
        wanted = {os.path.normpath("/" + each["destination"].lstrip("/")): each
                  for each in self.config["mounts"]}
        mounts, tmpfs = [bind(self.gate, GATE)], {}
        if switched("no-guest"):
            wanted = {path: each for path, each in wanted.items()
                      if path.split("/")[1] != ".hutch"}
            mounts.append(bind(STATE + "/empty", "/.hutch"))
        for target, each in wanted.items():
            kind, read_only = each["type"], "ro" in each["options"]
            if "tmpfs" in kind:
                tmpfs[target] = ",".join(["exec", "suid", "dev", "mode=1777"] + each["options"])
            elif "volume" in kind:
                mounts.append(bind(volumes.path(kind["volume"]["name"]), target, read_only))
            else:
                mounts.append(bind(each["source"], target, read_only))
        return mounts, tmpfs

    def pid(self):
        """Returns the pid of the first process, or 0 if the container is not running."""
        details = None if self.booting else docker.call("GET", self.path + "/json", tolerate=(404,))
        return details["State"]["Pid"] if details else 0

    def start_failure(self, process, text):
        return Failure(f'failed to start process {process} in container {self.name} (cause: '
                       f'"internalError: "failed to start process (cause: "internalError: '
                       f'"vmexec error: internalError: "{text}""")"")')

    def vmexec(self, process_id, changes, stdio=(subprocess.DEVNULL,) * 3):
        """Starts a process like the first, but for `changes`. Returns it and vmexec's report."""
        init = self.config["initProcess"]
        request = {"argv": [init["executable"]] + init["arguments"],
                   "user": user_string(init["user"]), "directory": init["workingDirectory"],
                   "environment": list(init["environment"]),
                   "capabilities": self.capabilities} | changes
        if self.config["ssh"]:
            request["environment"].append("SSH_AUTH_SOCK=/var/host-services/ssh-auth.sock")
        source, (reader, writer) = os.memfd_create("request"), os.pipe()
        write_all(source, marshal.dumps(request))
        os.lseek(source, 0, os.SEEK_SET)
        process = subprocess.Popen(
            [sys.executable, "-SI", "-c", VMEXEC, str(source), str(writer), HERE], cwd="/", env={},
            stdin=stdio[0], stdout=stdio[1], stderr=stdio[2], pass_fds=(source, writer))
        os.close(source)
        os.close(writer)
        with open(reader, "rb") as file:
            report = file.read()
        if report:
            process.wait()
            report = marshal.loads(report)
        if isinstance(report, str):
            raise self.start_failure(process_id, report)
        return process, report

    def boot(self):
        for each in self.config["mounts"]:
            if "virtiofs" in each["type"] and not os.path.exists(each["source"]):
                raise Failure(f"mount source path '{each['source']}' does not exist")
        self.booting = True
        try:
            docker.call("POST", self.path + "/start")
            details = docker.call("GET", self.path + "/json")
            self.open_gate(details["State"]["Pid"])
        except docker.Refusal as refusal:
            raise Failure(f'failed to bootstrap container (cause: "internalError: "{refusal}"")')
        except Failure:
            self.kill(9)
            raise
        finally:
            self.booting = False
        network = details["NetworkSettings"]
        self.address = {"ipv4Address": f"{network['IPAddress']}/{network['IPPrefixLen']}",
                        "ipv4Gateway": network["Gateway"], "macAddress": network["MacAddress"]}
        self.started = details["State"]["StartedAt"]
        if self.relay:
            self.relay.shut_down()
        self.relay = Relay()

    def open_gate(self, pid):
        # Every exec gets the container's capabilities, even if its first process gives some up.
        with open(f"/proc/{pid}/status") as status:
            self.capabilities = int(status.read().split("CapBnd:")[1].split()[0], 16)
        init = self.config["initProcess"]
        _, (program, environment) = self.vmexec(self.name, {
            "pid": pid, "dry_run": True, "init": self.config["useInit"], "modes": self.modes})
        # Apple's init passes the program's full path as argv[0]. Without the init, Apple keeps the
        # name that was given, which `env` cannot do: busybox would run its own applet of that name.
        command = [GATE + "/busybox", "env", "-i", "--", *environment, program, *init["arguments"]]
        script = f"cd -- {shlex.quote(init['workingDirectory'])} && exec {shlex.join(command)}\n"
        # The FIFO is opened for reading too, so that a dead shell cannot block the open.
        fifo = os.open(self.gate + "/script", os.O_RDWR | os.O_NONBLOCK)
        pending, deadline = os.fsencode(script + "exit 1\n"), time.monotonic() + 20
        while self.is_gated(pid) and time.monotonic() < deadline:
            try:
                pending = pending[os.write(fifo, pending):]
            except BlockingIOError:
                pass
            time.sleep(0.002)
        os.close(fifo)

    def is_gated(self, pid):
        def command_line(process):
            with open(f"/proc/{process}/cmdline", "rb") as file:
                return file.read()

        try:
            if not command_line(pid):
                return False
            if self.config["useInit"]:
                # In the container's own /proc, the child of init has the second lowest number.
                numbers = sorted(int(n) for n in os.listdir(f"/proc/{pid}/root/proc")
                                 if n.isdigit())
                if len(numbers) < 2:
                    return True
                pid = f"{pid}/root/proc/{numbers[1]}"
            line = command_line(pid)
            return not line or GATE.encode() in line
        except OSError:
            return False

    def kill(self, signal):
        docker.call("POST", self.path + "/kill", tolerate=(404, 409), signal=signal)
        if signal == 9:
            docker.call("POST", self.path + "/wait", tolerate=(404,))

    def stop(self, signal, seconds):
        self.kill(signal)
        deadline = time.monotonic() + seconds
        while self.pid() and time.monotonic() < deadline:
            time.sleep(0.01)
        self.kill(9)

    def destroy(self):
        docker.call("DELETE", self.path, tolerate=(404,), force=1)
        shutil.rmtree(self.gate, ignore_errors=True)
        if self.relay:
            self.relay.shut_down()
