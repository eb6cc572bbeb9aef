#!/usr/bin/env bash
# Pulls from a registry that fails, and of images in the forms that registries have. Each test runs
# with the system's skopeo and with a current one.
# shellcheck disable=SC2016 # single quotes hold lines for other shells
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"
# shellcheck source=tests/support/images.sh
. "$(dirname "$0")/../../support/images.sh"
# shellcheck source=tests/support/mcp.sh
. "$(dirname "$0")/../../support/mcp.sh"
# shellcheck source=tests/support/registry.sh
. "$(dirname "$0")/../../support/registry.sh"
# shellcheck source=tests/support/users.sh
. "$(dirname "$0")/../../support/users.sh"

# Makes layout:app, which is busybox with a second layer, and empties the cache.
make_app() {
    hutch prune >/dev/null
    skopeo copy --quiet "${HUTCH_TEST_IMAGES}busybox" oci:layout:app
    mkdir tree
    echo hello >tree/greeting
    add_layer layout:app tree
}

# Serves that image as $image, through the faulty registry. $registry is the sound one behind it.
serve_app() {
    make_app
    trap 'end_process proxy/pid; end_process registry/pid' EXIT
    registry=$(start_registry "$PWD/registry")
    proxy=$(start_faulty_registry "$PWD/proxy" "$registry")
    image=$proxy/app:1
    push_image oci:layout:app "$registry/app:1"
}

# layer INDEX: prints the digest of one of the image's layers.
layer() { skopeo inspect --raw oci:layout:app | jq -r ".layers[$1].digest"; }
# requests WORDS: prints how many of the proxy's requests have these words.
requests() { or_none grep -c "$1" proxy/requests; }
greets() { same "$(hutch run --image "$1" --network none -- cat /greeting)" hello; }

test_pull_finishes_after_a_passing_fault() {
    serve_app
    local fault
    for fault in "429 once manifests" "503 once manifests" "503 once blobs" "cut once manifests"; do
        echo "$fault" >proxy/fault
        hutch pull "$image" >/dev/null
        [ ! -e proxy/fault ] || fail "the pull did not meet the fault '$fault'"
        greets "$image"
        hutch images rm "$image"
    done
}

# A current skopeo reconnects once by itself, so the layer is cut until that has failed too.
test_retry_keeps_finished_layers() {
    serve_app
    echo "cut 2 $(layer 0)" >proxy/fault
    greets "$image"
    same "$(requests "$(layer 0) cut")" 2
    same "$(requests "$(layer 1)")" 1
}

test_rate_limit_is_named() {
    serve_app
    echo "429 always manifests" >proxy/fault
    refused "the registry's rate limit was reached" hutch start --image "$image"
    has "$err" 'run `skopeo login`'

    # Here skopeo is still waiting to ask again when hutch's time is up.
    echo 60 >proxy/retry-after
    refused "the registry's rate limit was reached" env HUTCH_ENGINE_TIMEOUT=1s hutch pull "$image"
    lacks "$err" HUTCH_ENGINE_TIMEOUT
}

test_lasting_fault_is_named_after_four_attempts() {
    serve_app
    echo "503 always $(layer 1)" >proxy/fault
    refused "Service Unavailable" hutch start --image "$image"
    has "$err" "the registry or the connection to it failed"
    same "$(requests " 503")" 4
    same "$(leftovers)$(hutch images --json | jq -c .)" "[]"
}

test_fault_that_would_come_again_is_not_retried() {
    serve_app
    echo "403 always manifests" >proxy/fault
    refused "the registry refused access" hutch pull "$image"
    same "$(requests " 403")" 1
    end_process proxy/pid
    refused "the registry cannot be reached" hutch pull "$image"
    has "$err" "the image 'host' needs no download"
}

test_stalled_download_does_not_blame_the_machine() {
    serve_app
    echo "stall always blobs" >proxy/fault
    refused "made no progress for 2s" env HUTCH_ENGINE_TIMEOUT=500ms hutch pull "$image"
    lacks "$err" "slow machine"
}

# skopeo 1.9 writes zstd:chunked layers that do not match their image's digests, so it only reads here.
test_zstd_layers_are_unpacked() {
    serve_app
    local format name
    for format in zstd zstd:chunked; do
        name=${format/:/-}
        "$HUTCH_TEST_CURRENT_TOOLS/skopeo" copy --quiet --dest-compress-format "$format" oci:layout:app "oci:$name:app"
        "$HUTCH_TEST_CURRENT_TOOLS/skopeo" copy --quiet --preserve-digests --dest-tls-verify=false "oci:$name:app" "docker://$registry/$name"
        same "$(skopeo inspect --raw --tls-verify=false "docker://$registry/$name" | jq -r '.layers[].mediaType' | uniq)" \
            application/vnd.oci.image.layer.v1.tar+zstd
        greets "$registry/$name"
        hutch prune >/dev/null
        greets "oci:$name:app"
        hutch prune >/dev/null
    done
}

