"""Checks the values of `run` and `create`, and builds the configuration that `inspect` shows."""
import ipaddress
import os
import random
import re
import shutil
import stat
import time
import uuid

import volumes
from common import Failure

HOST_ARCH = {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine]
CAPABILITIES = """ALL CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP
    LINUX_IMMUTABLE NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE
    SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME
    SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG
    WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE""".split()
ARCH_ALIASES = {"aarch64": "arm64", "x86_64": "amd64", "x86-64": "amd64", "armhf": "arm",
                "armel": "arm"}
ROOT = {"id": {"uid": 0, "gid": 0}}
MOUNT_KEYS = {"src": "source", "dst": "target", "destination": "target", "readonly": "ro"}


def fields(text, separator, most=None):
    """Splits as Swift does, which drops empty pieces."""
    pieces = []
    while text and (most is None or len(pieces) < most):
        piece, _, text = text.partition(separator)
        pieces += [piece] if piece else []
    return pieces + ([text] if text else [])


def name(options, old):
    text = options.get("name") or str(uuid.uuid4())
    if not re.fullmatch("[a-zA-Z0-9][a-zA-Z0-9_.-]+", text) or (len(text) > 63 and not old):
        raise Failure(f"invalid entity name {text}" if old
                      else f"container ID {text} is not a valid container ID")
    return text


def size(text):
    number, unit = re.fullmatch(r"([0-9.]*)(.*)", text.strip().lower(), re.S).groups()
    unit = unit.strip() or "b"
    try:
        number = float(number)
    except ValueError:
        raise Failure("invalid size")
    if not re.fullmatch("[bkmgtp](i?b)?", unit):
        raise Failure(f"invalid symbol: {unit}")
    return int(number * 1024 ** "bkmgtp".index(unit[0]))


def label(text):
    pieces = fields(text, "=", 2)
    if not pieces:
        raise Failure("label cannot be an empty string")
    if len(pieces) > 2:
        raise Failure(f"invalid label format {text}")
    return pieces[0], "".join(pieces[1:])


def capability(text):
    short = text.upper().removeprefix("CAP_")
    if short not in CAPABILITIES:
        raise Failure(f"invalid CapabilityName '{text}'")
    return short if short == "ALL" else "CAP_" + short


def filesystem(kind, source, target, options):
    details = {}
    if kind == "volume":
        volumes.check_name(source)
        details = {"name": source, "format": "ext4"}
        source = volumes.path(source) + "/volume.img"
    return {"type": {kind: details}, "source": source, "destination": target, "options": options}


def host_path(text, directory):
    path = os.path.normpath(os.path.join(directory, text))
    if not os.path.exists(path):
        raise Failure(f"path '{text}' does not exist")
    return path


def volume(text, directory):
    pieces = fields(text, ":")
    if not 1 <= len(pieces) <= 3:
        raise Failure(f"invalid volume format {text}")
    if len(pieces) == 1:
        pieces.insert(0, str(uuid.uuid4()))
    source, target, options = pieces[0], pieces[1], fields("".join(pieces[2:]), ",")
    if "/" in source or source in (".", ".."):
        return filesystem("virtiofs", host_path(source, directory), target, options)
    return filesystem("volume", source, target, options)


