#!/usr/bin/env bash
# The rig of the embedded engine. Its verbs set the engine up, and change containers without hutch's
# knowledge. Every rig has these verbs, which docs/testing.md describes.
set -eu
# shellcheck source=tests/support/images.sh
. "$(dirname "$0")/../images.sh"
containers=${HUTCH_HOME-}/embedded/containers
layout=${HUTCH_TEST_DIR-}/images

needs_namespaces() { false; }

# Prints shell settings. An image's reference is HUTCH_TEST_IMAGES and its tag.
up() {
    make_images "$layout" >&2
    local many_users=
    if [ "$(id -u)" = 0 ] || grep -qs "^$(id -un):" /etc/subuid; then many_users=many-users; fi
    # Root can always set limits, and a normal user through their systemd on cgroup v2.
    local limits=
    if [ "$(id -u)" = 0 ] || [ -w "/sys/fs/cgroup/user.slice/user-$UID.slice/user@$UID.service" ]; then
        limits="limits pids-limit part-cpus"
    fi
    local ipv6=
    if [ -e /proc/net/if_inet6 ]; then ipv6="ipv6-loopback"; fi
    printf 'export %s=%q\n' HUTCH_ENGINE embedded HUTCH_TEST_IMAGES "oci:$layout:" \
        HUTCH_TEST_TRAITS "guest-is-init review checkpoints $many_users $limits $ipv6"
}

down() {
    mend_inspect
    local name digest
    for name in $(names); do remove "$name"; done
    # Without this file, prune deletes a review volume even if it has unapplied changes.
    rm -f "$HUTCH_HOME"/reviews/embedded/*/sandbox.json
    rm -rf "$HUTCH_HOME/embedded/checkpoints"
    # A deletion in the background holds the lock of its directory.
    for name in "$HUTCH_HOME"/embedded/scratch/*/; do { flock 9; } 2>/dev/null 9<"$name" || true; done
    hutch prune >/dev/null
    for digest in $(hutch images --json | jq -r '[.[].digest] | unique[]'); do hutch images rm "$digest"; done
}

names() {
    if [ -d "$containers" ]; then ls "$containers"; fi
}

# Prints the guest's pid, unless it has ended.
guest_pid() {
    local pid fields
    pid=$(cat "$containers/$1/pid" 2>/dev/null) && [ -n "$pid" ] || return
    read -ra fields 2>/dev/null <"/proc/$pid/stat" || return
    [ "${fields[2]}" != Z ] && echo "$pid"
}

is_running() {
    guest_pid "$1" >/dev/null
}

kill_container() {
    kill -KILL "$(guest_pid "$1")"
    while is_running "$1"; do sleep 0.01; done
}

# Removes the container but leaves the sandbox's record, as a user who ran `rm` would.
remove() {
    local records=$HUTCH_TEST_DIR/records.$$
    cp -a "$HUTCH_HOME/records" "$records"
    : >"$containers/$1/container.json"
    local review=$HUTCH_HOME/reviews/embedded/$1
    if [ -e "$review" ]; then mv "$review" "$records.review"; fi
    hutch destroy --force "$1"
    if [ -e "$records.review" ]; then mv "$records.review" "$review"; fi
    cp -an "$records/." "$HUTCH_HOME/records"
    rm -r "$records"
}

# plant NAME LABELS_AS_JSON: makes a running container that seems to come from another program.
plant() {
    hutch start --id "planted-$1" --name "$1" --image "oci:$layout:busybox" >/dev/null
    rm "$HUTCH_HOME/records/$(printf %s "planted-$1" | sha256sum | cut -d' ' -f1).json"
    jq --argjson labels "$2" '.labels = $labels' "$containers/$1/container.json" >"$containers/$1/new"
    mv "$containers/$1/new" "$containers/$1/container.json"
}

# Makes the containers unreadable. Permissions do not stop root, so root meets a symbolic link loop.
break_inspect() {
    mkdir -p "$containers"
    if [ "$(id -u)" != 0 ]; then
        chmod 0 "$containers"
    else
        mv "$containers" "$containers.away"
        ln -s containers "$containers"
    fi
}

mend_inspect() {
    if [ -L "$containers" ]; then
        rm "$containers"
        mv "$containers.away" "$containers"
    elif [ -d "$containers" ]; then
        chmod 700 "$containers"
    fi
}

# Prints the options that give a sandbox an engine that never answers.
hanging_options() {
    printf '#!/bin/sh\nexec sleep 600\n' >"$HUTCH_TEST_DIR/hanging"
    chmod +x "$HUTCH_TEST_DIR/hanging"
    jq -cn --arg path "$HUTCH_TEST_DIR/hanging" '{runtime: $path}'
}

"$@"
