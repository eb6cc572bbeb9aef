#!/usr/bin/env bash
# Usage: run.sh BUILD_DIRECTORY
# Starts the rigs one inside the other, and runs the benchmarks. The table of commands is also left
# in the build, with its chart.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
build=$(cd "$1" && pwd)

# The bare runtime gets a bundle of the image that hutch gets, and cgroups like hutch's.
measure() {
    cd "$HUTCH_TEST_DIR"
    hutch start --id probe --image "${HUTCH_TEST_IMAGES}busybox" >/dev/null
    local probe=$HUTCH_HOME/embedded/containers/probe runtime cgroup flags=(--root "$PWD/runtime")
    runtime=$(jq -r .runtime "$probe/launch.json")
    cgroup=$(jq -r '.linux.cgroupsPath // ""' "$probe/config.json")
    if [ "$(jq .systemd "$probe/launch.json")" = true ]; then flags+=(--systemd-cgroup); fi
    hutch destroy probe

    mkdir bundle
    cd bundle
    umoci --log error raw unpack --rootless --image ../images:busybox rootfs
    "$runtime" spec
    jq --arg cgroup "$cgroup" '.process.terminal = false | .process.args = ["echo"] | del(.process.rlimits)
        | .linux.cgroupsPath = $cgroup' config.json >edited.json
    mv edited.json config.json
    NODE_RUNNER=$here/../tests/support/node/run.sh "$build/bench/bench" "$1" "$runtime" "${flags[@]}" run "bare-$$"
}

if [ $# = 1 ]; then
    echo "$(uname -srm), $(getconf _NPROCESSORS_ONLN) cores"
    for program in runc docker podman bwrap node; do $program --version | head -n 1; done
    "$0" "$build" commands kubernetes podman docker embedded | tee "$build/commands.md"
    awk -f "$here/chart.awk" "$build/commands.md" >"$build/speed.svg"
    # Without the cluster, which is never quite idle.
    "$0" "$build" others podman docker embedded
    "$0" "$build" apply embedded
    echo
    exec "$here/../tests/with_rig.sh" kubernetes "$build" "$here/cluster_cost.sh"
fi

[ -z "${HUTCH_TEST_IMAGES-}" ] || export "IMAGE_$HUTCH_ENGINE=${HUTCH_TEST_IMAGES}busybox"
part=$2
shift 2
if [ $# = 0 ]; then measure "$part"; else exec "$here/../tests/with_rig.sh" "$1" "$build" "$0" "$build" "$part" "${@:2}"; fi
