#!/usr/bin/env bash
# The rig of real Podman, with private storage. It is the system's Podman with runc, unless podman5.sh
# has named the directory of another.
set -eu
support=$(dirname "$0")/..
cli=podman
# shellcheck source=tests/support/images.sh
. "$support/images.sh"
# shellcheck source=tests/support/registry.sh
. "$support/registry.sh"
# shellcheck source=tests/support/dockerd.sh
. "$support/dockerd.sh"
# shellcheck source=tests/support/docker_verbs.sh
. "$support/docker_verbs.sh"
home=${HUTCH_TEST_DIR-}/podman

up() {
    serve_test_images
    mkdir -p "$home/networks"
    local program runtime=runc helpers=
    program=$(command -v podman)
    if [ -n "${HUTCH_TEST_PODMAN_DIRECTORY-}" ]; then
        program=$HUTCH_TEST_PODMAN_DIRECTORY/podman
        runtime=$HUTCH_TEST_PODMAN_DIRECTORY/crun
        helpers="conmon_path = [\"$HUTCH_TEST_PODMAN_DIRECTORY/conmon\"]"
        # crun refuses a machine that shows both versions of cgroups. The rig has its own mounts.
        if mountpoint --quiet /sys/fs/cgroup/unified; then umount /sys/fs/cgroup/unified; fi
    fi
    cat >"$home/containers.conf" <<END
[containers]
default_ulimits = ["nofile=1024:4096", "nproc=4096:4096"]
init_path = "$(command -v catatonit)"
cgroups = "no-conmon"
[engine]
lock_type = "file"
cgroup_manager = "cgroupfs"
events_logger = "none"
runtime = "$runtime"
$helpers
tmp_dir = "/run/podman-tmp"
[network]
network_config_dir = "$home/networks"
END
    printf '[storage]\ndriver = "overlay"\ngraphroot = "%s"\nrunroot = "/run/podman-run"\n' "$home/storage" >"$home/storage.conf"
    printf '[[registry]]\nlocation = "127.0.0.1"\ninsecure = true\n' >"$home/registries.conf"
    # The build of Podman 5 reads this file whatever its variable says. The mount is the rig's own.
    mount --bind "$home/registries.conf" /etc/containers/registries.conf
    local ipv6=
    if [ -e /proc/net/if_inet6 ]; then ipv6="ipv6-loopback"; fi
    printf 'export %s=%q\n' CONTAINERS_CONF "$home/containers.conf" CONTAINERS_STORAGE_CONF "$home/storage.conf" \
        CONTAINERS_REGISTRIES_CONF "$home/registries.conf" PODMAN_IGNORE_CGROUPSV1_WARNING 1 HUTCH_ENGINE podman \
        HUTCH_TEST_TRAITS "review checkpoints many-users limits pids-limit part-cpus $ipv6"
    # Podman keeps a cache and its addresses under /var/lib, whatever it is told.
    mkdir -p /var/lib/{containers,cni}
    mount -t tmpfs cache /var/lib/containers
    mount -t tmpfs addresses /var/lib/cni
    # No setting names a parent cgroup, so each `run` is given one.
    cat >"$home/podman" <<END
#!/bin/sh
case \$1 in run | create) verb=\$1 && shift && set -- "\$verb" --cgroup-parent '$(own_cgroup_child "$cgroup_name")' "\$@" ;; esac
exec $program "\$@"
END
    chmod +x "$home/podman"
    wrap_cli "$home/podman"
}

down() {
    mend_inspect
    if [ "${CONTAINERS_CONF-}" = "$home/containers.conf" ]; then podman rm --all --force --time 0 >/dev/null; fi
    umount --recursive --quiet "$home/storage/overlay" || true
    remove_cgroups "$cgroup_name"
    end_process "$HUTCH_TEST_DIR/registry/pid"
}

"$@"