test_digest_counts_and_the_tag_beside_it_does_not() {
    serve_app
    local digest
    digest=$(skopeo inspect --tls-verify=false --format '{{.Digest}}' "docker://$registry/app:1")
    push_image "${HUTCH_TEST_IMAGES}busybox" "$registry/app:1"
    greets "$image@$digest"
    same "$(hutch images --json | jq -r '.[].reference')" "$proxy/app@$digest"

    end_process proxy/pid
    greets "$proxy/app@$digest"
    greets "docker://$proxy/app:other@$digest"
    hutch images rm "$image@$digest"
    same "$(hutch images --json | jq length)" 0
}

# without_runtime_variable SETUP COMMAND...: runs SETUP on an empty /run, and then the command with the
# variables that an MCP client passes on.
without_runtime_variable() {
    unshare --mount sh -ec 'mount -t tmpfs -o mode=755 run /run; eval "$0"; exec "$@"' "$1" \
        env -i HOME="$PWD" PATH="$PATH" HUTCH_HOME="$HUTCH_HOME" "${@:2}"
}

test_login_is_found_without_the_runtime_variable() {
    make_app
    mkdir registry
    echo "agent:$(perl -e 'print crypt("right", q($2b$04$) . "." x 22)')" >registry/users
    export REGISTRY_AUTH=htpasswd REGISTRY_AUTH_HTPASSWD_REALM=tests REGISTRY_AUTH_HTPASSWD_PATH=$PWD/registry/users
    trap 'end_process registry/pid' EXIT
    registry=$(start_registry "$PWD/registry")
    echo right | skopeo login --authfile auth.json --tls-verify=false --username agent --password-stdin "$registry" >/dev/null
    REGISTRY_AUTH_FILE=$PWD/auth.json push_image oci:layout:app "$registry/private"

    local pull=(hutch pull "$registry/private")
    refused "skopeo login" without_runtime_variable : "${pull[@]}"
    without_runtime_variable 'install -D auth.json /run/user/0/containers/auth.json' "${pull[@]}" >/dev/null
    # This is where a login goes that was made without the variable.
    without_runtime_variable 'mkdir -p /run/user/0; install -D auth.json /run/containers/0/auth.json' "${pull[@]}" >/dev/null
}

# as_user gives the user the system's PATH, so this passes on the skopeo of the test.
pull_as_user() {
    local tools
    tools=$(dirname "$(realpath "$(command -v skopeo)")")
    user_wrapper=(sh -ec 'mount -t tmpfs -o mode=755 run /run; mkdir -m 700 /run/containers
        mkdir /run/tools; mount --bind "$0/.." /run/tools; exec "$@"' "$tools")
    as_user "$1" sh -ec 'mkdir bin; ln -s /run/tools/bin/skopeo bin; PATH=$PWD/bin:$PATH hutch pull "$0"' "$2"
}

test_logins_of_root_are_not_in_a_users_way() {
    serve_app
    pull_as_user "" "$image" >/dev/null
}

test_owner_above_the_subordinate_ids_is_named() {
    serve_app
    tar --owner=70000 --group=0 -cf large-id.tar -C proxy address
    umoci raw add-layer --image layout:app large-id.tar
    push_image oci:layout:app "$registry/app:1"
    refused "has an id above your 65536 subordinate user ids" pull_as_user tester:700000:65536 "$image"
    pull_as_user tester:700000:70001 "$image" >/dev/null
}

test_disk_is_blamed_only_if_it_is_full() {
    make_app
    mkdir small
    # The first is too small for the download, and the second for the files.
    local size
    for size in 1m 2m; do
        refused "the disk is full" unshare --mount sh -ec 'mount -t tmpfs -o "size=$0,mode=700" small small
            HUTCH_HOME=$PWD/small hutch pull oci:layout:app' "$size"
    done

    head -c 2000 /dev/urandom >not-a-layer.tar
    umoci raw add-layer --image layout:app not-a-layer.tar
    refused "umoci unpack failed" hutch pull oci:layout:app
    lacks "$err" "; "
}

repeat_tests_with_current_skopeo

# Calls a tool while the registry is suspended, and lets the registry go on once the call has answered.
begin_slow_pull_over_mcp() {
    kill -STOP "$(cat proxy/pid)"
    start_mcp --image "$image" --network none --answer-within 300ms
    local answer
    answer=$(tool execute_command '{command: "touch ran"}') || true
    kill -CONT "$(cat proxy/pid)"
    has "$answer" "Error: the sandbox is still starting"
    has "$answer" "this call has done nothing"
}

is_running() { [ "$(hutch list --json | jq -r '.[].status')" = running ]; }

test_pull_goes_on_after_an_mcp_call_has_had_to_answer() {
    serve_app
    begin_slow_pull_over_mcp
    eventually is_running
    eventually tool_says hello read_file '{path: "/greeting"}'
    has "$(tool list_files '{}')" empty
    stop_mcp
}

test_pull_that_fails_between_mcp_calls_is_told_to_the_next() {
    serve_app
    echo "403 always manifests" >proxy/fault
    begin_slow_pull_over_mcp
    eventually tool_says "the registry refused access" execute_command '{command: "true"}'
    same "$(requests " 403")" 1
    stop_mcp
}

run_tests "$@"
