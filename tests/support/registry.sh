# shellcheck shell=bash
# Runs an image registry on loopback, with its files and its pid in one directory.

# start_registry DIRECTORY: starts a registry, and prints its address.
start_registry() {
    mkdir -p "$1"
    printf 'version: 0.1\nstorage: {filesystem: {rootdirectory: "%s"}}\nhttp: {addr: "127.0.0.1:0"}\n' \
        "$1/storage" >"$1/config.yml"
    docker-registry serve "$1/config.yml" >"$1/log" 2>&1 &
    echo $! >"$1/pid"
    until grep -qs 'listening on' "$1/log"; do
        kill -0 $! || return
        sleep 0.02
    done
    grep -o 'listening on [0-9.:]*' "$1/log" | cut -d' ' -f3
}

faulty_registry=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)/faulty_registry.py

# start_faulty_registry DIRECTORY REGISTRY_ADDRESS: starts faulty_registry.py in front of a registry,
# and prints its address. A line such as "503 once manifests" in DIRECTORY/fault makes pulls fail.
start_faulty_registry() {
    mkdir -p "$1"
    /usr/bin/python3 "$faulty_registry" "$2" "$1" >"$1/log" 2>&1 &
    echo $! >"$1/pid"
    until [ -e "$1/address" ]; do
        kill -0 $! || return
        sleep 0.02
    done
    cat "$1/address"
}

# end_process PID_FILE: kills the process, and waits until it has ended.
end_process() {
    local pid
    pid=$(cat "$1" 2>/dev/null) || return 0
    rm "$1"
    kill "$pid" 2>/dev/null || return 0
    while [[ $(ps -o stat= -p "$pid") == [^Z]* ]]; do sleep 0.02; done
}

# push_image SOURCE REFERENCE
push_image() {
    skopeo copy --quiet --dest-tls-verify=false "$1" "docker://$2"
}

# Puts the skopeo of scripts/tools.sh first on PATH, without the other programs that lie beside it.
use_current_skopeo() {
    [ -x "${HUTCH_TEST_CURRENT_TOOLS-}/skopeo" ] || fail "this test needs a current skopeo; see scripts/tools.sh"
    mkdir current-tools
    ln -s "$HUTCH_TEST_CURRENT_TOOLS/skopeo" current-tools
    PATH=$PWD/current-tools:$PATH
}

# Gives each test that is defined so far a twin, which runs it with the current skopeo.
repeat_tests_with_current_skopeo() {
    local name
    for name in $(compgen -A function test_); do
        eval "${name}_with_current_skopeo() { use_current_skopeo; $name; }"
    done
}

# Serves the images of make_images, and prints the setting that names them.
serve_test_images() {
    local address tag layout=$HUTCH_TEST_DIR/images
    make_images "$layout" >&2
    address=$(start_registry "$HUTCH_TEST_DIR/registry")
    for tag in $(umoci list --layout "$layout"); do push_image "oci:$layout:$tag" "$address/test:$tag"; done
    printf 'export HUTCH_TEST_IMAGES=%q\n' "$address/test:"
}
