"""Usage: make_images.py BASE_ARCHIVE NAME_PREFIX OUTPUT_ARCHIVE

Makes the images of tests/support/images.sh for a Mac, which has no umoci and no Linux busybox.
BASE_ARCHIVE is a busybox image for one platform, as `container image save` writes it. The output is
for `container image load`. Unlike `container build`, this needs no virtual machine and no Rosetta.
"""

import gzip
import hashlib
import io
import json
import sys
import tarfile

OCI = "application/vnd.oci.image."
ENV = ["PATH=/opt/x:/bin", "LAYER=image", "FROM_IMAGE=yes"]
ENTRYPOINT = ["/bin/sh", "-c", 'echo "$@" >/tmp/entered; exec "$@"', "entrypoint"]
ACCOUNT_FILES = {
    "etc/": None,
    "etc/passwd": b"root:x:0:0::/root:/bin/sh\nagent:x:1000:1000::/home/agent:/bin/sh\n",
    "etc/group": b"root:x:0:\nagent:x:1000:\nstaff:x:50:agent\n",
    # Like Debian's, this profile drops the image's PATH in a login shell.
    "etc/profile": b"PATH=/bin\n",
    "home/": None,
    "home/agent/": None,
}


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def blob_path(descriptor):
    return "blobs/" + descriptor["digest"].replace(":", "/")


def make_tar(files):
    """`files` maps each name to its bytes, or to None for a directory."""
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.type = tarfile.DIRTYPE if data is None else tarfile.REGTYPE
            entry.mode = 0o755 if data is None or name.startswith("bin/") else 0o644
            entry.size = len(data or b"")
            archive.addfile(entry, io.BytesIO(data or b""))
    return output.getvalue()


def read_files(archive, wanted=lambda name: True):
    """Returns the files of an open tar archive by name. A link gives the bytes of its target."""
    entries = {entry.name.removeprefix("./"): entry for entry in archive if not entry.isdir()}
    return {name: archive.extractfile(entries[name]).read() for name in filter(wanted, entries)}


def read_base(path):
    """Returns the image's platform, and its layers as uncompressed tar files."""
    with tarfile.open(path) as archive:
        files = read_files(archive)
    manifest = json.loads(files["index.json"])
    while "manifests" in manifest:
        manifest = json.loads(files[blob_path(manifest["manifests"][0])])
    config = json.loads(files[blob_path(manifest["config"])])
    platform = {key: config[key] for key in ("os", "architecture", "variant") if key in config}
    return platform, [gzip.decompress(files[blob_path(layer)]) for layer in manifest["layers"]]


def find_busybox(layers):
    for layer in reversed(layers):
        with tarfile.open(fileobj=io.BytesIO(layer)) as archive:
            for program in read_files(archive, lambda name: name == "bin/sleep").values():
                return program
    sys.exit("the base image has no /bin/sleep")


class Layout:
    def __init__(self, platform):
        self.platform = platform
        self.files = {"blobs/": None, "blobs/sha256/": None}
        self.manifests = []

    def add_blob(self, kind, data):
        descriptor = {"mediaType": OCI + kind, "digest": digest(data), "size": len(data)}
        self.files[blob_path(descriptor)] = data
        return descriptor

    def add_json(self, kind, document):
        return self.add_blob(kind, json.dumps(document).encode())

    def add_image(self, name, layers, settings):
        rootfs = {"type": "layers", "diff_ids": [digest(layer) for layer in layers]}
        config = self.platform | {"config": settings, "rootfs": rootfs}
        manifest = {
            "schemaVersion": 2,
            "mediaType": OCI + "manifest.v1+json",
            "config": self.add_json("config.v1+json", config),
            "layers": [
                self.add_blob("layer.v1.tar+gzip", gzip.compress(layer, 1, mtime=0))
                for layer in layers
            ],
        }
        descriptor = self.add_json("manifest.v1+json", manifest)
        descriptor["annotations"] = {"org.opencontainers.image.ref.name": name}
        self.manifests.append(descriptor)

    def archive(self):
        index = {
            "schemaVersion": 2,
            "mediaType": OCI + "index.v1+json",
            "manifests": self.manifests,
        }
        return make_tar(
            self.files
            | {"index.json": json.dumps(index).encode()}
            | {"oci-layout": b'{"imageLayoutVersion": "1.0.0"}'}
        )


def main(base_path, prefix, output_path):
    platform, base_layers = read_base(base_path)
    layout = Layout(platform)
    layers = base_layers + [make_tar(ACCOUNT_FILES)]
    layout.add_image(prefix + "busybox", layers, {"Env": ENV})
    layout.add_image(prefix + "user", layers, {"Env": ENV, "User": "agent"})
    layout.add_image(prefix + "entrypoint", layers, {"Env": ENV, "Entrypoint": ENTRYPOINT})
    programs = dict.fromkeys(("bin/echo", "bin/sleep", "bin/cat"), find_busybox(base_layers))
    shell_less = make_tar({"bin/": None, "workspace/": None} | programs)
    layout.add_image(prefix + "shell-less", [shell_less], {})
    with open(output_path, "wb") as output:
        output.write(layout.archive())


main(*sys.argv[1:])
