#!/usr/bin/env bash
# Pulls by an engine's program: from a registry that fails, and by each form of an image's name.
# shellcheck disable=SC2031 # each test runs in the subshell that sets HUTCH_TEST_NAME
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"
support=$(cd "$(dirname "$0")/../../support" && pwd)
# shellcheck source=tests/support/registry.sh
. "$support/registry.sh"

registry=${HUTCH_TEST_IMAGES%%/*}
login="$cli login"
[ "$HUTCH_ENGINE" != apple ] || login="container registry login"

# publish NAME: pushes an image whose last layer no engine has yet, and sets $layer to its digest.
publish() {
    # failing_hutch.sh has no registry, and needs each test to get as far as hutch.
    hutch list >/dev/null
    skopeo copy --quiet "oci:$HUTCH_TEST_DIR/images:busybox" oci:layout:image
    echo "$HUTCH_TEST_NAME" >mark
    head -c 100000 /dev/urandom >filling
    tar -cf layer.tar mark filling
    umoci raw add-layer --image layout:image layer.tar
    push_image oci:layout:image "$registry/$1"
    layer=$(skopeo inspect --raw oci:layout:image | jq -r '.layers[-1].digest')
}

# Starts a registry in front of the rig's, and sets $image to a new image in it. See
# faulty_registry.py for the file "faulty/fault".
serve_faulty() {
    publish "$HUTCH_TEST_NAME:1"
    mkdir faulty
    python3 "$support/faulty_registry.py" "$registry" faulty 2>faulty/log &
    # shellcheck disable=SC2064 # the pid as it is now
    trap "kill $!" EXIT
    eventually test -e faulty/address
    image=$(cat faulty/address)/$HUTCH_TEST_NAME:1
}

starts() { same "$(hutch run --image "$1" -- cat /mark)" "$HUTCH_TEST_NAME"; }

# The error has no line of progress, and no advice about a cause that was not seen.
is_only_the_cause() {
    lacks "$err" "Fetching image"
    lacks "$err" "Trying to pull"
    lacks "$err" "the network"
}

test_a_layer_that_is_cut_once_is_fetched_again() {
    serve_faulty
    echo "cut once $layer" >faulty/fault
    starts "$image"
    has "$(cat faulty/requests)" "$layer cut"
}

test_a_passing_server_error_is_waited_out() {
    # Apple's program gets past three such answers by itself, and Docker past one.
    local times=2
    [ "$HUTCH_ENGINE" != apple ] || times=4
    serve_faulty
    echo "503 $times manifests" >faulty/fault
    starts "$image"
    test ! -e faulty/fault
}

test_a_lasting_server_error_is_named() {
    serve_faulty
    echo "503 always manifests" >faulty/fault
    refused "the registry or the connection to it failed, so try again later" hutch start --image "$image"
    has "$err" "503 Service Unavailable"
    lacks "$err" login
    is_only_the_cause
}

test_a_rate_limit_is_named_with_its_remedy() {
    serve_faulty
    echo "429 always manifests" >faulty/fault
    refused "the registry's rate limit was reached" hutch start --image "$image"
    has "$err" "run \`$login\`"
    lacks "$err" "check the name"
    is_only_the_cause
    rm faulty/fault
    starts "$image"
}

test_a_missing_tag_is_not_blamed_on_the_network_or_a_login() {
    refused "the registry has no such image" hutch start --image "${HUTCH_TEST_IMAGES}absent"
    lacks "$err" login
    is_only_the_cause
}

# A pull may stand still for 120 times the timeout. Apple's program prints a line every second.
test_a_stalled_pull_ends() {
    serve_faulty
    echo "stall always $layer" >faulty/fault
    HUTCH_ENGINE_TIMEOUT=20ms refused "the pull showed no progress for 2400ms" timeout 60 hutch pull "$image"
    lacks "$err" "stuck"
}

test_a_tag_with_a_digest_gives_the_image_of_the_digest() {
    publish pinned:old
    local digest
    digest=$(skopeo inspect --tls-verify=false "docker://$registry/pinned:old" | jq -r .Digest)
    push_image "oci:$HUTCH_TEST_DIR/images:busybox" "$registry/pinned:1"
    hutch start --id box --image "$registry/pinned:1@$digest" >/dev/null
    hutch stop box
    same "$(inside cat /mark)" "$HUTCH_TEST_NAME"
    starts "$registry/pinned:1@$digest"
}

# use_rig_as_docker_hub SETTINGS: puts those settings in the rig's registries.conf, for this test.
use_rig_as_docker_hub() {
    [ "$HUTCH_ENGINE" = podman ] || not_applicable "only Podman has settings for short names"
    # As in publish, this is for failing_hutch.sh.
    hutch list >/dev/null
    [ -e original.conf ] || cp "$CONTAINERS_REGISTRIES_CONF" original.conf
    trap 'cat original.conf >"$CONTAINERS_REGISTRIES_CONF"' EXIT
    printf '%s\n[[registry]]\nprefix = "docker.io"\nlocation = "%s"\ninsecure = true\n' "$1" "$registry" \
        >"$CONTAINERS_REGISTRIES_CONF"
}

test_a_short_name_without_an_alias_means_docker_hub() {
    use_rig_as_docker_hub ""
    publish library/short-name:1.23
    push_image oci:layout:image "$registry/team/tool:2"
    starts short-name:1.23
    starts team/tool:2
    has "$(hutch images --json | jq -r '.[].reference')" docker.io/library/short-name:1.23
    hutch images rm short-name:1.23
    refused "the registry has no such image" hutch start --image short-name:absent
}

test_a_short_name_that_podman_would_ask_about_means_docker_hub_if_that_is_a_choice() {
    local enforcing='short-name-mode = "enforcing"'$'\n''unqualified-search-registries = ["127.0.0.1:1", "%s"]'
    use_rig_as_docker_hub "${enforcing/\%s/127.0.0.1:2}"
    publish library/ambiguous:1
    refused "put the registry before the image's name" hutch start --image ambiguous:1
    use_rig_as_docker_hub "${enforcing/\%s/docker.io}"
    starts ambiguous:1
    refused "put the registry before the image's name" hutch start --image team/ambiguous:1
}

run_tests "$@"
