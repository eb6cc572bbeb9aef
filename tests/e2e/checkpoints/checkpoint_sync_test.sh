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
        s|^rename.*/layer", .*/layers/.*|place-layer|p
        s|^fsync.*/layers>.*|sync-layers|p
        s|^fsync.*/checkpoints/.*|sync-name|p
        s|^rename.*/checkpoints/.*|place-name|p
        s|^fsync.*/checkpoints>.*|sync-names|p
        s|^rename.*/layers/.*/discarded.*|remove-old|p' trace | uniq | xargs)
    same "$steps" "sync-files place-layer sync-name sync-layers place-name sync-names remove-old"
    hutch checkpoints rm saved
}

run_tests "$@"
