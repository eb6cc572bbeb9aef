#!/usr/bin/env bash
# The rig of Podman as a normal user, with crun and private storage. It needs cgroup v2 and the user's
# own systemd, so it is used in the machine of tests/system/vm.
set -eu
support=$(dirname "$0")/..
cli=podman
# shellcheck source=tests/support/images.sh
. "$support/images.sh"
# shellcheck source=tests/support/registry.sh
. "$support/registry.sh"
# shellcheck source=tests/support/docker_verbs.sh
. "$support/docker_verbs.sh"
home=${HUTCH_TEST_DIR-}/podman

needs_namespaces() { false; }

up() {
    serve_test_images
    mkdir -p "$home"
    printf '[engine]\nruntime = "crun"\ntmp_dir = "%s"\n' "$home/tmp" >"$home/containers.conf"
    printf '[storage]\ndriver = "overlay"\ngraphroot = "%s"\nrunroot = "%s"\n' "$home/storage" "$home/run" >"$home/storage.conf"
    printf '[[registry]]\nlocation = "127.0.0.1"\ninsecure = true\n' >"$home/registries.conf"
    printf 'export %s=%q\n' CONTAINERS_CONF "$home/containers.conf" CONTAINERS_STORAGE_CONF "$home/storage.conf" \
        CONTAINERS_REGISTRIES_CONF "$home/registries.conf" HUTCH_ENGINE podman \
        HUTCH_TEST_TRAITS "review checkpoints many-users limits pids-limit part-cpus ipv6-loopback"
    wrap_cli "$(command -v podman)"
}

down() {
    mend_inspect
    # This also deletes the files that subordinate ids own, and ends Podman's helper process.
    if [ "${CONTAINERS_CONF-}" = "$home/containers.conf" ]; then podman system reset --force >/dev/null; fi
    end_process "$HUTCH_TEST_DIR/registry/pid"
}

"$@"
