#!/usr/bin/env bash
# The rig of a strict double of Apple's container CLI, which runs real containers on a private Docker
# daemon.
set -eu
support=$(dirname "$0")/..
# shellcheck source=tests/support/images.sh
. "$support/images.sh"
# shellcheck source=tests/support/registry.sh
. "$support/registry.sh"
# shellcheck source=tests/support/dockerd.sh
. "$support/dockerd.sh"
# shellcheck source=tests/support/faults.sh
. "$support/faults.sh"
state=${HUTCH_TEST_DIR-}/apple

needs_namespaces() { true; }

# The double runs from a copy, which keeps its bytecode out of the source tree.
start_double() {
    local double=$support/../engine/apple/double
    mkdir -p "$state"/{bin,empty,switches}
    cp "$double"/container "$double"/*.py "$state/bin"
    cp "$(command -v busybox)" "$state/busybox"
    : >"$state/calls.jsonl"
    /usr/bin/python3 -SE -m compileall -q "$state/bin" >&2
    /usr/bin/python3 -SE "$state/bin/service.py" </dev/null >"$state/log" 2>&1 &
    echo $! >"$state/pid"
    until [ -S "$state/socket" ]; do
        kill -0 $! || { tail "$state/log" >&2 && return 1; }
        sleep 0.02
    done
}

up() {
    serve_test_images
    start_dockerd
    start_double
    printf 'export %s=%q\n' PATH "$state/bin:$PATH" HUTCH_ENGINE apple \
        HUTCH_TEST_TRAITS "review checkpoints many-users limits blocking-relay" \
        HUTCH_HOME "${HUTCH_HOME/with:/with}" # Apple can mount a path with a comma or a colon, not both
}

down() {
    rm -f "$state"/switches/*
    # Containers go first, while the service is there to reap what it started in them.
    stop_dockerd || true
    end_process "$state/pid"
    end_process "$HUTCH_TEST_DIR/registry/pid"
}

# switch NAME on|off
switch() {
    case $1 in
    hang | stopped | old | no-commit | denied | no-guest) ;;
    *) echo "no switch named $1" >&2 && return 2 ;;
    esac
    case $2 in
    on) touch "$state/switches/$1" ;;
    off) rm -f "$state/switches/$1" ;;
    *) echo "a switch is on or off, not $2" >&2 && return 2 ;;
    esac
}

# admit_user UID: lets a normal user call the double, as on a Mac.
admit_user() {
    chmod a+x "$HUTCH_TEST_DIR"
    chown -R "$1" "$state"/{bin,switches}
    chown "$1" "$state" "$state"/{socket,calls.jsonl}
}

# These verbs ask Docker directly, so that they work whichever of the double's switches is on.
private_docker() {
    DOCKER_HOST=unix://$HUTCH_TEST_DIR/docker/socket DOCKER_CONFIG=$HUTCH_TEST_DIR/docker/client \
        docker "$@"
}
names() { private_docker ps --all --format '{{.Names}}'; }
is_running() { private_docker ps --format '{{.Names}}' | grep -qxF "$1"; }

kill_container() {
    private_docker kill "$1" >/dev/null
    private_docker wait "$1" >/dev/null
}

remove() { "$state/bin/container" delete --force -- "$1" >/dev/null; }

# plant NAME LABELS_AS_JSON [RUN_OPTION...]: makes a container with no guest, as Mastra's provider would.
plant() {
    local name=$1 labels
    mapfile -t labels < <(jq -r 'to_entries[] | "--label=\(.key)=\(.value)"' <<<"$2")
    shift 2
    "$state/bin/container" image pull --progress none --scheme http "${HUTCH_TEST_IMAGES}busybox"
    "$state/bin/container" run --detach --init --progress none --name "$name" "${labels[@]}" "$@" \
        "${HUTCH_TEST_IMAGES}busybox" sh -c 'mkdir -p /workspace; exec sleep infinity' >/dev/null
}

# These two replace those of faults.sh.
break_inspect() { switch denied on; }
mend_inspect() { switch denied off; }

# without_guest COMMAND...: runs the command while the double refuses to run the guest.
without_guest() {
    switch no-guest on
    HUTCH_TEST_TRAITS="$HUTCH_TEST_TRAITS refuses-guest" "$@"
}

"$@"
