#!/usr/bin/env bash
# The state directory: its locks and records, and what happens when it is full or deleted.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

host=(--image host --network none)
listed() { hutch list --json | jq -e ".[] | select(.id == \"box\") | $1" >/dev/null; }

pruned_sandboxes() {
    local answer
    answer=$(hutch prune --json) || return
    pruned=$(jq -c '[.removed[] | select(.kind == "sandbox").name]' <<<"$answer")
}

# abandon ID: leaves behind the stopped sandbox of a `hutch run` that was killed.
abandon() {
    hutch run --id "$1" "${host[@]}" -- 'echo up; sleep 600' >"$1.out" &
    eventually grep up "$1.out"
    kill -KILL $!
    wait $! 2>/dev/null || true
    eventually sh -c 'hutch info --json "$1" | jq -e ".status == \"stopped\""' sh "$1"
}

test_prune_spares_what_someone_else_restarted_while_the_owner_lived() {
    hutch run --id box "${host[@]}" -- 'echo up; sleep 600' >out 2>&1 &
    local owner=$!
    eventually grep up out
    kill -STOP $owner
    hutch stop box
    hutch exec box -- 'echo work >file'
    kill -KILL $owner
    wait $owner 2>/dev/null || true
    pruned_sandboxes
    same "$pruned $(hutch exec box -- cat file)" "[] work"
}

# Puts HUTCH_HOME on a small file system, until the test ends.
use_small_home() {
    [ "$(id -u)" = 0 ] || not_applicable "only root can mount a small disk"
    mkdir disk
    mount -t tmpfs -o size=16m,nr_inodes=2000 small disk
    export HUTCH_HOME=$PWD/disk/home
    trap 'rm -f disk/filler*; destroy_all; umount -l disk' EXIT
}

fill_disk() {
    cat /dev/zero >disk/filler 2>/dev/null || true
    touch disk/filler{1..2000} 2>/dev/null || true
    same "$(stat -f -c '%a %d' disk)" "0 0"
}

test_wait_for_a_lock_names_its_holder_even_on_a_full_disk() {
    local holder waiter
    use_small_home
    cat >runtime <<END
#!/bin/sh
if [ -e '$PWD/hold' ]; then touch '$PWD/held'; fi
while [ -e '$PWD/hold' ]; do sleep 0.02; done
exec runc "\$@"
END
    chmod +x runtime
    hutch start --id box "${host[@]}" --runtime ./runtime >/dev/null
    fill_disk

    touch hold
    hutch stop box &
    holder=$!
    (eventually test -e held) || { rm hold && fail "the first stop did not reach the runtime"; }
    kill -STOP "$holder"
    timeout 20 hutch stop box 2>waiting &
    waiter=$!
    (eventually grep -F "waiting for process $holder (hutch stop, suspended)" waiting) || touch silent
    rm hold
    kill -CONT "$holder"
    wait "$holder"
    wait "$waiter"
    test ! -e silent
    listed '.status == "stopped"'
}

test_prune_does_not_wait_for_a_sandbox_that_is_being_changed() {
    hutch start --id box "${host[@]}" >/dev/null
    abandon left
    run flock "$HUTCH_HOME/locks/box" timeout 10 hutch prune --json
    same "$status $(jq -c '[.removed[] | select(.kind == "sandbox").name]' <<<"$out")" '0 ["left"]'
}

