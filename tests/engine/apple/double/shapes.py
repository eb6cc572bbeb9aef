"""Builds what `inspect` and `list` print."""
import calendar
import json
import random
import time

from common import Failure

SWIFT_EPOCH = 978307200


def shuffled(items):
    items = list(items)
    random.shuffle(items)
    return items


def render(elements, old, pretty=False):
    if pretty and not old:
        layout = {"indent": 2, "separators": (",", " : ")}
    else:
        layout = {"separators": (",", ":")}
    text = json.dumps(shuffled(elements), sort_keys=not old, ensure_ascii=False, **layout)
    return text.replace("/", "\\/") + "\n"


def listing(options, elements, rows, heading, old):
    """The first column of a row is its name."""
    form = options.get("format", "table")
    if form == "json":
        return render(elements, old)
    if form != "table":
        raise Failure(f"TEST DOUBLE: --format {form} is not implemented", 70)
    if "quiet" in options:
        return "".join(row[0] + "\n" for row in shuffled(rows))
    return "".join("  ".join(row) + "\n" for row in [heading] + shuffled(rows))


def container(machine, running, old):
    config = dict(machine.config)
    state = "running" if running else "stopped"
    status = {"networks": [
        {"network": each["network"], "hostname": each["options"]["hostname"], **machine.address}
        for each in config["networks"] if running]}
    if not old:
        if machine.started:
            status["startedDate"] = machine.started[:19] + "Z"
        return {"id": config["id"], "configuration": config, "status": status | {"state": state}}
    del config["creationDate"]
    if machine.started:
        moment = calendar.timegm(time.strptime(machine.started[:19], "%Y-%m-%dT%H:%M:%S"))
        status["startedDate"] = moment - SWIFT_EPOCH + 0.5
    return {"status": state, "configuration": config} | status


def image(reference, descriptor, stored_variants, old):
    variants = [{"platform": each["platform"], "digest": each["digest"], "config": config,
                 "size": each["size"] + manifest["config"]["size"]
                 + sum(layer["size"] for layer in manifest["layers"])}
                for each, manifest, config in stored_variants]
    if old:
        return {"name": reference, "index": descriptor, "variants": variants}
    dates = [each["config"]["created"] for each in variants if "created" in each["config"]]
    return {"id": descriptor["digest"].partition(":")[2], "variants": variants,
            "configuration": {"name": reference, "descriptor": descriptor,
                              "creationDate": min(dates, default="1970-01-01T00:00:00")[:19] + "Z"}}
