#!/usr/bin/env bash
# hutch reset, with what belongs to a sandbox besides its files: volumes, reviews and its lifetime.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/reviews.sh
. "$(dirname "$0")/../../support/reviews.sh"
# shellcheck source=tests/support/world.sh
. "$(dirname "$0")/../../support/world.sh"

status_of() { hutch info --json "$1" | jq -r .status; }
steps() { hutch history --json box | jq '.steps | length'; }

test_reset_restores_the_image_and_keeps_options_and_volumes() {
    needs checkpoints
    mkdir shared
    box --network none -v shared:/shared --env KEPT=value
    inside 'echo own | tee /own /shared/file >file; rm /bin/wc'
    hutch spawn box -- sleep 600 >/dev/null
    same "$(hutch reset box 2>&1)$(status_of box)" stopped
    same "$(inside 'ls -A; test ! -e /own; wc -l </shared/file; echo "$KEPT"' | xargs)" "1 value"
    same "$(hutch ps --json box | jq length)" 0
    refused "there is no sandbox" hutch reset missing
}

test_a_secret_and_the_allowed_hosts_work_as_before() {
    [ "$HUTCH_ENGINE" = embedded ] || not_applicable "only this engine's suite has a network of its own"
    make_api_world
    box --image host --secret KEY@api.test --allow-host api.test
    local placeholder
    placeholder=$(inside 'touch /own; echo $KEY')
    hutch reset box
    eventually has_no_gateway
    same "$(inside 'test ! -e /own && echo $KEY')" "$placeholder"
    same "$(inside 'curl -sS -H "Authorization: Bearer $KEY" https://api.test/page')" page
    run inside curl -fsS https://other.test/page
    has "$(cat "$(hutch info --json box | jq -r .egressLog)")" "refused other.test"
}

test_a_refused_reset_kills_nothing_and_changes_nothing() {
    needs checkpoints
    make_project
    review
    inside 'echo own | tee /own >made'
    hutch spawn box -- sleep 600 >/dev/null
    refused "unapplied changes, which \`hutch diff\` shows; apply or discard them, or reset it with --force" hutch reset box
    # Without its project, the copy could not be made again.
    mv "$project" away
    refused "$project" hutch reset --force box
    mv away "$project"
    same "$(hutch ps --json box | jq '.[0].running') $(inside cat /own) $(changes)" "true own added made"

    hutch stop box
    refused "unapplied changes" hutch reset box
    same "$(inside cat /own) $(changes)" "own added made"
}

test_a_missing_volume_is_refused_before_any_process_is_killed() {
    needs checkpoints
    mkdir shared
    box --network none -v shared:/shared
    mv shared away
    refused "move it back" hutch reset box
    same "$(status_of box)" running
}

test_only_a_forced_reset_deletes_the_old_copy_to_make_room() {
    needs checkpoints
    make_project
    review
    inside 'echo own >/own'
    reset_on_full_disk() {
        strace -qq -o /dev/null -P "$HUTCH_HOME/reviews/$HUTCH_ENGINE/.drafts/box/$key" \
            -e trace=mkdir -e inject=mkdir:error=ENOSPC:when=1 hutch reset "$@" box
    }
    local key
    key=$(printf /workspace | sha256sum | head -c 16)
    refused "only --force deletes the old copy" reset_on_full_disk
    same "$(inside cat /own)" own
    reset_on_full_disk --force
    same "$(inside 'test ! -e /own; ls' | xargs)" "a src"
}

test_review_volumes_are_copied_anew_without_their_history() {
    needs checkpoints
    make_project
    echo '*.log' >"$project/.gitignore"
    review
    inside 'echo own >made; echo own >own.log'
    apply box 2>/dev/null
    echo host >"$project/src/b"
    hutch reset box
    same "$(steps) $(changes)" "0 "
    same "$(inside 'ls; cat src/b; rm a' | xargs)" "a made src host"
    hutch reset --force box
    same "$(steps) $(changes) $(inside ls | xargs)" "0  a made src"
}

test_a_user_other_than_root_can_work_after_a_reset() {
    needs checkpoints
    needs many-users
    [ "$HUTCH_ENGINE" != apple ] || not_applicable "the double's mounts have owners, and a Mac's have none"
    make_project
    review --user 1234:1235
    inside 'umask 077; mkdir own; echo own >own/file'
    hutch reset --force box
    inside 'echo again >>src/b; mkdir own'
    same "$(changes)" "added own, modified src/b"
}

test_a_command_that_a_reset_kills_adds_no_step_to_the_new_history() {
    needs checkpoints
    make_project
    review
    inside 'echo own >made; sleep 600' 2>killed.err &
    eventually inside test -e made
    hutch reset --force box
    wait $! && fail "the command has survived"
    same "$(steps) $(changes) $(status_of box)" "0  stopped"
}

test_an_ephemeral_sandbox_stays_with_its_owner_and_goes_with_it() {
    needs checkpoints
    mkfifo requests
    hutch serve <requests >answers &
    local server=$! requests
    exec {requests}>requests
    call() {
        jq -cn --argjson id "$1" --arg method "$2" --argjson params "$3" '{jsonrpc: "2.0", $id, $method, $params}' >&"$requests"
        eventually grep -q "\"id\":$1[,}]" answers
        jq -c "select(.id == $1) | .result // error" answers
    }
    local sandbox
    sandbox=$(call 1 sandbox.new "{\"ephemeral\": true, \"config\": {\"id\": \"box\", \"image\": \"$busybox\", \"network\": \"none\"}}" | jq .sandbox)
    call 2 sandbox.exec "{\"sandbox\": $sandbox, \"command\": \"touch /own\"}" >/dev/null
    hutch reset box
    hutch prune >/dev/null
    same "$(call 3 sandbox.exec "{\"sandbox\": $sandbox, \"command\": \"test -e /own\"}" | jq .exitCode)" 1
    kill -KILL $server
    wait $server 2>/dev/null || true
    hutch prune >/dev/null
    same "$(hutch list --json | jq length)" 0
}

test_a_reset_mends_a_sandbox_whose_copy_of_the_project_has_gone() {
    needs checkpoints
    make_project
    review
    hutch stop box
    rm -r "$HUTCH_HOME/reviews/$HUTCH_ENGINE/box"
    hutch reset box
    same "$(changes)$(inside ls | xargs)" "a src"
}

# Each reset is killed a little later than the one before, until one gets to its end.
kill_resets() {
    local check=$1 delay_ms=1
    shift
    until timeout --foreground -s KILL "$((delay_ms / 1000)).$(printf %03d $((delay_ms % 1000)))" hutch reset "$@" box 2>/dev/null; do
        (($? == 137)) || break
        "$check"
        delay_ms=$((delay_ms * 2 + 1))
    done
}

has_its_changes() { same "$(changes) $(inside cat /own)" "added made own"; }

is_mended() {
    hutch reset --force box
    same "$(inside 'ls; test ! -e /own; echo own | tee /own >made' | xargs)" "a src"
}

test_a_killed_reset_is_mended_by_another_and_loses_no_changes() {
    needs checkpoints
    make_project
    review
    inside 'echo own | tee /own >made'
    kill_resets has_its_changes
    has_its_changes
    kill_resets is_mended --force
    same "$(inside 'ls; test ! -e /own' | xargs)" "a src"
}

run_tests "$@"
