#!/usr/bin/env bash
# Checkpoints and resets on Apple, Docker and Podman, where a snapshot is one of the engine's images
# and a reset replaces the container.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"
# shellcheck source=tests/support/shapes.sh
. "$(dirname "$0")/../../support/shapes.sh"

on_apple() { [ "$HUTCH_ENGINE" = apple ]; }
containers() { "$HUTCH_TEST_RIG" names | sort | xargs; }
snapshots() {
    if on_apple; then $cli image list --quiet; else $cli images --format '{{.Repository}}:{{.Tag}}'; fi |
        or_none grep '^hutch.invalid/'
}
snapshot_count() { snapshots | wc -l; }
# This counts the images without a name too.
image_count() { if on_apple; then $cli image list --quiet; else $cli images --all --quiet; fi | wc -l; }
layer_count() { $cli image inspect "$1" | jq '.[0] | .RootFS.Layers // .variants[0].config.rootfs.diff_ids | length'; }
labels_of() { $cli inspect "$1" | jq -S '.[0] | .Config.Labels // .configuration.labels'; }
files_left() { find "$HUTCH_HOME/$HUTCH_ENGINE"/{drafts,resets} -mindepth 1 2>/dev/null || true; }

remove_checkpoints() { hutch checkpoints --json | jq -r '.[].name' | xargs -r -n 1 hutch checkpoints rm; }
# Suites can share a state directory, so each test removes its checkpoints.
save() {
    trap remove_checkpoints EXIT
    hutch checkpoint "$@" >/dev/null
}

# Prints the files that hold the text, among those in which the engine keeps its images and its containers.
engine_files_with() {
    local data
    case $HUTCH_ENGINE in
    apple) data=apple/content ;;
    docker) data=docker/data ;;
    podman) data=podman/storage ;;
    esac
    [ -d "$HUTCH_TEST_DIR/$data" ] || fail "the engine's data is not in $data"
    # The databases of containers keep the bytes of deleted ones in their free pages, whether or not they were saved.
    or_none grep -rlF -D skip --exclude=bolt_state.db --exclude=db.sql --exclude=meta.db "$1" "$HUTCH_TEST_DIR/$data" "$HUTCH_HOME"
}

# intercept SCRIPT: makes `intercepted COMMAND...` run that script before each call of the engine's program. In the
# script, $program is the real one, and $count is the number of the call.
intercept() {
    mkdir -p tools
    : >calls
    cat >"tools/$cli" <<END
#!/bin/sh
program='$(command -v "$cli")'
echo "\$*" >>'$PWD/calls'
count=\$(wc -l <'$PWD/calls')
$1
exec "\$program" "\$@"
END
    chmod +x "tools/$cli"
}
intercepted() { PATH=$PWD/tools:$PATH "$@"; }

test_forks_are_created_side_by_side_and_keep_their_snapshot() {
    box
    inside 'echo saved >file'
    save box saved
    intercept "case \$1 in run | create) touch '$PWD/held'; until [ -e '$PWD/gate' ]; do sleep 0.05; done ;; esac"
    intercepted hutch start --id slow --from saved >/dev/null &
    local slow=$!
    trap 'touch gate; remove_checkpoints' EXIT
    eventually test -e held
    same "$(hutch run --from saved -- cat file)" saved
    hutch checkpoints rm saved &
    # The removal gets time to delete the snapshot, which it must not do yet.
    sleep 2
    same "$(snapshot_count)" 1
    touch gate
    wait "$slow"
    wait $!
    same "$(hutch exec slow -- cat file)" saved
}

# ---- What a snapshot holds ----

