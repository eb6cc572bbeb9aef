"""Named and anonymous volumes. Each is a directory, in place of Apple's ext4 disk."""
import os
import re
import shutil

from common import STATE, Failure

DIRECTORY = STATE + "/volumes"
NAME_PATTERN = "^[A-Za-z0-9][A-Za-z0-9_.-]*$"


def check_name(name):
    if len(name) > 255 or not re.fullmatch(NAME_PATTERN, name):
        raise Failure(f"invalid volume name '{name}': must match {NAME_PATTERN}")


def path(name):
    return f"{DIRECTORY}/{name}"


def create(name):
    """Returns whether the volume is new. It gets none of the image's files, and belongs to root."""
    try:
        os.makedirs(path(name))
    except FileExistsError:
        return False
    os.chmod(path(name), 0o755)
    os.mkdir(path(name) + "/lost+found", 0o700)
    return True


def names():
    return os.listdir(DIRECTORY) if os.path.isdir(DIRECTORY) else []


def used_by(config):
    return [each["type"]["volume"]["name"] for each in config["mounts"] if "volume" in each["type"]]


def delete(name):
    shutil.rmtree(path(name))
