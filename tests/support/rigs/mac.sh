#!/usr/bin/env bash
# The rig of Apple's real engine. A Mac has only one service, so this rig uses yours. It hides your
# containers from the tests, and afterwards deletes the containers and images that it added. It must
# run with the bash 3.2 and the BSD tools of macOS.
set -eu
support=$(dirname "$0")/..
# shellcheck source=tests/support/faults.sh
. "$support/faults.sh"
# The test images are made from this one, which must have a static busybox.
base=${HUTCH_TEST_BASE_IMAGE:-docker.io/library/busybox:musl}
prefix=hutch-test:
state=${HUTCH_TEST_DIR-}

needs_namespaces() { false; }

# Puts the wrapper in front of the real program, for this script and for the tests.
install_wrapper() {
    command -v container >"$state/program"
    container list --all --quiet >"$state/users-containers"
    # No container can have this name. With no patterns at all, some greps match every line.
    echo - >"$state/own-containers"
    mkdir "$state/bin"
    cp "$support/mac/container.sh" "$state/bin/container"
    export PATH=$state/bin:$PATH
}

load_images() {
    local arch
    arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
    container image save --platform "linux/$arch" --output "$state/base.tar" "$base"
    python3 "$support/mac/make_images.py" "$state/base.tar" "$prefix" "$state/images.tar"
    container image load --input "$state/images.tar"
}

up() {
    # Apple can mount a path with a comma or a colon, but not with both.
    export HUTCH_ENGINE=apple HUTCH_HOME=${HUTCH_HOME/with:/with}
    # If the program is missing or its service is down, hutch says what to do.
    hutch images >/dev/null
    install_wrapper
    if ! container image inspect "$base" >/dev/null 2>&1; then
        touch "$state/pulled-base"
        hutch pull "$base" >&2
    fi
    load_images >&2
    printf 'export %s=%q\n' HUTCH_ENGINE apple HUTCH_HOME "$HUTCH_HOME" PATH "$PATH" \
        HUTCH_TEST_IMAGES "$prefix" HUTCH_TEST_TRAITS "review checkpoints many-users limits blocking-relay"
}

# This also runs after an `up` that failed, when PATH does not have the wrapper.
down() {
    [ -e "$state/bin/container" ] || return 0
    export PATH=$state/bin:$PATH
    mend_inspect
    local name images=("$prefix"{busybox,user,entrypoint,shell-less})
    for name in $(names); do remove "$name"; done
    [ ! -e "$state/pulled-base" ] || images+=("$base")
    container image delete --force "${images[@]}" >/dev/null
}

names() { container list --all --quiet; }
is_running() { container list --quiet | grep -qxF "$1"; }
kill_container() { container kill -- "$1" >/dev/null; }
remove() { container delete --force -- "$1" >/dev/null; }

# plant NAME LABELS_AS_JSON [RUN_OPTION...]: makes a container with no guest, as Mastra's provider would.
plant() {
    local words=("--name=$1") label
    while IFS= read -r label; do
        words+=("--label=$label")
    done < <(jq -r 'to_entries[] | "\(.key)=\(.value)"' <<<"$2")
    shift 2
    container run --detach --init --progress none --workdir /workspace "${words[@]}" "$@" \
        -- "${prefix}busybox" sleep infinity >/dev/null
}

"$@"
