#!/usr/bin/env bash
# What is particular to Apple's engine, against its double.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"

# shellcheck source=tests/support/registry.sh
. "$(dirname "$0")/../../support/registry.sh"

calls=$HUTCH_TEST_DIR/apple/calls.jsonl
switch() {
    "$HUTCH_TEST_RIG" switch "$1" on
    # shellcheck disable=SC2064 # the name as it is now
    trap "\"\$HUTCH_TEST_RIG\" switch $1 off" EXIT
}

test_it_is_mastras_provider_and_mounts_the_guest() {
    box
    same "$(hutch info --json box | jq -r '"\(.name) \(.provider) \(.transport)"')" "AppleContainerSandbox apple-container link"
    has "$(hutch instructions box)" "Apple container sandbox"
    same "$(inside 'ls /.hutch; ls -A /tmp')" guest
}

test_state_that_apple_cannot_mount_gets_the_guest_streamed() {
    export HUTCH_HOME=$PWD/a,b:c
    refused "cannot mount hutch's guest" box
    box --allow-private all
    same "$(inside 'ls -A /tmp | cut -c1-12')" .hutch-guest
}

test_values_that_apple_cannot_take_are_refused_before_a_pull() {
    mkdir 'a:b,c'
    touch a:file precious
    : >"$calls"
    local start=(hutch start --image "${HUTCH_TEST_IMAGES}absent")
    refused "'cpus'" "${start[@]}" --cpus 1.5
    refused "'memory'" "${start[@]}" -m 64M
    refused "'labels'" "${start[@]}" -l a=b=c
    refused "'volumes'" "${start[@]}" -v a:b,c:/v
    refused "'volumes'" "${start[@]}" -v a:file:/v
    refused "'publishedPorts'" "${start[@]}" -p 8080:1
    refused "'network'" "${start[@]}" --network host
    refused "'pidsLimit'" "${start[@]}" --pids-limit 9
    refused "SSH_AUTH_SOCK" env -u SSH_AUTH_SOCK "${start[@]}" --ssh
    refused "is not a stale socket" "${start[@]}" --publish-socket precious:/s
    test -e precious
    same "$(or_none grep -cE '"(run|pull)"' "$calls")" 0
}

test_an_id_that_differs_only_in_case_is_refused() {
    box
    inside 'echo kept >file'
    refused "'box' differs from 'Box' only in case" hutch start --id Box --image "$busybox"
    refused "only in case" hutch run --id other --name BOX --image "$busybox" -- true
    same "$(inside cat file) $("$HUTCH_TEST_RIG" names)" "kept box"
}

test_a_user_with_its_own_command_gets_a_missing_working_directory() {
    box -u agent -w /made/for/agent --command sleep --command 600
    same "$(inside 'touch mine; pwd')" /made/for/agent
}

test_stale_socket_is_replaced() {
    /usr/bin/python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("stale")'
    box --publish-socket stale:/s
}

# ---- Platforms. The double runs an image of any architecture, as if through Rosetta. ----

native=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
emulated=$(if [ "$native" = amd64 ]; then echo arm64; else echo amd64; fi)

# make_variants ARCH...: makes ./layout, with a tag for each whose variable BUILT_FOR tells it apart.
make_variants() {
    local arch
    skopeo copy --quiet "oci:$HUTCH_TEST_DIR/images:busybox" oci:layout:busybox
    for arch; do
        umoci config --image layout:busybox --tag "$arch" --architecture "$arch" --config.env "BUILT_FOR=$arch"
    done
}

# publish_index TAG ARCH...: pushes an image that has those platforms.
publish_index() {
    local tag=$1 digest
    shift
    make_variants "$@"
    jq '{schemaVersion: 2, mediaType: "application/vnd.oci.image.index.v1+json", manifests: [.manifests[] |
        .annotations["org.opencontainers.image.ref.name"] as $arch | select($arch | IN($ARGS.positional[])) |
        del(.annotations) + {platform: {os: "linux", architecture: $arch}}]}' layout/index.json --args "$@" >index
    digest=$(sha256sum <index | cut -d' ' -f1)
    jq -n --arg digest "sha256:$digest" --argjson size "$(wc -c <index)" '{schemaVersion: 2, manifests: [
        {mediaType: "application/vnd.oci.image.index.v1+json", $digest, $size}]}' >layout/index.json
    mv index "layout/blobs/sha256/$digest"
    skopeo copy --quiet --all --dest-tls-verify=false oci:layout "docker://$HUTCH_TEST_IMAGES$tag"
    rm -r layout
}

built_for() { hutch run "$@" -- 'echo $BUILT_FOR'; }
pulls() { jq -r 'select(.[1] == "pull" and index("--scheme=http")) | .[3]' "$calls" | xargs; }

