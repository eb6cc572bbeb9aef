#!/usr/bin/env bash
# A volume that holds hutch's state, and named volumes.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"

on_embedded() { [ "$HUTCH_ENGINE" = embedded ]; }
only_on_embedded() { on_embedded || not_applicable "the engine's program makes the mounts"; }
not_on_embedded() { ! on_embedded || not_applicable "hutch makes the mounts itself"; }

# Makes ./home, whose state directory does not exist yet. The test's sandboxes are kept there.
use_home() {
    mkdir -p home/{project,.local/share} home/'a, "b"'
    echo mine >home/.profile
    export HUTCH_HOME=$PWD/home/.local/state/hutch
    trap destroy_all EXIT
}

# Tries to read, change and replace the state below /h, and prints whatever worked.
reach_for_state='cd /h/.local/state && { ls -A hutch; find /h -name format
    for line in "touch hutch/x" "chmod 777 hutch" "rmdir hutch" "umount hutch" "mv hutch moved" \
        "mv ../state ../moved" "mv /h/.local /h/moved"; do $line 2>/dev/null && echo "$line"; done; echo done; }'

test_writable_home_hides_the_state_also_after_a_restart() {
    use_home
    box --network none -v home:/h 2>warning
    same "$(inside "$reach_for_state")" "done"
    same "$(inside 'cat /h/.profile; echo new >/h/project/file; touch /h/a,*/. && ls /.hutch')" $'mine\nguest'
    same "$(cat home/project/file)" new
    hutch cp box:/h/.local copied >/dev/null
    same "$(ls -A copied/state/hutch)" ""
    refused "read-only" hutch cp home/.profile box:/h/.local/state/hutch/planted
    hutch stop box
    rm -rf "$HUTCH_HOME/empty"
    same "$(inside "$reach_for_state")" "done"
    if on_embedded; then
        inside 'cd /h; echo new >top; ln top .local/share/link; mkdir .local/state/other'
        same "$(cat warning home/.local/share/link)" new
    else
        has "$(cat warning)" "its top level and '.local' are read-only"
        has "$(hutch instructions box)" "/h itself is read-only"
        has "$(inside 'touch /h/top 2>&1; :')" Read-only
        hutch stop box
        mv home/project home/renamed
        refused "home/project' is mounted by itself" inside true
    fi
}

test_read_only_home_hides_the_state_in_an_entry_of_mounts_too() {
    use_home
    ln -s home link
    run hutch run --image "$busybox" --network none --mount "type=bind,source=$PWD/link,target=/h,readonly" \
        -v home/project:/h/project -- "touch /h/project/made; touch /h/a,*/x 2>/dev/null && echo writable; $reach_for_state"
    same "$status $out $err" "0 done "
    test -e home/project/made
}

test_what_would_uncover_the_state_is_refused() {
    use_home
    local start=(hutch start --image "$busybox" --network none)
    refused "lies in hutch's own state" "${start[@]}" -v "$HUTCH_HOME:/h:ro"
    refused "lies in hutch's own state" "${start[@]}" --mount "type=bind,source=$HUTCH_HOME/locks,target=/h"
    refused "such as /proc" "${start[@]}" -v /:/h:ro
    refused "SYS_ADMIN" "${start[@]}" -v home:/h:ro --cap-add sys_admin
    refused "SYS_ADMIN" "${start[@]}" -v home:/h:ro --cap-add DAC_READ_SEARCH
    refused "would lie in it" "${start[@]}" -v home:/h --tmpfs /h/.local/state/hutch/x
    refused "\`volumes\`" "${start[@]}" --mount type=bind,source=home,target=/h
    refused "mounts" "${start[@]}" --mount "type=bind,Source=$PWD/home,target=/h,consistency=cached"
    same "$(hutch list -q)" ""
}

