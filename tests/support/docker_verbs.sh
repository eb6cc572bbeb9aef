# shellcheck shell=bash
# The verbs of a rig whose engine has Docker's command line. $cli names the program.
# shellcheck disable=SC2154 # the rig sets $cli

needs_namespaces() { true; }
names() { $cli ps --all --format '{{.Names}}'; }
is_running() { $cli ps --format '{{.Names}}' | grep -qxF "$1"; }
remove() { $cli kill "$1" >/dev/null 2>&1 || true; $cli rm --force "$1" >/dev/null; }

kill_container() {
    $cli kill "$1" >/dev/null
    $cli wait "$1" >/dev/null
}

# plant NAME LABELS_AS_JSON [RUN_OPTION...]: makes a container with no guest, as Mastra's provider would.
plant() {
    local name=$1 labels
    mapfile -t labels < <(jq -r 'to_entries[] | "--label=\(.key)=\(.value)"' <<<"$2")
    shift 2
    $cli run --detach --init --name "$name" "${labels[@]}" "$@" "${HUTCH_TEST_IMAGES}busybox" \
        sh -c 'mkdir -p /workspace; exec sleep infinity' >/dev/null 2>&1
}

# wrap_cli PROGRAM: puts a wrapper of the engine first on PATH. It fails while the file "denied" exists.
wrap_cli() {
    mkdir -p "$HUTCH_TEST_DIR/bin"
    cat >"$HUTCH_TEST_DIR/bin/$cli" <<END
#!/bin/sh
if [ -e '$HUTCH_TEST_DIR/denied' ]; then
    echo 'permission denied while trying to connect to the engine' >&2
    exit 1
fi
exec $* "\$@"
END
    chmod +x "$HUTCH_TEST_DIR/bin/$cli"
    printf 'export PATH=%q\n' "$HUTCH_TEST_DIR/bin:$PATH"
}

# shellcheck source=tests/support/faults.sh
. "$(dirname "${BASH_SOURCE[0]}")/faults.sh"
