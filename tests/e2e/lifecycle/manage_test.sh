#!/usr/bin/env bash
# The verbs that manage sandboxes and images.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

test_start_stop_and_destroy_can_be_repeated() {
    same "$(hutch start --json --id box --image host | jq -r .outcome)" created
    same "$(hutch start --json --id box --image host | jq -r .outcome)" connected
    hutch stop box
    hutch stop --engine embedded box
    same "$(hutch list --json | jq -r '.[] | "\(.id) \(.status)"')" "box stopped"
    same "$(hutch destroy --json box | jq .found)" true
    same "$(hutch destroy --json box | jq .found)" false
    run hutch stop box
    same "$status" 0
    refused "no sandbox 'box'" hutch exec box -- true
    same "$(leftovers)" ""
}

test_start_prints_an_id_that_finds_the_sandbox() {
    local id
    id=$(hutch start --image host --name named --instructions 'Be brief.')
    same "$(hutch exec "$id" -- hostname)" named
    same "$(hutch info --json named | jq -r .id)" "$id"
    same "$(hutch instructions "$id")" "Be brief."
    has "$(hutch info "$id")" "public addresses only"
    hutch start --id -dash --image host >/dev/null
    hutch exec -- -dash -- true
    hutch destroy -- -dash
}

test_info_shows_the_options_that_were_set() {
    hutch start --id plain --image host >/dev/null
    same "$(hutch info plain | or_none grep -e '^--' -e false)" ""
    has "$(hutch info plain | tr -s ' ')" $'\nimage host'
    has "$(hutch info plain | tr -s ' ')" $'\nstatus running\n'
    has "$(hutch info plain)" memoryUsedMB
    same "$(hutch info --json plain | jq -c '.config | [.rosetta, .timeout, .workingDir]')" '[false,300000,"/workspace"]'
    mkdir shared
    hutch start --id box --image host -e A=b -v shared:/shared:ro --network none --no-dns -l team=ci \
        --tmpfs /a --tmpfs /b --timeout 90s --idle-timeout 2h >/dev/null
    same "$(hutch info box | grep '^--' | xargs)" "--env A --volume $(pwd -P)/shared:/shared:ro --network none \
--tmpfs /a --tmpfs /b --no-dns --label team=ci --timeout 90s --idle-timeout 2h"
}

test_listing_cannot_steer_a_terminal() {
    hutch start --id $'a\e[2J\nb' --image host >/dev/null
    same "$(hutch list | wc -l)" 2
    has "$(hutch list)" 'a\x1b[2J\nb'
    lacks "$(hutch info $'a\e[2J\nb')" $'\e'
}

test_environment_values_are_never_shown() {
    hutch start --id box --image host -e TOKEN=hunter2 --exec-env ROTATING=hunter3 >/dev/null 2>warning
    has "$(cat warning)" "never stored"
    local shown stored
    shown=$(hutch info box; hutch list --json; hutch instructions box; hutch config -e TOKEN=hunter2)
    has "$shown" TOKEN
    lacks "$shown" hunter
    # A normal user cannot read every directory, so grep may fail. The stored value proves the search.
    stored=$(grep -rhaos 'hunter[23]' "$HUTCH_HOME" || true)
    has "$stored" hunter2
    lacks "$stored" hunter3
    refused "a value in env" hutch start --id box --image host -e TOKEN=other
}

test_state_is_private_and_a_newer_format_is_left_untouched() {
    hutch list >/dev/null
    same "$(stat -c %a "$HUTCH_HOME")" 700
    mkdir newer && echo 99 >newer/format
    refused "format 99" env HUTCH_HOME=newer hutch run --image host -- true
    same "$(ls newer)" format
    env -u HUTCH_HOME XDG_STATE_HOME="$PWD/xdg" hutch list >/dev/null
    env -u HUTCH_HOME -u XDG_STATE_HOME HOME="$PWD" hutch list >/dev/null
    test -e xdg/hutch/format -a -e .local/state/hutch/format
}

test_damaged_sandbox_hides_no_other_and_can_be_destroyed() {
    hutch start --id damaged --image host >/dev/null
    hutch start --id whole --image host >/dev/null
    : >"$HUTCH_HOME/embedded/containers/damaged/container.json"
    echo '{' | tee "$HUTCH_HOME"/records/* >/dev/null
    same "$(hutch list --json | jq -r '.[] | .status' | xargs)" "error running"
    hutch exec whole -- true
    refused "destroy --force" hutch exec damaged -- true
    hutch destroy --force damaged
    hutch destroy whole
    same "$(leftovers)" ""
}

test_images_are_cached_listed_and_removed() {
    cp -r "$HUTCH_TEST_DIR/images" layout
    umoci config --image layout:busybox --config.env ONLY=here
    local digest
    digest=$(hutch pull oci:layout:busybox)
    same "$(hutch images --json | jq -r --arg d "$digest" '.[] | select(.digest == $d).reference')" \
        "oci:$PWD/layout:busybox"
    rm -r layout
    hutch start --id box --image "oci:$PWD/layout:busybox" >/dev/null
    same "$(hutch exec box -- 'echo $ONLY')" here
    refused "'box' uses" hutch images rm "$digest"
    hutch destroy box
    hutch images rm "${digest:7:12}"
    lacks "$(hutch images)" "${digest:7:12}"
}

test_archives_are_images_too() {
    local kind
    for kind in oci-archive docker-archive; do
        skopeo copy --quiet "${HUTCH_TEST_IMAGES}busybox" "$kind:$kind.tar"
        same "$(hutch run --image "$kind:$kind.tar" -- 'echo $FROM_IMAGE')" yes
    done
}

test_progress_is_shown_on_a_terminal_only() {
    cp -r "$HUTCH_TEST_DIR/images" one && cp -r one two
    has "$(script -qec 'hutch pull oci:one:busybox' /dev/null)" fetching
    run hutch pull oci:two:busybox
    same "$status $err" "0 "
}

test_doctor_tries_a_sandbox() {
    local limits=false
    if [[ $HUTCH_TEST_TRAITS == *limits* ]]; then limits=true; fi
    same "$(hutch doctor --json | jq -r '.ok, (.checks[-5:][] | .name, .passed)' | xargs)" \
        "true sandbox true network true memory limit $limits CPU limit $limits process limit $limits"
    run hutch doctor --runtime /bin/false
    same $status 125
    has "$out" FAILED
    same "$(leftovers)" ""
}

run_tests "$@"
