#!/usr/bin/env bash
# Prepares the bare runtime's bundle from the image that hutch gets, then runs the benchmark.
set -eu
if [ "$HUTCH_ENGINE" = embedded ] || [ "$HUTCH_ENGINE" = docker ]; then
    echo
    "$(dirname "$0")/../tests/node/run.sh" node_bench.js
fi
if [ "$HUTCH_ENGINE" != embedded ]; then
    echo
    if [ "$HUTCH_ENGINE" = kubernetes ]; then "$(dirname "$0")/cluster_cost.sh"; else "$HUTCH_ENGINE" --version; fi
    exec "$HUTCH_TEST_BUILD/bench/bench"
fi
cd "$HUTCH_TEST_DIR"
hutch start --id probe --image "${HUTCH_TEST_IMAGES}busybox" >/dev/null
probe=$HUTCH_HOME/embedded/containers/probe
runtime=$(jq -r .runtime "$probe/launch.json")
cgroup=$(jq -r '.linux.cgroupsPath // ""' "$probe/config.json")
flags=(--root "$PWD/runtime")
if [ "$(jq .systemd "$probe/launch.json")" = true ]; then flags+=(--systemd-cgroup); fi
hutch destroy probe

mkdir bundle
cd bundle
umoci --log error raw unpack --rootless --image ../images:busybox rootfs
if [ "$(id -u)" = 0 ]; then "$runtime" spec; else "$runtime" spec --rootless; fi
jq --arg cgroup "$cgroup" '.process.terminal = false | .process.args = ["echo"] | del(.process.rlimits)
    | .linux.cgroupsPath = $cgroup' config.json >edited.json
mv edited.json config.json

echo "$(uname -srm), $(getconf _NPROCESSORS_ONLN) cores, $("$runtime" --version | head -n 1), uid $(id -u)"
"$HUTCH_TEST_BUILD/bench/bench" "$runtime" "${flags[@]}" run "bare-$$"
