#!/usr/bin/env bash
# A volume's path can change between its check and its mount. A program that hutch runs in that
# window makes the change here.
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"

# swapping PROGRAM: writes tools/PROGRAM, which replaces "project" with a link to "other" and then
# runs the real PROGRAM.
swapping() {
    mkdir project other tools
    echo checked >project/file
    echo unchecked >other/file
    cat >"tools/$1" <<END
#!/bin/sh
[ -L "$PWD/project" ] || { mv "$PWD/project" "$PWD/moved" && ln -s other "$PWD/project"; }
exec $(command -v "$1") "\$@"
END
    chmod +x "tools/$1"
}

test_a_link_that_comes_as_the_runtime_starts_has_no_effect() {
    swapping runc
    box --network none --runtime tools/runc -v "$PWD/project:/volume" \
        --mount "type=bind,source=$PWD/project/file,target=/file,readonly"
    [ -L project ]
    same "$(inside cat /volume/file /file | xargs)" "checked checked"
}

test_a_link_that_comes_during_the_pull_is_refused() {
    swapping umoci
    hutch prune >/dev/null
    PATH=$PWD/tools:$PATH refused "cannot mount the volume '$PWD/project'" \
        hutch run --image "$busybox" --network none -v "$PWD/project:/volume" -- cat /volume/file
}

test_a_volume_may_turn_from_a_directory_into_a_file_and_outlasts_its_sandbox() {
    mkdir volume
    touch volume/kept
    box --network none -v "$PWD/volume:/volume"
    hutch destroy box
    [ -e volume/kept ]
    mkdir parent parent/volume
    box --network none --tmpfs /mnt -v "$PWD/parent/volume:/mnt/volume:ro"
    hutch stop box
    rmdir parent/volume
    echo file >parent/volume
    same "$(inside cat /mnt/volume)" file
}

run_tests "$@"
