"""Blobs by their digest, and the walk from an image's root to its layers."""
import hashlib
import json
import os
import uuid

from common import STATE, Failure

DIRECTORY = STATE + "/content"
INDEX = "application/vnd.oci.image.index.v1+json"
LAYER = "application/vnd.oci.image.layer.v1.tar"
INDEX_TYPES = (INDEX, "application/vnd.docker.distribution.manifest.list.v2+json")
MANIFEST_TYPES = ("application/vnd.oci.image.manifest.v1+json",
                  "application/vnd.docker.distribution.manifest.v2+json")


def path(descriptor):
    return f"{DIRECTORY}/{descriptor['digest'].partition(':')[2]}"


def has(descriptor):
    return os.path.exists(path(descriptor))


def read(descriptor):
    with open(path(descriptor), "rb") as file:
        return file.read()


def decode(descriptor):
    return json.loads(read(descriptor))


def describe(data, media_type):
    return {"mediaType": media_type, "digest": "sha256:" + hashlib.sha256(data).hexdigest(),
            "size": len(data)}


def write(descriptor, data):
    os.makedirs(DIRECTORY, exist_ok=True)
    draft = f"{DIRECTORY}/{uuid.uuid4()}"
    with open(draft, "wb") as file:
        file.write(data)
    os.replace(draft, path(descriptor))


def platform_text(platform):
    return "/".join(platform[key] for key in ("os", "architecture", "variant") if key in platform)


def is_for(descriptor, platform):
    """Everything is for the platform None."""
    if not platform or "platform" not in descriptor:
        return True
    own, wanted = (platform_text(each).replace("arm64/v8", "arm64")
                   for each in (descriptor["platform"], platform))
    return own == wanted


def children(descriptor, document):
    if descriptor["mediaType"] in INDEX_TYPES:
        return document["manifests"]
    return [document["config"], *document["layers"]]


def walk(root, platform, fetch):
    """Yields the descriptor and the data of each blob that the platform needs."""
    data = fetch(root)
    found = describe(data, "")["digest"]
    if found != root["digest"]:
        raise Failure(f"digest mismatch expected {root['digest']}, got {found}")
    yield root, data
    if root["mediaType"] in INDEX_TYPES + MANIFEST_TYPES:
        for child in children(root, json.loads(data)):
            if is_for(child, platform):
                yield from walk(child, platform, fetch)


def take_in(root, platform, fetch):
    """Stores an image's blobs, or none if one fails. Returns the descriptor of its index."""
    blobs = list(walk(root, platform, lambda each: read(each) if has(each) else fetch(each)))
    if root["mediaType"] in MANIFEST_TYPES:
        config = json.loads(blobs[1][1])
        keys = [key for key in ("os", "architecture", "variant") if key in config]
        manifest = root | {"platform": {key: config[key] for key in keys}}
        if not is_for(manifest, platform):
            raise Failure(f"image {root['digest']} does not support required platforms")
        index = json.dumps({"schemaVersion": 2, "manifests": [manifest], "annotations": {
            "com.apple.containerization.index.indirect": "true"}}).encode()
        root = describe(index, INDEX)
        blobs.append((root, index))
    for descriptor, data in blobs:
        write(descriptor, data)
    return root


def keep_only(roots):
    """Deletes every blob that none of the roots leads to."""
    kept, pending = set(), list(roots)
    while pending:
        descriptor = pending.pop()
        kept.add(path(descriptor))
        if has(descriptor) and descriptor["mediaType"] in INDEX_TYPES + MANIFEST_TYPES:
            pending += children(descriptor, decode(descriptor))
    for name in os.listdir(DIRECTORY) if os.path.isdir(DIRECTORY) else []:
        if f"{DIRECTORY}/{name}" not in kept:
            os.unlink(f"{DIRECTORY}/{name}")
