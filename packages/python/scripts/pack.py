#!/usr/bin/env python3
"""Usage: pack.py BUILD_DIRECTORY

Writes the package's generated modules, and leaves a wheel in that directory with its hutch inside.
"""

import base64
import hashlib
import platform
import re
import shutil
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import blocking
import protocol

PACKAGE = Path(__file__).resolve().parents[1] / "hutch"
ROOT = PACKAGE.parents[2]

METADATA = """\
Metadata-Version: 2.1
Name: hutch
Version: {version}
Summary: Sandboxes for AI agents, evals and training runs
License: MIT
Requires-Python: >=3.10
Classifier: Typing :: Typed
Description-Content-Type: text/markdown

"""
WHEEL = "Wheel-Version: 1.0\nGenerator: hutch\nRoot-Is-Purelib: false\nTag: {tag}\n"


def platform_tag(program):
    """Names the oldest system that can run the program and the helper programs inside it."""
    machine = platform.machine()
    if sys.platform == "darwin":
        return f"macosx_{platform.mac_ver()[0].split('.')[0]}_0_{machine}"
    minors = [int(minor) for minor in re.findall(rb"\0GLIBC_2\.(\d+)", program.read_bytes())]
    return f"manylinux_2_{max(minors)}_{machine}" if minors else f"linux_{machine}"


def files_under(directory, prefix):
    return {f"{prefix}/{path.relative_to(directory)}": path.read_bytes()
            for path in sorted(directory.rglob("*"))
            if path.is_file() and "__pycache__" not in path.parts}


def record_line(name, content):
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def write_archive(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | (0o755 if "/bin/" in name else 0o644)) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)


def main(build):
    stage = build / "wheel"
    shutil.rmtree(stage, ignore_errors=True)
    (stage / "licenses").mkdir(parents=True)
    program = stage / "hutch"
    shutil.copy(build / "hutch-standalone", program)
    subprocess.run(["strip", program], check=True)
    subprocess.run([ROOT / "packaging/licenses.sh", build, stage / "licenses"], check=True)
    shutil.copy(ROOT / "LICENSE", stage / "licenses")
    protocol.write_modules(program, PACKAGE)
    blocking.write_modules(PACKAGE)

    version = protocol.read_version(program)
    tag = f"py3-none-{platform_tag(program)}"
    info = f"hutch-{version}.dist-info"
    manual = (ROOT / "docs/python.md").read_bytes()
    files = {
        **files_under(PACKAGE, "hutch"),
        "hutch/bin/hutch": program.read_bytes(),
        **files_under(stage / "licenses", f"{info}/licenses"),
        f"{info}/METADATA": METADATA.format(version=version).encode() + manual,
        f"{info}/WHEEL": WHEEL.format(tag=tag).encode(),
        f"{info}/entry_points.txt": b"[console_scripts]\nhutch = hutch.__main__:main\n",
    }
    record = "".join(record_line(*file) for file in files.items()) + f"{info}/RECORD,,\n"
    files[f"{info}/RECORD"] = record.encode()

    for old in build.glob("hutch-*.whl"):
        old.unlink()
    wheel = build / f"hutch-{version}-{tag}.whl"
    write_archive(wheel, files)
    print(wheel)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
