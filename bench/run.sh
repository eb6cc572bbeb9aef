#!/usr/bin/env bash
# Usage: [BASELINE=OTHER_BUILD_DIRECTORY] run.sh BUILD_DIRECTORY
# Measures a build against its peers, and leaves the table of commands and its chart in the build.
# With BASELINE, it compares the build with another build of hutch instead.
#
# A part of the benchmark may need several engines at once. For that, the script calls itself inside
# each rig in turn, as: run.sh BUILD_DIRECTORY PART REMAINING_RIG...
# One part can be run alone in the same way. This one compares hutch with bubblewrap in under a minute,
# as root or as a normal user: run.sh BUILD_DIRECTORY sandboxes embedded
# This one compares review with git on any one rig. With BASELINE, it also compares the commands of a
# sandbox that has no review volume with that build's: run.sh BUILD_DIRECTORY review RIG
# This one measures commands, forks and checkpoints from Python, and needs `make wheel` first:
# run.sh BUILD_DIRECTORY python docker embedded
# This one compares `hutch agent` with the bare agent, and needs root and tests/clients/install.sh first:
# run.sh BUILD_DIRECTORY agent embedded
set -eu -o pipefail
here=$(cd "$(dirname "$0")" && pwd)
with_rig=$here/../tests/with_rig.sh
build=$(cd "$1" && pwd)
if [ -n "${BASELINE-}" ]; then BASELINE=$(cd "$BASELINE" && pwd); fi

measure_part() {
    cd "$HUTCH_TEST_DIR"
    if [ "$1" = agent ]; then exec "$here/../tests/support/own_network.sh" "$here/agent.py" "$build"; fi
    hutch pull "${HUTCH_TEST_IMAGES}busybox" >/dev/null
    if [ "$1" = python ]; then
        python3 -m venv venv
        venv/bin/pip install --quiet --no-index --disable-pip-version-check "$build"/hutch-*.whl
        exec venv/bin/python "$here/from_python.py"
    fi
    # bubblewrap gets the same image as hutch.
    export BENCH_ROOT=$PWD/rootfs
    umoci --log error raw unpack --rootless --image images:busybox "$BENCH_ROOT"
    mkdir "$BENCH_ROOT"/{proc,dev}
    NODE_RUNNER=$here/../tests/support/node/run.sh "$build/bench/bench" "$1"
    if [ "$1" = review ] && [ -n "${BASELINE-}" ]; then "$here/compare.py" "$build" "$BASELINE" commands; fi
}

# enter_rigs PART RIG...
enter_rigs() {
    if [ -n "${HUTCH_TEST_IMAGES-}" ]; then export "IMAGE_$HUTCH_ENGINE=${HUTCH_TEST_IMAGES}busybox"; fi
    if [ $# = 1 ]; then
        measure_part "$1"
    else
        exec "$with_rig" "$2" "$build" "$0" "$build" "$1" "${@:3}"
    fi
}

measure_against_peers() {
    local program rig
    for program in runc docker podman bwrap node; do $program --version | sed -n 1p; done
    "$0" "$build" sandboxes embedded | tee "$build/sandboxes.txt"
    "$0" "$build" runc embedded
    "$0" "$build" commands kubernetes podman docker embedded | tee "$build/commands.md"
    awk -f "$here/chart.awk" "$build/sandboxes.txt" "$build/commands.md" >"$build/speed.svg"
    # These parts run without the cluster, which is never quite idle.
    "$0" "$build" others podman docker embedded
    "$0" "$build" fence podman docker embedded
    "$0" "$build" apply embedded
    "$0" "$build" python docker embedded
    for rig in embedded apple docker podman; do "$0" "$build" review "$rig"; done
    "$0" "$build" agent embedded
    "$with_rig" embedded "$build" "$here/search.py" "$build"
    "$with_rig" embedded "$build" "$here/../tests/support/own_network.sh" "$here/gateway.sh"
    echo
    "$with_rig" kubernetes "$build" "$here/cluster_cost.sh"
}

compare_with_baseline() {
    local rig status=0
    for rig in ${RIGS:-embedded docker}; do
        "$with_rig" "$rig" "$build" "$here/compare.py" "$build" "$BASELINE" || status=1
    done
    return $status
}

if [ $# -gt 1 ]; then
    enter_rigs "${@:2}"
    exit
fi
echo "$(uname -srm), $(getconf _NPROCESSORS_ONLN) cores"
if [ -n "${BASELINE-}" ]; then compare_with_baseline; else measure_against_peers; fi