test_restart_leaves_an_unchanged_record_alone() {
    local before
    hutch start --id box "${host[@]}" --idle-timeout 1h >/dev/null
    before=$(stat -c '%i %y' "$HUTCH_HOME"/records/*)
    hutch stop box
    hutch start --id box "${host[@]}" --idle-timeout 1h >/dev/null
    hutch stop box
    hutch start box >/dev/null
    same "$(stat -c '%i %y' "$HUTCH_HOME"/records/*)" "$before"
}

# A link that leads to itself makes a read fail even for root, as a lack of descriptors would.
make_unreadable() {
    mv "$1" intact
    ln -s "$1" "$1"
}

test_record_that_cannot_be_read_is_not_taken_for_a_missing_one() {
    local record
    hutch start --id box "${host[@]}" --idle-timeout 1h >/dev/null
    hutch stop box
    record=$(echo "$HUTCH_HOME"/records/*)
    make_unreadable "$record"
    refused "$record" hutch start box
    same "$(readlink "$record")" "$record"
    mv -T intact "$record"
    hutch start box >/dev/null
    same "$(hutch info --json box | jq .config.idleTimeout)" 3600000
}

test_record_that_cannot_be_read_is_listed_and_can_be_deleted() {
    local record
    hutch start --id box "${host[@]}" >/dev/null
    record=$(echo "$HUTCH_HOME"/records/*)
    hutch start --id other "${host[@]}" >/dev/null
    make_unreadable "$record"
    listed '.status == "error"'
    hutch list 2>warnings >/dev/null
    grep -q "record of sandbox 'box'" warnings
    same "$(hutch list --json | jq -c '[.[] | select(.error | not).id]')" '["other"]'
    refused "delete the file" hutch stop box
    rm "$record"
    hutch stop box
    listed '.status == "stopped"'
}

# The name may be that of a built image, which could not be pulled again.
test_prune_keeps_an_image_until_its_unreadable_name_is_deleted() {
    local name
    export HUTCH_HOME=$PWD/home
    hutch pull "oci:$HUTCH_TEST_DIR/images:busybox" >/dev/null
    name=$(echo "$HUTCH_HOME"/embedded/names/*)
    make_unreadable "$name"
    run hutch prune
    same "$status" 125
    has "$err" "$name"
    rm "$name"
    same "$(hutch prune --json | jq -r '.removed[] | select(.kind == "image").name[:7]')" sha256:
}

test_image_stays_when_its_other_name_cannot_be_read() {
    local other
    export HUTCH_HOME=$PWD/home
    cp -r "$HUTCH_TEST_DIR/images" first
    cp -r first second
    hutch pull oci:first:busybox >/dev/null
    other=$(echo "$HUTCH_HOME"/embedded/names/*)
    hutch pull oci:second:busybox >/dev/null
    make_unreadable "$other"
    refused "$other" hutch images rm oci:second:busybox
    mv -T intact "$other"
    same "$(hutch images --json | jq length)" 2
    hutch images rm oci:first:busybox
    hutch images rm oci:second:busybox
}

test_owner_keeps_its_sandbox_from_prune_when_the_record_is_replaced() {
    coproc hutch serve
    local server=$! input=${COPROC[1]} output=${COPROC[0]} answer record
    echo '{"jsonrpc": "2.0", "id": 1, "method": "sandbox.new", "params": {"ephemeral": true, "config": {"id": "box", "image": "host", "network": "none"}}}' >&"$input"
    read -r -u "$output" answer
    echo '{"jsonrpc": "2.0", "id": 2, "method": "sandbox.start", "params": {"sandbox": 1}}' >&"$input"
    read -r -u "$output" answer
    has "$answer" created
    hutch run --id box "${host[@]}" --idle-timeout 1h -- true
    for record in "$HUTCH_HOME"/records/*; do
        cp "$record" copy
        mv copy "$record"
    done
    hutch stop box
    pruned_sandboxes
    same "$pruned" '[]'

    exec {input}>&-
    wait "$server"
    pruned_sandboxes
    same "$pruned" '["box"]'
}

test_prune_spares_an_ephemeral_sandbox_while_someone_else_has_it_running() {
    abandon box
    hutch exec box -- true
    pruned_sandboxes
    same "$pruned" '[]'
    hutch stop box
    pruned_sandboxes
    same "$pruned" '["box"]'
}

test_label_decides_what_is_ephemeral_when_the_record_does_not_say() {
    local record
    abandon left
    abandon box
    for record in "$HUTCH_HOME"/records/*; do
        jq -c 'del(.ephemeral)' "$record" >copy
        mv copy "$record"
    done
    hutch start --id box "${host[@]}" >/dev/null
    hutch stop box
    pruned_sandboxes
    same "$pruned" '["left"]'
}

test_sandbox_that_became_permanent_boots_with_an_overlay_that_syncs() {
    local options='grep " / / .* overlay " /proc/self/mountinfo' mount
    has "$(hutch run "${host[@]}" -- "$options")" volatile
    abandon box
    hutch start --id box "${host[@]}" >/dev/null
    mount=$(hutch exec box -- "$options")
    lacks "$mount" volatile
}

# edit_container FILTER: changes the container.json of "box" with jq.
edit_container() {
    local file=$HUTCH_HOME/embedded/containers/box/container.json
    jq -c "$1" "$file" >edited.json
    mv edited.json "$file"
}

test_container_stores_its_identity_and_starts_without_one_too() {
    local expected
    expected="true user $(id -u)"
    [ "$(id -u)" != 0 ] || expected="false trusted 0"
    hutch start --id box "${host[@]}" >/dev/null
    same "$(jq -r '.identity | "\(.userNamespace) \(.xattrPrefix) \(.rootUid)"' \
        "$HUTCH_HOME/embedded/containers/box/container.json")" "$expected"

    # The new /var hides the base layer's /var/tmp only if its attribute is read with the right prefix.
    hutch exec box -- 'rm -r /var; mkdir /var; touch /var/new'
    hutch stop box
    edit_container 'del(.identity)'
    same "$(hutch exec box -- ls /var)" new
}

test_container_with_a_damaged_identity_can_be_stopped_and_destroyed() {
    hutch start --id box "${host[@]}" >/dev/null
    edit_container '.identity.xattrPrefix = "unknown"'
    hutch stop box
    refused "stored identity is damaged" hutch exec box -- true
    hutch destroy box
    test ! -e "$HUTCH_HOME/embedded/containers/box"
}

# The kernel hides root's overlay attributes from a normal user, so deleted files would come back.
test_normal_user_is_refused_the_files_of_roots_container() {
    [ "$(id -u)" != 0 ] || not_applicable "root can read the files of any container"
    hutch start --id box "${host[@]}" >/dev/null
    hutch stop box
    edit_container '.identity.userNamespace = false | .identity.xattrPrefix = "trusted"'
    refused "root created the sandbox" hutch checkpoint box saved
    refused "root created the sandbox" hutch exec box -- true
    hutch destroy --force box
}

has_ended() { ! grep -qs '^State:.[^Z]' "/proc/$1/status"; }

test_sandboxes_end_when_the_state_directory_is_deleted() {
    export HUTCH_HOME=$PWD/home
    hutch start --id box "${host[@]}" >/dev/null
    hutch spawn box -- sleep 600 >/dev/null
    cp "$HUTCH_HOME"/embedded/containers/box/{pid,launch.json} .
    trap 'has_ended "$(cat pid)" || kill -KILL "$(cat pid)"; jq -r ".cgroups[]" launch.json | xargs -r rmdir 2>/dev/null || true' EXIT

    # The programs alone can go, since the next start writes them again.
    rm -r "$HUTCH_HOME/programs"
    same "$(hutch ps --json box | jq '.[0].running')" true
    rm -r "$HUTCH_HOME"
    eventually has_ended "$(cat pid)"
}

run_tests "$@"
