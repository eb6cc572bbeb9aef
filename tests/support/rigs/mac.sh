#!/usr/bin/env bash
# The rig of Apple's real engine. A Mac has only one service, so this rig uses yours. It builds its
# images from one that you have pulled, and deletes only those images.
set -eu
base=docker.io/library/busybox:musl
prefix=hutch-test:

needs_namespaces() { false; }

# build_image TAG LINE...
build_image() {
    local tag=$1
    shift
    printf '%s\n' "$@" >"$HUTCH_TEST_DIR/context/Dockerfile"
    container build --tag "$prefix$tag" "$HUTCH_TEST_DIR/context" >&2
}

up() {
    container image inspect "$base" >/dev/null || { echo "First run: container image pull $base" >&2 && exit 1; }
    mkdir "$HUTCH_TEST_DIR/context" "$HUTCH_TEST_DIR/bin"
    # shellcheck disable=SC2016 # lines of a Dockerfile
    local common=("FROM $base" 'ENV PATH=/opt/x:/bin LAYER=image FROM_IMAGE=yes' \
        'RUN adduser -D -u 1000 agent && echo staff:x:50:agent >>/etc/group && echo PATH=/bin >/etc/profile')
    build_image busybox "${common[@]}"
    build_image user "${common[@]}" 'USER agent'
    # shellcheck disable=SC2016
    build_image entrypoint "${common[@]}" 'ENTRYPOINT ["/bin/sh", "-c", "echo \"$@\" >/tmp/entered; exec \"$@\"", "entrypoint"]'
    build_image shell-less "FROM $base AS full" 'FROM scratch' 'COPY --from=full /bin/echo /bin/sleep /bin/cat /bin/' 'WORKDIR /workspace'
    # shellcheck disable=SC2016 # a script
    printf '#!/bin/sh\n[ ! -e "$HUTCH_TEST_DIR/denied" ] || { echo "Error: permission denied" >&2; exit 1; }\nexec %s "$@"\n' \
        "$(command -v container)" >"$HUTCH_TEST_DIR/bin/container"
    chmod +x "$HUTCH_TEST_DIR/bin/container"
    printf 'export %s=%q\n' HUTCH_ENGINE apple HUTCH_TEST_IMAGES $prefix HUTCH_TEST_TRAITS "many-users limits blocking-relay" \
        PATH "$HUTCH_TEST_DIR/bin:$PATH"
}

down() {
    mend_inspect
    container image delete $prefix{busybox,user,entrypoint,shell-less} >/dev/null || true
}

names() { container list --all --quiet; }
is_running() { container list --quiet | grep -qxF "$1"; }
kill_container() { container kill "$1" >/dev/null; }
remove() { container delete --force "$1" >/dev/null; }

plant() {
    jq -j 'to_entries[] | "--label=\(.key)=\(.value)\u0000"' <<<"$2" >"$HUTCH_TEST_DIR/words"
    printf '%s\0' --name "$1" --workdir /workspace "${prefix}busybox" sleep infinity >>"$HUTCH_TEST_DIR/words"
    xargs -0 container run --detach --init --progress none <"$HUTCH_TEST_DIR/words" >/dev/null
}

# shellcheck source=tests/support/faults.sh
. "$(dirname "$0")/../faults.sh"

"$@"