test_no_variable_is_stored_and_a_fork_has_only_the_images() {
    local planted=planted-$RANDOM-$RANDOM view='env | grep -v "^HOSTNAME=" | sort' archive=$PWD/saved.tar
    KEY=real box -e "TOKEN=$planted" -e "LAYER=$planted" -e "LINES=$planted"$'\nmore' -e EMPTY= -l "team=$planted" \
        --allow-host a.example --secret KEY@a.example
    inside 'echo kept >file'
    [ -n "$(engine_files_with "$planted")" ] || on_apple || fail "the search does not find the container's own value"
    local placeholder
    placeholder=$(inside 'echo $KEY')
    save box saved
    hutch destroy box
    same "$(engine_files_with "$planted")$(engine_files_with "$placeholder")" ""
    $cli image save --output "$archive" "$(snapshots)" >/dev/null 2>&1
    grep -qF FROM_IMAGE=yes "$archive"
    same "$(or_none grep -acE "$planted|$placeholder|mastra.sandbox|hutch.manifest|http_proxy=" "$archive")" 0

    hutch start --id fork --from saved --network none >/dev/null
    box --network none
    same "$(hutch exec fork -- "cat file; $view")" "kept"$'\n'"$(inside "$view")"
    same "$(labels_of fork | jq -c keys)" "$(labels_of box | jq -c keys)"
}

test_a_fork_has_the_entrypoint_and_the_user_of_the_image() {
    hutch start --id box --image "${HUTCH_TEST_IMAGES}entrypoint" --entrypoint '' --user agent --network none >/dev/null
    save box saved
    hutch start --id fork --from saved --command sleep --command 601 >/dev/null
    same "$(hutch exec fork -- 'id -un; cat /tmp/entered' | xargs)" "agent sleep 601"
    hutch start --id named --image "${HUTCH_TEST_IMAGES}user" --network none >/dev/null
    save named saved
    same "$(hutch run --from saved -- 'id -un; touch own')" agent
}

test_a_fork_of_an_ephemeral_sandbox_with_mounts_is_permanent_and_has_none() {
    mkdir shared
    echo outside >shared/file
    hutch run --name brief --image "$busybox" --network none -v shared:/shared --tmpfs /scratch -- \
        'touch /scratch/lost /shared/ready; until [ -e /shared/done ]; do sleep 0.1; done' &
    eventually test -e shared/ready
    save brief saved
    touch shared/done
    wait $!
    hutch start --id fork --from saved >/dev/null
    hutch stop fork
    hutch prune >/dev/null
    same "$(hutch exec fork -- 'find /shared /scratch -type f 2>&-; grep -e /shared -e /scratch /proc/mounts; echo none')" none
}

test_files_keep_their_owners_modes_and_links() {
    local view='find /workspace /bin/wc /bin/od 2>&- | sort | xargs stat -c "%N %F %a %u:%g %h"; cat file; :'
    box --network none
    inside 'echo data >file; ln file twin; ln -s file link; mkfifo pipe; mkdir -m 1750 d; chown 1000:50 d file
        chmod 4711 file; touch "$(printf "long%0200d" 0)"; rm /bin/wc'
    save box saved
    same "$(hutch run --from saved -- "$view")" "$(inside "$view")"
}

# The writer keeps `first` at most one ahead of `second`, with many files between them.
test_a_running_sandbox_is_saved_at_one_moment_and_commands_wait() {
    box --network none
    inside 'mkdir a m z; seq 300 | (cd m; xargs touch); touch a/first z/second'
    hutch spawn box -- 'while :; do echo >>a/first; echo >>z/second; done' >/dev/null
    trap remove_checkpoints EXIT
    hutch checkpoint box moment >/dev/null &
    while kill -0 $! 2>/dev/null; do same "$(inside echo answers)" answers; done
    wait $!
    local first second
    read -r first second < <(hutch run --from moment -- 'echo $(wc -c <a/first) $(wc -c <z/second)')
    [[ $second -gt 0 && $((first - second)) == [01] ]] || fail "$first and $second"
    same "$(hutch ps --json box | jq -c 'map(.running)')" "[true]"
}

# The command's deadline passes while the guest is paused.
test_a_long_pause_is_not_taken_for_a_guest_that_hangs() {
    ! on_apple || not_applicable "its guest is not paused"
    box --network none
    hutch exec --timeout 10s box -- 'touch began; sleep 600' 2>/dev/null &
    eventually inside test -e began
    hutch spawn box -- sleep 600 >/dev/null
    intercept '[ "$1" != commit ] || { "$program" pause box; sleep 15; "$program" unpause box; }'
    intercepted save box saved
    run wait $!
    same "$status $(hutch ps --json box | jq -c 'map(.running)')" "124 [true]"
}