def mount(text, directory):
    given = {}
    for directive in fields(text, ","):
        key, *value = fields(directive, "=", 2) or [""]
        key = MOUNT_KEYS.get(key, key)
        if key not in ("type", "source", "target", "ro", "size", "mode"):
            raise Failure(f"unknown directive {key} when parsing mount {text}")
        if key != "ro" and len(value) != 1:
            raise Failure(f"invalid directive format missing value {directive} in {text}")
        given[key] = "".join(value)
    kind, source = given.get("type", "bind"), given.get("source")
    options = ["ro"] if "ro" in given else []
    if kind not in ("bind", "virtiofs", "volume", "tmpfs"):
        raise Failure(f"unsupported mount type {kind}")
    if "target" not in given:
        raise Failure(f"mount destination cannot be empty: {text}")
    if kind == "tmpfs":
        if source:
            raise Failure("cannot specify source for tmpfs mount")
        if not re.fullmatch("[0-7]{1,4}", given.get("mode", "0")):
            raise Failure(f"invalid mode {given['mode']}")
        options += [f"size={size(given['size']) >> 20 << 20}"] if "size" in given else []
        options += [f"mode={given['mode']}"] if "mode" in given else []
        return filesystem(kind, "tmpfs", given["target"], options)
    for key in given.keys() & {"size", "mode"}:
        raise Failure(f"unsupported option {key} for {kind} mount")
    if kind == "volume":
        return filesystem(kind, source or str(uuid.uuid4()), given["target"], options)
    if not source:
        raise Failure(f"mount source cannot be empty: {text}")
    path = host_path(source, directory)
    if not os.path.isdir(path):
        raise Failure(f"path '{source}' is not a directory")
    return filesystem("virtiofs", path, given["target"], options)


def port(text):
    span = "([0-9]+)(?:-([0-9]+))?"
    match = re.fullmatch(rf"(?:\[(.+)\]:|([^:]+):)?{span}:{span}(?:/((?i:tcp|udp)))?", text)
    if not match:
        raise Failure(f"invalid publish value: {text}")
    six, four, host, host_end, inner, inner_end, protocol = match.groups()
    try:
        address = ipaddress.IPv6Address(six) if six else ipaddress.IPv4Address(four or "0.0.0.0")
    except ValueError:
        raise Failure(f"invalid publish host address: {text}")
    counts = set()
    for side, first, last in (("host", host, host_end), ("container", inner, inner_end)):
        if not 2 <= int(first) <= int(last or first) <= 65535:
            raise Failure(f"invalid publish {side} port range: {text}")
        counts.add(int(last or first) - int(first) + 1)
    if len(counts) > 1:
        raise Failure(f"publish host and container port counts are not equal: {text}")
    return {"hostAddress": str(address), "hostPort": int(host), "containerPort": int(inner),
            "proto": (protocol or "tcp").lower(), "count": counts.pop()}


def ports(texts):
    if len(texts) > 64:
        raise Failure("cannot exceed more than 64 port publish descriptors")
    result = [port(text) for text in texts]
    taken = [(each["proto"], each["hostPort"] + n) for each in result for n in range(each["count"])]
    if len(set(taken)) < len(taken):
        raise Failure("host ports for different publish port specs may not overlap")
    return result


