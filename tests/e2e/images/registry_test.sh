#!/usr/bin/env bash
# A Debian image from a registry on loopback, doing a real job.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"
# shellcheck source=tests/support/images.sh
. "$(dirname "$0")/../../support/images.sh"
# shellcheck source=tests/support/registry.sh
. "$(dirname "$0")/../../support/registry.sh"
# shellcheck source=tests/support/debian.sh
. "$(dirname "$0")/../../support/debian.sh"

# Builds an image of four layers from the machine's own package sources. The third layer deletes
# files of the first two.
make_debian() {
    local image=$HUTCH_TEST_DIR/debian:latest tree=$HUTCH_TEST_DIR/tree
    [ ! -e "$HUTCH_TEST_DIR/debian" ] || return 0
    debian_image "$image"
    mkdir -p "$tree"/opt/{x,replaced} && touch "$tree"/opt/{deleted,replaced/old}
    add_layer "$image" "$tree"
    mkdir -p "$tree"/{etc,opt/replaced} && touch "$tree"/{etc/.wh.issue,opt/{.wh.deleted,replaced/{.wh..wh..opq,new}}}
    add_layer "$image" "$tree"
    mkdir -p "$tree/opt/x" && ln -s /usr/bin/tcc "$tree/opt/x/compile"
    add_layer "$image" "$tree"
    umoci config --image "$image" --config.env PATH=/opt/x:/usr/bin:/bin
}

# The cache is emptied, since an image that an earlier test has left there would not be unpacked.
serve() {
    hutch prune >/dev/null
    trap 'end_process registry/pid' EXIT
    registry=$(start_registry "$PWD/registry")
}

push() { push_image "$1" "$registry/$2"; }

test_debian_compiles_a_project_across_a_restart() {
    make_debian
    serve
    push "oci:$HUTCH_TEST_DIR/debian:latest" debian:12
    mkdir project
    printf '#include <stdio.h>\nint main(void) { printf("%%d\\n", 6 * 7); }\n' >project/main.c
    local start=(hutch start --json --id job --image "$registry/debian:12" -v project:/src:ro)
    same "$("${start[@]}" | jq -r .outcome)" created
    has "$(hutch exec job -- 'echo $PATH')" /opt/x
    same "$(hutch exec job -- 'echo /opt/* /opt/replaced/* /etc/issu[e]')" \
        "/opt/replaced /opt/x /opt/replaced/new /etc/issu[e]"
    hutch exec job -- compile -o /tmp/answer /src/main.c
    hutch exec job -- '/tmp/answer >result'

    end_process registry/pid
    hutch stop job
    same "$("${start[@]}" | jq -r .outcome)" connected
    same "$(hutch exec job -- 'cat result; /tmp/answer' | xargs)" "42 42"
    same "$(hutch run --image "$registry/debian:12" -- 'ls /tmp /workspace; dpkg --print-architecture' | xargs)" \
        "/tmp: /workspace: $(dpkg --print-architecture)"
}

test_pull_follows_a_tag_and_leaves_running_sandboxes_alone() {
    serve
    push "${HUTCH_TEST_IMAGES}busybox" app
    local pids=() pid
    for pid in 1 2 3 4; do
        hutch start --id "old$pid" --image "$registry/app" >/dev/null &
        pids+=($!)
    done
    for pid in "${pids[@]}"; do wait "$pid"; done
    push "${HUTCH_TEST_IMAGES}entrypoint" app
    same "$(hutch run --image "$registry/app" -- ls /tmp)" ""
    hutch pull "$registry/app" >/dev/null
    same "$(hutch run --image "$registry/app" --timeout 20 -- 'until [ -e /tmp/entered ]; do :; done; ls /tmp')" entered
    hutch stop old1
    same "$(hutch exec old1 -- ls /tmp)" ""
}

test_missing_tag_and_corrupt_layer_leave_nothing() {
    serve
    cp -r "$HUTCH_TEST_DIR/images" layout
    umoci config --image layout:busybox --config.env NOT=cached
    push oci:layout:busybox app
    local before
    before=$(hutch images)
    refused "manifest unknown" hutch start --image "$registry/app:absent"
    has "$err" "the registry has no such image"
    printf XXXX | dd of="$(find registry -name data -size +100k)" bs=1 seek=5000 conv=notrunc status=none
    refused "igest" hutch start --image "$registry/app"
    lacks "$err" "; "
    same "$(leftovers)$(hutch images)" "$before"
}

test_login_is_that_of_skopeo() {
    mkdir registry
    echo "agent:$(perl -e 'print crypt("right", q($2b$04$) . "." x 22)')" >registry/users
    export REGISTRY_AUTH=htpasswd REGISTRY_AUTH_HTPASSWD_REALM=tests REGISTRY_AUTH_HTPASSWD_PATH=$PWD/registry/users
    serve
    export REGISTRY_AUTH_FILE=$PWD/logins.json
    echo right | skopeo login --tls-verify=false --username agent --password-stdin "$registry" >/dev/null
    push "${HUTCH_TEST_IMAGES}busybox" private
    refused "skopeo login" env REGISTRY_AUTH_FILE=/nowhere hutch pull "$registry/private"
    same "$(hutch run --image "$registry/private" -- echo in)" in
}

repeat_tests_with_current_skopeo
run_tests "$@"
