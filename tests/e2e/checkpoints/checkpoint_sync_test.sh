#!/usr/bin/env bash
# The order of a save's system calls decides what a power cut can cost.
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"

test_a_save_reaches_the_disk_before_the_old_layer_goes() {
    box --network none
    hutch checkpoint box saved
    strace -qq -y -s 4096 -z -e trace=syncfs,fsync,rename,renameat,renameat2 -o trace hutch checkpoint box saved
    local steps
    steps=$(sed -nE 's|^syncfs.*|sync-files|p
        s|^rename.*"tree", .*/layers/.*|place-layer|p
        s|^fsync.*/layers>.*|sync-layers|p
        s|^fsync.*/checkpoints/.*|sync-name|p
        s|^rename.*/checkpoints/.*|place-name|p
        s|^fsync.*/checkpoints>.*|sync-names|p
        s|^rename.*/layers/.*/discarded.*|remove-old|p' trace | uniq | xargs)
    same "$steps" "sync-files place-layer sync-name sync-layers place-name sync-names remove-old"
    hutch checkpoints rm saved
}

test_a_sandbox_lists_a_new_layer_on_the_disk_before_its_files_move_there() {
    box --network none
    hutch stop box
    strace -f -qq -y -s 4096 -z -e trace=syncfs,fsync,rename,renameat,renameat2 -o trace hutch checkpoint box saved
    local steps
    steps=$(sed -nE 's|^[0-9]+ +||
        s|^syncfs.*|sync-files|p
        s|^fsync.*/layers>.*|sync-layers|p
        s|^fsync.*/container.json.*|sync-list|p
        s|^rename.*/container.json"\).*|place-list|p
        s|^fsync.*/containers/box>.*|sync-sandbox|p
        s|^rename.*RENAME_EXCHANGE.*|exchange|p
        s|^rename.*/checkpoints/.*|place-name|p' trace | uniq | xargs)
    same "$steps" "sync-files sync-layers sync-list place-list sync-sandbox exchange sync-sandbox sync-layers place-name"
    hutch checkpoints rm saved
}

# A copy or a count of the files would make a save take longer for a larger sandbox.
test_saving_a_stopped_sandbox_touches_none_of_its_files() {
    box --network none
    inside 'mkdir unmistakable; echo 1 >unmistakable/file'
    hutch stop box
    strace -f -qq -y -o trace hutch checkpoint box saved
    lacks "$(cat trace)" unmistakable
    same "$(hutch run --from saved -- cat unmistakable/file)" 1
    hutch checkpoints rm saved
}

# Each kill comes at one more of the calls that change or sync something, until a run is not killed.
kill_at_each_step() {
    local check=$1 call count
    shift
    for call in mkdir fsync rename renameat2; do
        for ((count = 1; ; count++)); do
            inside "echo $call$count >>log"
            inside cat log >expected
            hutch stop box
            run strace -f -qq -o /dev/null -e "trace=$call" -e "inject=$call:signal=KILL:when=$count" hutch "$@" 2>/dev/null
            [ "$status" != 0 ] || break
            echo >>kills
            hutch prune >/dev/null
            "$check"
        done
    done
}

has_all_files() { same "$(inside cat log)" "$(cat expected)"; }

test_a_killed_save_loses_no_file() {
    box --network none
    kill_at_each_step has_all_files checkpoint box saved
    [ "$(wc -l <kills)" -ge 10 ]
    same "$(hutch run --from saved -- cat log)" "$(cat expected)"
    hutch checkpoints rm saved
}

has_all_files_or_none() {
    [ -z "$(inside ls)" ] || has_all_files
    inside 'echo sealed >>log'
    hutch stop box
    hutch checkpoint box saved
}

test_a_killed_reset_leaves_all_files_or_none() {
    box --network none
    kill_at_each_step has_all_files_or_none reset box
    [ "$(wc -l <kills)" -ge 5 ]
    hutch checkpoints rm saved
}

run_tests "$@"
