"""The image store. An image is an index, of which only some platforms may have been pulled.

Docker holds the unpacked images, in place of Apple's snapshots.
"""
import io
import json
import re
import subprocess
import tarfile
import threading

import content
import docker
from common import Failure
from registry import Registry

NAME_ANNOTATIONS = ("com.apple.containerization.image.name", "io.containerd.image.name",
                    "org.opencontainers.image.ref.name")
# The descriptor of each image's index, by the image's reference.
stored = {}
unpacked = set()
unpack_lock = threading.Lock()


def split_reference(text):
    """Returns the host or None, the repository, and "@DIGEST" or ":TAG". A digest wins."""
    first, slash, rest = text.partition("/")
    host = first if slash and re.search("[.:]|^localhost", first) else None
    match = re.fullmatch(r"([a-z0-9]+(?:(?:[./]|__?|-)[a-z0-9]+)*)(:\w[\w.-]{0,127})?"
                         r"(@sha256:[0-9a-fA-F]{64})?", rest if host else text, re.A)
    if not match:
        raise Failure("invalid format for image reference")
    return host, match[1], match[3] or match[2] or ":latest"


def full_reference(text):
    host, repository, version = split_reference(text)
    if host in (None, "docker.io") and "/" not in repository:
        repository = "library/" + repository
    return f"{host or 'docker.io'}/{repository}{version}"


def with_default_tag(text):
    """The name of a built image, which gets no registry."""
    host, repository, version = split_reference(text)
    return full_reference(text) if host else repository + version


def short_reference(reference):
    return reference.removeprefix("docker.io/library/").removeprefix("docker.io/")


def find(text):
    """Returns the reference under which the image is stored, or None."""
    try:
        local, names = with_default_tag(text), (text, full_reference(text))
    except Failure:
        return None
    # An image that was built under this name comes first, even if it only has another name now.
    built = [reference for reference, root in list(stored.items())
             if root.get("annotations", {}).get(NAME_ANNOTATIONS[0]) == local]
    if len(built) == 1:
        return built[0]
    return local if local in built else next((each for each in names if each in stored), None)


def variants(reference):
    """Returns the descriptor, the manifest and the config of each platform that is stored."""
    manifests = [(each, content.decode(each))
                 for each in content.decode(stored[reference])["manifests"] if content.has(each)]
    return [(each, manifest, content.decode(manifest["config"])) for each, manifest in manifests]


def manifest_for(reference, platform):
    """Returns the index's entry for the platform, whether or not that was pulled, or None."""
    manifests = content.decode(stored[reference])["manifests"]
    return next((each for each in manifests if content.is_for(each, platform)), None)


def add_file(archive, name, data):
    entry = tarfile.TarInfo(name)
    entry.size = len(data)
    archive.addfile(entry, io.BytesIO(data))


def layer_data(layer):
    if not layer["mediaType"].endswith("zstd"):
        return content.read(layer)
    # Docker reads zstd only from its version 23.
    return subprocess.run(["zstd", "-dc"], input=content.read(layer), stdout=subprocess.PIPE,
                          check=True).stdout


def unpack(descriptor):
    """Returns Docker's id for the manifest."""
    manifest = content.decode(descriptor)
    # Apple ignores an image's VOLUME lines, whereas Docker would mount a volume for each.
    config = content.read(manifest["config"])
    document = json.loads(config)
    if (document.get("config") or {}).pop("Volumes", None):
        config = json.dumps(document).encode()
    identifier = content.describe(config, "")["digest"]
    with unpack_lock:
        if identifier not in unpacked:
            layers = {f"layer-{n}": layer_data(each) for n, each in enumerate(manifest["layers"])}
            listing = json.dumps([{"Config": "config", "Layers": list(layers)}]).encode()
            files = layers | {"config": config, "manifest.json": listing}
            body = io.BytesIO()
            with tarfile.open(fileobj=body, mode="w") as archive:
                for name, data in files.items():
                    add_file(archive, name, data)
            docker.load(body.getvalue())
            unpacked.add(identifier)
    return identifier