test_the_volume_of_an_image_is_never_left_out_silently() {
    hutch start --id box --image "$(shape volume)" --network none >/dev/null
    inside 'rm /data/first; touch /data/second'
    if on_apple; then
        save box saved
        same "$(hutch run --from saved -- ls /data)" second
    else
        refused "declares '/data' a VOLUME" hutch checkpoint box saved
        same "$(snapshots)$(files_left)" ""
    fi
    hutch reset box
    same "$(inside ls /data)" first
    hutch destroy box
    on_apple || same "$($cli volume ls --quiet)" ""
    hutch start --id box --image "$(shape volume)" --network none --tmpfs /data >/dev/null
    save box saved
}

test_a_long_chain_is_merged_into_one_layer() {
    local counts='' generation
    hutch start --id box --image "$(shape deep)" --network none -e TOKEN=planted-in-chain >/dev/null
    for generation in 1 2 3; do
        inside "touch $generation; rm /layers/1$generation"
        save box chain
        hutch destroy box
        counts+=" $(layer_count "$(snapshots)")"
        hutch start --id box --from chain -e TOKEN=planted-in-chain >/dev/null
    done
    same "$counts" "$(on_apple && echo " 1 1 1" || echo " 100 1 2")"
    same "$(inside 'echo * $(ls /layers | wc -l) $LAYER') $(containers)" "1 2 3 95 image box"
    hutch destroy box
    same "$(engine_files_with planted-in-chain)$(files_left)" ""
}

# Docker's containerd store does so.
test_an_engine_that_refuses_an_archive_without_layers_gets_a_whole_one() {
    ! on_apple || not_applicable "its archives are always whole"
    box --network none
    inside 'echo kept >file'
    intercept 'if [ "$2" = load ] && mkdir refused 2>&-; then echo "layer not found" >&2; exit 1; fi'
    intercepted save box saved
    same "$(hutch run --from saved -- 'cat file') $(layer_count "$(snapshots)")" "kept 1"
}

# ---- The life of a snapshot ----

test_a_snapshot_is_hidden_and_goes_with_its_last_fork() {
    box --network none
    local images count
    images=$(hutch images --json | jq -c 'map(.reference) | sort')
    count=$(image_count)
    inside 'echo kept >file'
    save box saved
    same "$(hutch images --json | jq -c 'map(.reference) | sort') $(image_count)" "$images $((count + 1))"
    hutch destroy box
    refused "the checkpoint 'saved'" hutch images rm "$busybox"
    hutch start --id first --from saved >/dev/null
    hutch start --id second --from saved >/dev/null
    hutch stop second
    hutch checkpoints rm saved
    hutch destroy first
    hutch prune >/dev/null
    hutch reset second
    same "$(hutch exec second -- cat file) $(snapshot_count)" "kept 1"
    hutch destroy second
    same "$(image_count)" "$count"
}

test_a_snapshot_that_was_deleted_without_hutch_is_reported_and_not_pulled() {
    box --network none
    save box lost
    $cli image rm "$(snapshots)" >/dev/null
    save box good
    same "$(hutch checkpoints --json | jq -c 'map([.name, has("error")])')" '[["lost",true],["good",false]]'
    intercept ''
    refused "deleted without hutch" intercepted hutch start --id fork --from lost
    refused "deleted without hutch" intercepted hutch start --id fork --checkpoint-name lost --from good
    same "$(or_none grep -cE '^(run|pull|image pull) ' calls)" 0
    save box good
    same "$(snapshot_count)" 1
    save box lost
    hutch run --from lost -- true
}