def published_socket(text, directory):
    pieces = fields(text, ":")
    if len(pieces) != 2:
        raise Failure(f"invalid publish-socket format {text}")
    if not pieces[1].startswith("/"):
        raise Failure(f"container socket path must be absolute: {pieces[1]}")
    path = os.path.join(directory, pieces[0])
    if os.path.lexists(path):
        mode = os.lstat(path).st_mode
        if stat.S_ISSOCK(mode):
            raise Failure(f"host socket {path} already exists and may be in use")
        (shutil.rmtree if stat.S_ISDIR(mode) else os.unlink)(path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    return {"hostPath": path, "containerPath": pieces[1]}


def networks(texts, hostname):
    if "none" in texts:
        if len(texts) > 1:
            raise Failure("no other networks may be created along with network none")
        return []
    result = []
    for text in texts or ["default"]:
        network, *properties = text.split(",")
        options = {"hostname": hostname + "." if "." in hostname else hostname, "mtu": 1280}
        for key, _, value in (each.partition("=") for each in properties):
            if key == "mac" and re.fullmatch("(?i)([0-9a-f]{2}[:-]){5}[0-9a-f]{2}", value):
                options["macAddress"] = value
            elif key == "mtu" and value.isdecimal() and 1280 <= int(value) <= 65535:
                options["mtu"] = int(value)
            else:
                raise Failure(f"invalid network property '{key}={value}'")
        if network != "default":
            raise Failure(f"network {network} not found")
        result.append({"network": network, "options": options})
    return result


def platform(options):
    """The platform of `run`. It is never taken from the image."""
    text = options.get("platform") or (
        f"{options.get('os', 'linux')}/{options.get('arch', HOST_ARCH)}")
    if not re.fullmatch("[^/]+(/[^/]+){1,2}", text):
        raise Failure(f"missing architecture in {text}")
    result = dict(zip(("os", "architecture", "variant"), text.split("/")))
    if result["os"] not in ("linux", "windows", "darwin"):
        raise Failure(f"unknown OS in {result['os']}")
    architecture = ARCH_ALIASES.get(result["architecture"], result["architecture"])
    defaults = {"arm64": {"variant": "v8"}, "arm": {"variant": "v7"}}.get(architecture, {})
    return defaults | result | {"architecture": architecture}


def platform_filter(options):
    """The platform of `image pull` and `image save`, where None means every platform."""
    return platform(options) if any(map(options.get, ("platform", "os", "arch"))) else None


def tmpfs(text):
    path, _, options = text.partition(":")
    if not path.startswith("/"):
        raise Failure(f"{path} is not an absolute path")
    return filesystem("tmpfs", "tmpfs", path, fields(options, ","))


def user(options, default):
    if options.get("user"):
        return {"raw": {"userString": options["user"]}}
    if "uid" in options and "gid" in options:
        return {"id": {"uid": options["uid"], "gid": options["gid"]}}
    if "uid" in options:
        return {"raw": {"userString": str(options["uid"])}}
    return default


def init_process(options, arguments, image):
    if options.get("entrypoint"):
        argv = [options["entrypoint"]] + arguments
    else:
        argv = (image.get("Entrypoint") or []) + (arguments or image.get("Cmd") or [])
    if not argv:
        raise Failure("command/entrypoint not specified for container process")
    entries = [entry for entry in image.get("Env") or [] if "=" in entry] + options["env"]
    entries = list({entry.partition("=")[0]: entry for entry in entries}.values())
    random.shuffle(entries)
    return {"executable": argv[0], "arguments": argv[1:], "environment": entries,
            "workingDirectory": options.get("workdir") or image.get("WorkingDir") or "/",
            "terminal": "tty" in options, "supplementalGroups": [], "rlimits": [],
            "user": user(options, user({"user": image.get("User")}, ROOT))}


def configuration(identifier, options, arguments, image):
    directory = options["cli-directory"]
    memory = size(options.get("memory", "1g")) >> 20 << 20
    result = {
        "id": identifier,
        "creationDate": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "image": {"reference": image["reference"], "descriptor": image["descriptor"]},
        "initProcess": init_process(options, arguments, image["config"]),
        "labels": dict(map(label, options["label"])),
        "sysctls": {},
        "platform": platform(options),
        "resources": {"cpus": options.get("cpus", 4), "memoryInBytes": memory, "cpuOverhead": 1},
        "runtimeHandler": options.get("runtime", "container-runtime-linux"),
        "capAdd": [capability(text) for text in options["cap-add"]],
        "capDrop": [capability(text) for text in options["cap-drop"]],
        "networks": networks(options["network"], identifier),
        "mounts": [tmpfs(text) for text in options["tmpfs"]]
        + [volume(text, directory) for text in options["volume"]]
        + [mount(text, directory) for text in options["mount"]],
        "publishedPorts": ports(options["publish"]),
        "publishedSockets": [published_socket(text, directory)
                             for text in options["publish-socket"]],
        "readOnly": "read-only" in options,
        "useInit": "init" in options,
    } | {key: key in options for key in ("rosetta", "virtualization", "ssh")}
    if (HOST_ARCH, result["platform"]["architecture"]) == ("arm64", "amd64"):
        result["rosetta"] = True
    if "no-dns" not in options:
        result["dns"] = {"nameservers": options["dns"], "searchDomains": options["dns-search"],
                         "options": options["dns-option"]}
        if "dns-domain" in options:
            result["dns"]["domain"] = options["dns-domain"]
    if "shm-size" in options:
        result["shmSize"] = size(options["shm-size"])
    if image["config"].get("StopSignal"):
        result["stopSignal"] = image["config"]["StopSignal"]
    if memory < 200 << 20:
        raise Failure(f"minimum memory amount allowed is 200 MiB (got {memory} bytes)")
    return result