test_a_platform_that_the_stored_image_lacks_is_pulled_before_run() {
    hutch list >/dev/null
    local image=${HUTCH_TEST_IMAGES}both
    publish_index both "$native" "$emulated"
    : >"$calls"
    same "$(built_for --image "$image" --arch "$emulated")" "$emulated"
    same "$(built_for --image "$image")" "$native"
    same "$(built_for --image "$image" --platform "linux/$(uname -m)")" "$native"
    same "$(CONTAINER_DEFAULT_PLATFORM=linux/$emulated built_for --image "$image")" "$emulated"
    same "$(CONTAINER_DEFAULT_PLATFORM=linux/$emulated built_for --image "$image" --arch "$native")" "$native"
    same "$(pulls)" "--platform=linux/$emulated --platform=linux/$native"
    refused "is not built for linux/s390x" built_for --image "$image" --arch s390x
}

test_an_image_without_the_native_platform_is_emulated() {
    hutch list >/dev/null
    local tag
    publish_index foreign-index "$emulated" s390x
    make_variants "$emulated" s390x
    push_image "oci:layout:$emulated" "${HUTCH_TEST_IMAGES}foreign"
    push_image oci:layout:s390x "${HUTCH_TEST_IMAGES}mainframe"
    for tag in foreign foreign foreign-index; do
        run built_for --image "$HUTCH_TEST_IMAGES$tag"
        has "$status $out $err" "0 $emulated hutch: warning: the image was found only for linux/$emulated"
    done
    # The tag moves on in the registry, and the stored image stays.
    umoci config --image "layout:$emulated" --config.env BUILT_FOR=later
    push_image "oci:layout:$emulated" "${HUTCH_TEST_IMAGES}foreign"
    same "$(built_for --image "${HUTCH_TEST_IMAGES}foreign" 2>/dev/null)" "$emulated"
    refused "is not built for linux/$native;" built_for --image "${HUTCH_TEST_IMAGES}foreign" --arch "$native"
    refused "is not built for linux/$native or linux/$emulated" built_for --image "${HUTCH_TEST_IMAGES}mainframe"
}

test_a_local_image_is_never_replaced_by_a_pull() {
    hutch list >/dev/null
    make_variants "$emulated"
    skopeo copy --quiet "oci:layout:$emulated" oci-archive:image.tar:built-here:1
    container image load --input image.tar >/dev/null
    : >"$calls"
    same "$(built_for --image built-here:1 2>/dev/null)" "$emulated"
    refused "is not built for linux/$native" built_for --image built-here:1 --arch "$native"
    same "$(or_none grep -c '"pull"' "$calls")" 0
}

test_plain_http_is_used_only_on_loopback() {
    # The double reaches only loopback, so the wrapper stands for a registry elsewhere.
    printf '#!/bin/bash\nexec container "${@/registry.example:5000/%s}"\n' "${HUTCH_TEST_IMAGES%%/*}" >elsewhere
    chmod +x elsewhere
    : >"$calls"
    refused 'run `container image pull --scheme http registry.example:5000/test:user`' \
        hutch pull --container-binary ./elsewhere registry.example:5000/test:user
    same "$(pulls)" ""
    refused "the registry cannot be reached" hutch pull registry.example/test:user
}

# ---- The program and its service ----

test_missing_program() {
    refused "install Apple's container" env PATH=/nowhere "$(command -v hutch)" list
}

test_stopped_service() {
    switch stopped
    refused 'run `container system start`' box
    run hutch doctor --image "$busybox"
    same "$status" 125
    has "$(grep '^FAILED *service' <<<"$out")" 'container system start'
}

test_version_before_1() {
    box
    switch old
    refused "1.0 or later" hutch start --id new --image "$busybox"
    refused "1.0 or later" inside true
    run hutch doctor --image "$busybox"
    same "$status" 125
    has "$out" "too old"
}

test_stuck_service() {
    switch hang
    HUTCH_ENGINE_TIMEOUT=1s refused "container inspect did not answer" box
    has "$err" "Its service may be stuck"
}

test_exec_transport_takes_over_with_a_warning() {
    switch no-guest
    refused "hutch's guest cannot run in it" box
    has "$(hutch doctor --image "$busybox" || :)" "--allow-private all"
    run hutch run --image "$busybox" --allow-private all --json --timeout 9 -- 'echo out; exit 124'
    same "$(jq -c '[.stdout, .exitCode, .timedOut]' <<<"$out")" '["out\n",124,false]'
    has "$err" "warning: no guest runs in the sandbox"
    box --allow-private all 2>/dev/null
    same "$(hutch info --json box | jq -r .transport)" exec
}

test_low_ports_and_ping_are_kernel_arguments_unless_the_program_is_too_old() {
    box
    has "$(jq -r 'join(" ")' "$HUTCH_TEST_DIR/apple/calls.jsonl")" '--kernel-arg=sysctl.net.ipv4.ping_group_range="0 2147483647"'
    hutch destroy box
    cat >old <<'END'
#!/usr/bin/env bash
[[ $* != *--kernel-arg* ]] || { echo "Error: Unknown option '--kernel-arg'" >&2; exit 64; }
exec container "$@"
END
    chmod +x old
    box --container-binary ./old
}

test_a_user_without_capabilities_gets_a_working_directory() {
    box -u agent --cap-drop DAC_OVERRIDE
    same "$(inside 'touch mine && pwd')" /workspace
}

run_tests "$@"