def pull(text, platform, scheme):
    """An index is stored even if it turns out to lack the platform."""
    if scheme not in ("http", "https"):
        raise Failure(f"unsupported scheme {scheme}")
    reference = full_reference(text)
    host, repository, version = split_reference(reference)
    registry = Registry(scheme, host, repository)
    stored[reference] = content.take_in(registry.resolve(version[1:]), platform, registry.fetch)
    return reference


def fetch(text, platform, scheme):
    """Returns what `run` needs of an image. It pulls a platform that the stored index lists."""
    reference = find(text)
    descriptor = reference and manifest_for(reference, platform)
    if reference and not descriptor:
        raise Failure("platform " + content.platform_text(platform))
    if not reference or not content.has(descriptor):
        reference = pull(text, platform, scheme)
        descriptor = require_platform(reference, platform)
    config = content.decode(content.decode(descriptor)["config"])
    return {"reference": reference, "descriptor": stored[reference], "id": unpack(descriptor),
            "config": config.get("config") or {}}


def require_platform(reference, platform):
    descriptor = manifest_for(reference, platform)
    if not descriptor:
        raise Failure("unsupported platform " + content.platform_text(platform))
    return descriptor


def add(config, layers, platform):
    """Stores the blobs of a new image, and returns the descriptor of its index."""
    def store(data, media_type):
        descriptor = content.describe(data, media_type)
        content.write(descriptor, data)
        return descriptor

    manifest = {"schemaVersion": 2, "mediaType": content.MANIFEST_TYPES[0],
                "config": store(config, "application/vnd.oci.image.config.v1+json"),
                "layers": [store(each, content.LAYER) for each in layers]}
    entry = store(json.dumps(manifest).encode(), content.MANIFEST_TYPES[0]) | {"platform": platform}
    return store(json.dumps({"schemaVersion": 2, "manifests": [entry]}).encode(), content.INDEX)


def delete(reference):
    del stored[reference]
    content.keep_only(stored.values())


def blob_name(descriptor):
    return "blobs/" + descriptor["digest"].replace(":", "/")


def save(references, platform, path):
    """Writes an OCI layout as a tar file. Each image is an index within the layout's index."""
    roots, blobs = [], {}
    for reference in references:
        manifests = [each for each in content.decode(stored[reference])["manifests"]
                     if content.is_for(each, platform)]
        if not manifests or not all(map(content.has, manifests)):
            raise Failure(f"image {reference} has no content for platform "
                          + content.platform_text(platform or {}))
        for manifest in manifests:
            blobs |= {blob_name(each): data
                      for each, data in content.walk(manifest, None, content.read)}
        index = json.dumps({"schemaVersion": 2, "manifests": manifests}).encode()
        roots.append(content.describe(index, content.INDEX)
                     | {"annotations": dict.fromkeys(NAME_ANNOTATIONS, reference)})
        blobs[blob_name(roots[-1])] = index
    blobs["index.json"] = json.dumps({"schemaVersion": 2, "manifests": roots}).encode()
    blobs["oci-layout"] = b'{"imageLayoutVersion": "1.0.0"}'
    with tarfile.open(path, "w") as archive:
        for name, data in blobs.items():
            add_file(archive, name, data)


def load(path):
    """Reads such a file, and returns the references. They are stored as they are written there."""
    references = []
    with tarfile.open(path) as archive:
        files = {each.name.removeprefix("./"): archive.extractfile(each).read()
                 for each in archive if each.isfile()}
    if "oci-layout" not in files or "index.json" not in files:
        raise Failure("missing required file oci-layout or index.json")
    for root in json.loads(files["index.json"])["manifests"]:
        names = root.get("annotations", {})
        reference = next((names[key] for key in NAME_ANNOTATIONS if key in names),
                         "untagged@" + root["digest"])
        split_reference(reference)
        stored[reference] = content.take_in(root, None, lambda each: files[blob_name(each)])
        references.append(reference)
    return references
