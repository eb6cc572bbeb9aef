#!/usr/bin/env bash
# Runs the rig `mac`, which `make test` uses on a Mac, with the double as the Mac's own service.
# With the arguments `on_mac_rig COMMAND...`, it runs any other command in that way.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"
tests=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=tests/support/registry.sh
. "$tests/support/registry.sh"
# shellcheck source=tests/support/images.sh
. "$tests/support/images.sh"

base=${HUTCH_TEST_IMAGES}base
rig() { "$HUTCH_TEST_RIG" "$@"; }
images() { container image list --quiet | sort; }

# Like Docker Hub's busybox, it has a hard link for each program, and none of what the tests add.
publish_base() {
    local layout=$HUTCH_TEST_DIR/base tree=$HUTCH_TEST_DIR/base-tree applet
    [ ! -e "$layout" ] || return 0
    mkdir -p "$tree"/{bin,etc,root,tmp}
    chmod 1777 "$tree/tmp"
    cp "$(command -v busybox)" "$tree/bin/busybox"
    for applet in $(busybox --list); do
        [ "$applet" = busybox ] || ln "$tree/bin/busybox" "$tree/bin/$applet"
    done
    echo root:x:0:0::/root:/bin/sh >"$tree/etc/passwd"
    umoci init --layout "$layout"
    umoci new --image "$layout:base"
    add_layer "$layout:base" "$tree"
    umoci config --image "$layout:base" --config.cmd sh
    push_image "oci:$layout:base" "$base"
}

# The rig's temporary directory is made in ./tmp.
on_mac_rig() {
    publish_base
    mkdir -p tmp
    TMPDIR=$PWD/tmp HUTCH_TEST_BASE_IMAGE=$base "$tests/with_rig.sh" mac "$HUTCH_TEST_BUILD" "$@"
}

# ---- These run inside the rig `mac` ----

check_guest_and_images() {
    hutch start --id work --image "${HUTCH_TEST_IMAGES}entrypoint" >/dev/null
    same "$(hutch exec work -- 'cat /tmp/entered; ls -A /tmp; ls /.hutch' | xargs)" "sleep infinity entered guest"
    has "$(hutch exec work -- 'grep " /.hutch " /proc/mounts')" " ro,"
    same "$(hutch run --image "${HUTCH_TEST_IMAGES}user" -- 'echo $(id -un) $(id -G) $LAYER $PATH')" \
        "agent 1000 50 image /opt/x:/bin"
    hutch start --id bare --image "${HUTCH_TEST_IMAGES}shell-less" >/dev/null
    same "$(hutch exec bare -- /bin/echo no shell)" "no shell"
    run hutch exec bare -- /bin/sh -c true
    same "$status" 127
}

check_verbs() {
    run rig needs_namespaces
    same "$status" 1
    same "$(rig names)" ""
    rig plant planted '{"a": "b c", "d": "e"}' --read-only --tmpfs /workspace
    rig plant left-over '{}'
    same "$(rig names | sort | xargs)" "left-over planted"
    same "$(container inspect planted | jq -c '.[0].configuration | [.labels.a, .readOnly]')" '["b c",true]'
    rig is_running planted
    rig kill_container planted
    eventually sh -c '! "$HUTCH_TEST_RIG" is_running planted'
    rig remove planted
    same "$(rig names)" left-over

    rig break_inspect
    refused "permission denied" hutch list
    rig mend_inspect
    same "$(hutch list --json)" "[]"
    HUTCH_ENGINE_TIMEOUT=100ms refused "did not answer" \
        hutch list --container-binary "$(rig hanging_options | jq -r .containerBinary)"
}

check_users_sandbox_is_out_of_reach() {
    refused "one of your containers" hutch destroy --force box
    refused "one of your containers" hutch start --id BOX --image "$busybox"
    run rig remove box
    same "$status" 1
}

# ---- The tests. The sandbox "box" stands for one of the user's own. ----

test_the_rig_works_on_a_first_run_and_leaves_nothing_behind() {
    start_box
    local before
    before=$(images)
    run on_mac_rig "$tests/engine/apple/mac_rig_test.sh" \
        check_guest_and_images check_verbs check_users_sandbox_is_out_of_reach
    [[ $status == 0 && $out == *"3 passed, 0 failed" ]] || fail "the rig gave $status: $out $err"
    same "$(rig names) $(images) $(ls -A tmp)" "box $before "
    rig is_running box
}

test_a_failure_is_passed_on_and_the_users_own_base_image_stays() {
    hutch list >/dev/null
    publish_base
    hutch pull "$base" >/dev/null
    local before
    before=$(images)
    run on_mac_rig sh -c '"$HUTCH_TEST_RIG" plant left-over {} && "$HUTCH_TEST_RIG" break_inspect && exit 7'
    same "$status $(rig names)$(images) $(ls -A tmp)" "7 $before "
    hutch images rm "$base"
}

test_a_stopped_service_is_named() {
    hutch list >/dev/null
    rig switch stopped on
    run on_mac_rig touch ran
    rig switch stopped off
    has "$err" 'run `container system start`'
    same "$status $(find . -mindepth 1)" "125 ./tmp"
}

if [ "${1-}" = on_mac_rig ]; then
    cd "$HUTCH_TEST_DIR" || exit
    "$@"
    exit
fi
run_tests "$@"