test_a_damaged_checkpoint_keeps_every_snapshot() {
    box --network none
    save box saved
    local file=("$HUTCH_HOME/$HUTCH_ENGINE"/checkpoints/*.json)
    cp "${file[0]}" whole
    jq --arg image "$busybox" '.snapshot = $image' whole >"${file[0]}"
    same "$(hutch checkpoints --json | jq -c 'map(has("error"))')" "[true]"
    refused "is damaged" hutch start --from saved
    hutch prune >/dev/null
    cp whole "${file[0]}"
    hutch run --from saved -- true
}

test_one_state_directory_leaves_the_snapshots_of_another_alone() {
    box --network none
    save box saved
    hutch destroy box
    mkdir -m 700 copy
    cp -a "$HUTCH_HOME"/{format,"$HUTCH_ENGINE"} copy
    local home
    for home in "$PWD/copy" "$PWD/other"; do HUTCH_HOME=$home save_and_remove; done
    same "$(snapshot_count)" 1
    hutch run --from saved -- true
}
save_and_remove() {
    box --network none
    hutch checkpoint box saved >/dev/null
    same "$(snapshot_count)" 2
    hutch destroy box
    hutch checkpoints rm saved
    hutch prune >/dev/null
}

# killed_at COUNT COMMAND...: kills hutch as it calls the engine's program for that time. The call goes on. It fails if
# the command makes fewer calls.
killed_at() {
    intercept "[ \$count != $1 ] || kill -KILL \$PPID"
    run intercepted "${@:2}" 2>/dev/null
    [ "$status" = 137 ] || [ "$status" = 0 ] || fail "got $status, '$err'"
    [ "$status" = 137 ]
}

test_a_killed_save_leaves_nothing_that_prune_cannot_remove() {
    box --network none -e TOKEN=planted-in-kill
    inside 'echo kept >file'
    save box saved
    local call=0 count
    count=$(image_count)
    while killed_at $((++call)) hutch checkpoint box saved; do
        eventually is_clean_after_prune "$count"
        same "$(inside cat file)" kept
    done
    [ $call -gt 6 ] || fail "a save made only $call calls"
    same "$(hutch run --from saved -- cat file)" kept
    hutch destroy box
    same "$(engine_files_with planted-in-kill)" ""
}
is_clean_after_prune() { hutch prune && [ "$(image_count) $(containers)$(files_left)" = "$1 box" ]; }

test_destroying_a_sandbox_deletes_the_draft_of_its_killed_save() {
    ! on_apple || not_applicable "it has no drafts with variables"
    box --network none -e TOKEN=planted-in-draft
    intercept '[ "$2" != load ] || { kill -KILL $PPID; exit 1; }'
    run intercepted hutch checkpoint box saved 2>/dev/null
    has "$(snapshots)" -draft
    hutch destroy box
    same "$(snapshots)$(engine_files_with planted-in-draft)" ""
}

test_a_failed_save_keeps_the_old_checkpoint_and_leaves_nothing() {
    box --network none
    inside 'echo old >file'
    save box saved
    inside 'echo new >file'
    intercept '[ "$2" != load ] || { echo "no space left on device" >&2; exit 1; }'
    refused "no space left on device" intercepted hutch checkpoint box saved
    same "$(snapshot_count) $(containers) $(hutch run --from saved -- cat file)$(files_left)" "1 box old"
}

test_a_sandbox_that_a_killed_commit_left_paused_runs_again() {
    [ "$HUTCH_ENGINE" = podman ] || not_applicable "only Podman's program does the pausing itself"
    box
    hutch spawn box -- sleep 600 >/dev/null
    $cli pause box >/dev/null
    same "$(inside echo runs) $(hutch ps --json box | jq -c 'map(.running)')" "runs [true]"
}

test_a_version_without_commit_is_refused_by_name() {
    on_apple || not_applicable "only Apple's program has such versions"
    "$HUTCH_TEST_RIG" switch no-commit on
    trap '"$HUTCH_TEST_RIG" switch no-commit off' EXIT
    intercept ''
    intercepted box --network none
    lacks "$(cat calls)" --version
    refused '`container` 1.3.0 has no `commit`; install 1.6.0' hutch checkpoint box saved
    hutch reset box
}

# ---- Resets ----

# Prints what the engine knows of the container, without what belongs to one container alone.
settings() {
    $cli inspect box | jq -S '.[0] | (.configuration // {Config, HostConfig, Mounts})
        | del(.creationDate, .Config.Hostname, .Config.Image, .Config.CreateCommand, .Config.Annotations)
        | del(.Config.Passwd, .Config.AttachStdout, .Config.AttachStderr, .HostConfig.LogConfig.Path)
        | walk(if type == "object" then del(."hutch.attempt")
            | if has("hutch.manifest") then ."hutch.manifest" |= (fromjson | del(.wasReset)) else . end
            elif type == "array" then map(select(tostring | startswith("HOSTNAME=") | not)) | sort else . end)'
}

test_a_reset_keeps_every_setting_and_no_value_is_in_a_command_line() {
    mkdir shared
    local view='env | grep -v "^HOSTNAME=" | sort; id; ls -ldn .; ls /shared /named; grep CapBnd /proc/self/status'
    KEY=real box -e TOKEN=planted -e LAYER=planted -e $'LINES=planted\nmore' -e EMPTY= -e HOME=/tmp -l 'team=a, b' \
        --secret KEY@a.example --user agent --workdir /app --memory 256M --cap-drop KILL -p 18080:80 \
        -v ./shared:/shared --mount type=volume,source=kept,target=/named --entrypoint env
    touch shared/file
    hutch exec --user agent box -- touch own
    local before inside_before created
    before=$(settings)
    inside_before=$(inside "$view" | sed '/^drwx/s/ [0-9]* [A-Z].*//')
    created=$(hutch info --json box | jq .createdAt)
    intercept ''
    intercepted hutch reset box
    lacks "$(cat calls)" planted
    same "$(hutch list --json | jq -c 'map([.id, .status, .createdAt])') $(containers)" "[[\"box\",\"stopped\",$created]] box"
    same "$(KEY=real inside "ls; $view" 2>/dev/null | sed '/^drwx/s/ [0-9]* [A-Z].*//')" "$inside_before"
    diff <(echo "$before") <(settings)
    hutch destroy box
    $cli volume rm kept >/dev/null
}

test_a_user_whom_the_image_lacks_is_the_same_after_a_reset() {
    local view='echo $USER $HOME $(id -un) $(stat -c %u ~ .)'
    box --network none --user 1234
    same "$(inside "$view")" "user1234 /home/user1234 user1234 1234 1234"
    hutch reset box
    same "$(inside "$view")" "user1234 /home/user1234 user1234 1234 1234"
}

test_a_reset_keeps_the_main_process_of_the_exec_transport() {
    box --network none --transport exec --user agent
    inside touch file
    local before
    before=$(settings)
    hutch reset box
    same "$(inside 'ls; touch new; echo $PWD')" /workspace
    diff <(echo "$before") <(settings)
}

test_a_reset_and_a_save_go_by_the_images_digest() {
    local moving=localhost/moving:latest
    hutch pull "$busybox" >/dev/null
    hutch pull "$(shape volume)" >/dev/null
    $cli image tag "$busybox" $moving >/dev/null
    hutch start --id box --image $moving --network none >/dev/null
    $cli image tag "$(shape volume)" $moving >/dev/null
    hutch reset box
    save box saved
    same "$(inside 'test -e /data || echo old') $(hutch run --from saved -- 'test -e /data || echo old')" "old old"
    $cli image rm $moving >/dev/null
}

test_a_reset_without_its_image_is_refused_and_changes_nothing() {
    on_apple || not_applicable "the others keep the image of a container"
    box --network none
    inside touch file
    hutch images rm "$busybox"
    refused "no longer has the image" hutch reset box
    refused "no longer has the image" hutch checkpoint box saved
    same "$(inside ls)" file
    hutch pull "$busybox" >/dev/null
    hutch reset box
}

test_a_killed_reset_loses_neither_the_sandbox_nor_its_variables() {
    box --network none -e TOKEN=kept
    local call=0 outcomes=''
    inside touch file
    while killed_at $((++call)) hutch reset box; do
        same "$(hutch list --json | jq -c 'map(.id)') $(inside 'echo $TOKEN')" '["box"] kept'
        outcomes+=" $(inside 'ls | grep . || echo empty; touch file')"
        same "$(containers)$(files_left)" box
    done
    has "$outcomes" "file empty"
}

kill_reset_after_its_create() {
    intercept '[ "$1" != create ] || { "$program" "$@"; kill -KILL $PPID; exit; }'
    run intercepted hutch reset box 2>/dev/null
    same "$status" 137
}

test_work_that_follows_a_killed_reset_is_kept() {
    box --network none
    kill_reset_after_its_create
    HUTCH_HOME=$PWD/other inside 'echo later >file'
    HUTCH_HOME=$PWD/other hutch stop box
    hutch list >/dev/null
    same "$(inside cat file) $(containers)$(files_left)" "later box"
}

test_a_killed_reset_is_finished_if_the_engine_is_deleting_the_old_container() {
    ! on_apple || not_applicable "its containers have no such state"
    box --network none
    inside touch file
    kill_reset_after_its_create
    intercept 'case "$*" in *inspect*" box") "$program" "$@" | jq ".[0].State.Status = \"removing\""; exit ;; esac'
    intercepted hutch list >/dev/null
    same "$(inside ls) $(containers)$(files_left)" " box"
}

test_a_second_reset_finishes_the_review_volumes_of_a_killed_one() {
    mkdir project
    box --network none --review project:/workspace
    inside 'touch change /own'
    intercept 'case "$*" in *hutch-reset-*) ;; rm* | delete*) kill -KILL $PPID ;; esac'
    run intercepted hutch reset --force box 2>/dev/null
    same "$status $(inside 'ls; ls /own 2>&-; :')" "137 change"
    hutch reset --force box
    same "$(inside ls)" ""
}

test_a_reset_from_another_state_directory_is_refused() {
    box --network none
    inside touch file
    refused "set HUTCH_HOME to '$HUTCH_HOME'" env HUTCH_HOME="$PWD/other" hutch reset box
    same "$(hutch list --json | jq -r '.[].status') $(inside ls)" "running file"
    ln -s "$HUTCH_HOME" link
    HUTCH_HOME=$PWD/link hutch reset box
}

test_a_failed_reset_leaves_the_sandbox_as_it_was() {
    box --network none
    inside touch file
    intercept '[ "$1" != create ] || { echo "no space left on device" >&2; exit 1; }'
    refused "no space left on device" intercepted hutch reset box
    intercept 'case "$*" in *hutch-reset-*) ;; rm* | delete*) echo "device is busy" >&2; exit 1 ;; esac'
    refused "device is busy" intercepted hutch reset box
    same "$(inside ls) $(containers)$(files_left)" "file box"
}

test_prune_deletes_a_spare_whose_reset_was_given_up() {
    box --network none
    kill_reset_after_its_create
    rm "$HUTCH_HOME/$HUTCH_ENGINE/resets/box"
    same "$(hutch list --json | jq -c 'map(.id)')" '["box"]'
    HUTCH_HOME=$PWD/other hutch prune >/dev/null
    has "$(containers)" hutch-reset-
    hutch prune >/dev/null
    same "$(containers)" box
}

test_a_reset_that_would_lose_a_volume_is_refused() {
    local target
    box --network none --mount type=volume,target=/data/
    refused "has no name" hutch reset box
    hutch destroy box
    # The image has a VOLUME at /data.
    for target in /other//x //data/./; do
        hutch start --id box --image "$(shape volume)" --network none --mount type=volume,target=$target >/dev/null
        refused "has no name" hutch reset box
        [ $target = /other//x ] || save box saved
        hutch destroy box
    done
    ! on_apple || $cli volume rm --all >/dev/null
}

test_the_container_of_another_program_is_neither_reset_nor_saved() {
    "$HUTCH_TEST_RIG" plant box '{"mastra.sandbox": "true", "mastra.sandbox.id": "box"}'
    refused "another program" hutch reset box
    refused "another program" hutch checkpoint box saved
}

test_a_manifest_that_came_with_the_image_is_not_used_for_a_reset() {
    ! on_apple || not_applicable "its containers do not get the image's labels"
    box --network none --cap-add SYS_PTRACE
    $cli commit box localhost/labelled >/dev/null 2>&1
    hutch destroy box
    $cli create --name box localhost/labelled >/dev/null
    refused "another program" hutch reset box
    hutch destroy box
    $cli image rm localhost/labelled >/dev/null
}

run_tests "$@"
