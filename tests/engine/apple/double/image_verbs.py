"""What each verb of `container image` does in the service."""
import json
import os

import images
import progress
import shapes
import values
from common import Failure


def pull(call):
    options = call.options
    platform = values.platform_filter(options)
    with progress.step(call, "[1/2] Fetching image"):
        reference = images.pull(call.operands[0], platform, options.get("scheme", "https"))
    with progress.step(call, "[2/2] Unpacking image"):
        if platform:
            images.require_platform(reference, platform)


def describe(reference, old):
    return shapes.image(reference, images.stored[reference], images.variants(reference), old)


def inspect(call):
    found = {text: images.find(text) for text in call.operands}
    missing = sorted(text for text, reference in found.items() if not reference)
    if missing:
        raise Failure(f"{'Image' if call.old else 'image'} not found: {', '.join(missing)}")
    elements = [describe(reference, call.old) for reference in found.values()]
    call.print(shapes.render(elements, call.old, pretty=True))


def list_images(call):
    stored = dict(images.stored)
    rows = [(images.short_reference(each), root["digest"][7:19]) for each, root in stored.items()]
    elements = [describe(reference, call.old) for reference in stored]
    call.print(shapes.listing(call.options, elements, rows, ("NAME", "DIGEST"), call.old))


def delete(call):
    if not call.operands and "all" not in call.options:
        raise Failure("no images specified and --all not supplied")
    failures = []
    for text in call.operands or list(images.stored):
        reference = images.find(text)
        if reference:
            images.delete(reference)
            call.print(reference + "\n")
        elif "force" not in call.options:
            failures.append(text)
    if failures:
        raise Failure(f"failed to delete one or more images: {json.dumps(failures)}")


def tag(call):
    source, target = call.operands
    reference = images.find(source)
    if not reference:
        raise Failure(f"image with reference {source}")
    images.stored[images.full_reference(target)] = images.stored[reference]
    call.print(target + "\n")


def archive_path(call, option):
    if option not in call.options:
        raise Failure(f"TEST DOUBLE: `container {call.verb}` needs --{option}", 70)
    return os.path.join(call.options["cli-directory"], call.options[option])


def save(call):
    references = [images.find(text) for text in call.operands]
    if not all(references):
        raise Failure("failed to save image(s)")
    images.save(references, values.platform_filter(call.options), archive_path(call, "output"))
    call.print("".join(text + "\n" for text in call.operands))


def load(call):
    call.print("".join(each + "\n" for each in images.load(archive_path(call, "input"))))


VERBS = {"image pull": pull, "image inspect": inspect, "image list": list_images,
         "image delete": delete, "image tag": tag, "image save": save, "image load": load}
