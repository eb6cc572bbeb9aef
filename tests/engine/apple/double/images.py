"""Finds, pulls and deletes images, which Docker stores."""
import json
import re

import docker
from common import Failure


def full_reference(reference):
    if not re.fullmatch(r"[a-z0-9][\w.:/@-]*", reference, re.A) or ".." in reference:
        raise Failure(f"invalid format for image reference: {reference}")
    first, slash, _ = reference.partition("/")
    if not slash:
        reference = "docker.io/library/" + reference
    elif not re.search("[.:]|^localhost$", first):
        reference = "docker.io/" + reference
    return reference if ":" in reference.rpartition("/")[2] else reference + ":latest"


def find(reference):
    reference = full_reference(reference)
    image = docker.call("GET", f"/images/{reference}/json", tolerate=(404,))
    if image:
        digest = (image["RepoDigests"] or [image["Id"]])[0].rpartition("@")[2]
        image["reference"] = reference
        image["descriptor"] = {"mediaType": "application/vnd.oci.image.index.v1+json",
                               "digest": digest, "size": 375}
    return image


def pull(reference):
    reference = full_reference(reference)
    host, _, rest = reference.partition("/")
    repository, tag = rest.split("@" if "@" in rest else ":", 1)
    missing = Failure(f"HTTP request to https://{host}/v2/{repository}/manifests/{tag} "
                      "failed with response: 404 Not Found")
    # The double never contacts a registry that is not on loopback. It reports the image as missing.
    if not re.fullmatch(r"(127\.0\.0\.1|localhost):[0-9]+", host):
        raise missing
    try:
        events = docker.begin("POST", "/images/create", fromImage=reference).read()
    except docker.Refusal:
        raise missing
    if any("error" in json.loads(line) for line in events.splitlines()):
        raise missing
    return find(reference)


def references():
    return [tag for image in docker.call("GET", "/images/json")
            for tag in image["RepoTags"] or [] if not tag.startswith("<")]


def delete(reference):
    return docker.call("DELETE", f"/images/{full_reference(reference)}", tolerate=(404,), force=1)