test_link_on_the_way_to_the_state_must_not_be_writable() {
    mkdir home elsewhere
    ln -s ../elsewhere home/.local
    ln -s home/.local indirect
    local run=(hutch run --image "$busybox" --network none)
    refused "passes '$PWD/home/.local'" env HUTCH_HOME= XDG_STATE_HOME="$PWD/home/.local/state" "${run[@]}" -v home:/h -- true
    HUTCH_HOME=indirect/state/hutch refused "set HUTCH_HOME to the real path '$PWD/elsewhere/state/hutch'" "${run[@]}" -v home:/h -- true
    HUTCH_HOME=indirect/state/hutch "${run[@]}" -v home:/h:ro -- true
}

test_volume_below_the_top_needs_a_way_that_commands_cannot_change() {
    not_on_embedded
    use_home
    local run=(hutch run --image "$busybox" --network none -v home:/home/me:ro)
    refused '`--tmpfs /home`' "${run[@]}" -- true
    refused "leading the mount '/srv/project' astray" "${run[@]}" --tmpfs /home -v home/project:/srv/project -- true
    refused "only one volume" "${run[@]}" --tmpfs /home -v home/.local:/local -- true
    same "$("${run[@]}" --tmpfs /home -- 'cd /home/me; cat .profile; ls -A .local/state/hutch')" mine
}

test_engines_storage_and_other_file_systems_in_the_home() {
    not_on_embedded
    use_home
    mkdir -p home/data/docker
    local run=(env XDG_DATA_HOME="$PWD/home/data" hutch run --image "$busybox" --network none -v home:/h)
    refused "through the engine's own storage" "${run[@]}" -v home/data:/data -- true
    same "$("${run[@]}" -- 'cut -d" " -f2 /proc/mounts | grep -xE "/h/(data|project)"' 2>/dev/null)" /h/project
    refused "another file system" unshare --mount sh -ec 'mount -t tmpfs local home/.local; exec "$@"' sh "${run[@]}" -- true
}

test_restart_under_another_state_in_the_volume_is_refused() {
    not_on_embedded
    mkdir home
    box --network none -v home:/h
    hutch stop box
    HUTCH_HOME=$PWD/home/state refused "was not created to hide that" inside true
}

test_nested_and_deep_volumes_each_hide_the_state() {
    only_on_embedded
    use_home
    box --network none -v home:/h:ro -v home/.local:/deep/local
    same "$(inside 'find /h /deep -name format; ls /deep/local; mv /deep/local/state /deep/local/moved 2>/dev/null || echo kept')" $'share\nstate\nkept'
    refused "a review volume cannot hold" hutch start --image "$busybox" --review home:/h
}

# in_program VOLUMES LINE: runs the line in the sandbox "box" as a program would, whose options are
# JSON, and prints all that `hutch serve` says.
in_program() {
    mkfifo requests
    hutch serve <requests >answers 2>&1 &
    {
        jq -cn --arg image "$busybox" --argjson volumes "$1" \
            '{jsonrpc: "2.0", id: 1, method: "sandbox.new", params: {config: {id: "box", network: "none", $image, $volumes}}}'
        eventually grep '"id":1' answers
        jq -cn --arg command "$2" '{jsonrpc: "2.0", id: 2, method: "sandbox.exec", params: {sandbox: 1, $command}}'
    } >requests
    wait $!
    rm requests
    cat answers
    rm answers
}

test_bare_name_in_a_programs_options_is_a_named_volume() {
    not_on_embedded
    mkdir cache
    has "$(in_program '{"cache": "/data"}' 'echo kept >/data/file')" "write './cache'"
    same "$(ls -A cache)" ""
    hutch stop box
    same "$(inside cat /data/file)" kept
    has "$(hutch instructions box)" "/data is the named volume cache"
    hutch destroy box
    rmdir cache
    refused "--mount type=volume,source=cache,target=/data" box -v cache:/data
    lacks "$(in_program '{"cache": "/data:ro"}' true)" "./cache"
    same "$(inside 'cat /data/file; touch /data/x 2>&1 | grep -c Read-only')" $'kept\n1'
}

test_named_volume_is_refused_where_there_are_none() {
    only_on_embedded
    mkdir cache
    has "$(in_program '{"cache": "/data"}' 'touch /data/file')" "'cache' is a named volume, and this engine has none; for a host directory write './cache'"
    same "$(ls -A cache)" ""
}

run_tests "$@"
