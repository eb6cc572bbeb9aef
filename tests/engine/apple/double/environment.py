"""Reads -e and --env-file. The CLI does this, since a path may name one of its descriptors."""
import os

from common import STATE, Failure

LINE_BREAKS = str.maketrans(dict.fromkeys("\r\v\f\x85\u2028\u2029", "\n"))


def read_file(path):
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError as error:
        raise Failure(f'failed to read envfile at {path} (cause: "{error.strerror}")')
    draft = f"{STATE}/last-env-file.{os.getpid()}"
    with open(draft, "wb") as file:
        file.write(data)
    os.replace(draft, STATE + "/last-env-file")
    try:
        text = data.decode()
    except UnicodeError:
        raise Failure(f"env file {path} contains invalid utf8 bytes")
    for line in text.translate(LINE_BREAKS).split("\n"):
        line = line.lstrip()
        if not line or line.startswith("#"):
            continue
        name = line.partition("=")[0]
        if not name:
            raise Failure(f"no variable name on line '{line}'")
        if any(letter.isspace() for letter in name):
            raise Failure(f"variable '{name}' contains whitespaces")
        yield line


def requested(options):
    """Returns K=V entries, the files' first."""
    entries = [line for path in options["env-file"] for line in read_file(path)] + options["env"]
    return [entry if "=" in entry else f"{entry}={os.environ[entry]}"
            for entry in entries if "=" in entry or entry in os.environ]
