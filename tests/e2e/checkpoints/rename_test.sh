#!/usr/bin/env bash
# Renaming directories of the image and of checkpoints, and saving the result. MODEL_SEED and
# MODEL_GENERATIONS choose another run of the random test.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"
# shellcheck source=tests/support/images.sh
. "$(dirname "$0")/../../support/images.sh"
# shellcheck source=tests/support/layers.sh
. "$(dirname "$0")/../../support/layers.sh"

here=$(cd "$(dirname "$0")" && pwd)
layout=$HUTCH_TEST_DIR/rename-images

# The image has /t/{a,b,c}/{a,b}/{a,b}, and smaller copies of that in /many. Each of these directories
# has a file whose name tells where the directory was at first, such as /t/a/b/was-ab.
make_image() {
    local tree=$PWD/tree directory
    make_busybox_tree "$tree"
    musl-gcc -static -o "$tree/bin/renamer" "$here/renamer.c"
    mkdir -p "$tree"/t/{a,b,c}/{a,b}/{a,b} "$tree"/many/{1..40}
    for directory in {a,b,c}{,/{a,b}{,/{a,b}}}; do
        echo "$directory" >"$tree/t/$directory/was-${directory//\//}"
    done
    for directory in "$tree"/many/*; do cp -r "$tree"/t/{a,b} "$directory"; done
    mkdir -p "$tree/long$(printf '/%0240d' {1..14})"
    umoci init --layout "$layout"
    umoci new --image "$layout:trees"
    add_layer "$layout:trees" "$tree"
}

start_from_image() {
    [ -d "$layout" ] || make_image
    # Suites can share a state directory, so each test removes its checkpoints.
    trap 'hutch checkpoints --json | jq -r ".[].name" | xargs -r -n 1 hutch checkpoints rm' EXIT
    hutch start --id box --image "oci:$layout:trees" --network none --workdir /t >/dev/null
    # A merge leaves out the lowest layer, so that must not be one with the test's changes.
    hutch stop box
    hutch checkpoint box saved
}

needs_root() { [ "$(id -u)" = 0 ] || not_applicable "the kernel renames such directories only for root"; }

# change SCRIPT: runs the script in /t, where `move` and `swap` call rename(2).
change() { inside 'set -e; move() { renamer move "$@"; }; swap() { renamer swap "$@"; }; '"$1"; }

# Prints everything about the files in the directories, which are /t unless others are given.
describe() {
    inside "set -eo pipefail; ulimit -n \$(ulimit -Hn); { find ${*:-/t} -exec stat -c '%N %F %a %u:%g %y' {} +
        find ${*:-/t} -type f -exec md5sum {} +; } | sort"
}

# next_generation [DIRECTORY...]: replaces the sandbox with a fork of it, which must have the same files.
# The layers of all generations are merged on the way.
next_generation() {
    describe "$@" >before
    save_until_merged
    hutch destroy box
    hutch start --id box --from saved >/dev/null
    describe "$@" >after
    diff before after >&2 || fail "line ${BASH_LINENO[0]}: the fork's files differ from its parent's"
}

# generations SCRIPT...: runs each script in a fork of the sandbox that ran the one before.
generations() {
    local script
    start_from_image
    for script; do
        change "$script"
        next_generation
    done
}

names_in() { inside ls -A "$1" | xargs; }

test_a_directory_of_the_image_is_renamed_and_stays_so() {
    needs_root
    start_from_image
    change 'move a x; move b/a c/y; swap c/a x/b'
    local expected="b c x, a b was-ba, a b was-ab, a b was-ca"
    same "$(names_in .), $(names_in c/y), $(names_in c/a), $(names_in x/b)" "$expected"
    hutch stop box
    same "$(names_in .), $(names_in c/y), $(names_in c/a), $(names_in x/b)" "$expected"
}

test_a_directory_is_renamed_again_in_each_generation() {
    needs_root
    generations 'move a x; touch x/1; rm x/was-a' 'move x y; touch y/2' 'move y b/z; touch b/z/3' 'move b/z b/w' 'move b/w a'
    same "$(names_in .), $(names_in a), $(names_in a/b), $(names_in b)" "a b c, 1 2 3 a b, a b was-ab, a b was-b"
}

test_a_directory_leaves_a_renamed_parent() {
    needs_root
    generations 'move a x; move x/a x/y; move b c/z; touch x/y/b/1' 'move x/y/b first; move c/z/a second; move x w' 'move w/y third'
    same "$(names_in first), $(names_in second), $(names_in third), $(names_in w)" "1 was-aab, a b was-ba, a was-aa, b was-a"
}

test_two_directories_are_swapped() {
    needs_root
    generations 'touch a/1 b/2' 'swap a b' 'swap a/a c' 'swap a b'
    same "$(names_in a), $(names_in b), $(names_in b/a), $(names_in c)" "1 a b was-a, 2 a b was-b, a b was-c, a b was-ba"
}

test_a_renamed_directory_is_deleted_or_replaced() {
    needs_root
    generations 'move a x; move b y; move c z' 'move x/a kept; rm -r x y z; mkdir y a; touch z' 'rm z; mkdir x z'
    same "$(inside 'find a x y z' | xargs), $(names_in kept)" "a x y z, a b was-aa"
}

test_a_directory_moves_through_an_opaque_one() {
    needs_root
    generations 'touch b/1; rm -r a; mkdir -p a/a' 'move b a/a/x' 'move a/a/x/a y; move a/a z' 'move z/x a/b; move a c/w'
    same "$(names_in y), $(names_in z), $(names_in c/w), $(names_in c/w/b)" "a b was-ba, , b, 1 b was-b"
}

test_a_new_directory_does_not_gain_the_files_of_the_place_it_moves_to() {
    needs_root
    generations 'mkdir -p new/a; touch new/a/1; rm -r b/a; mkdir b/a' 'rm -r a c; move new a; move b/a c'
    same "$(inside 'find a c' | xargs)" "a a/a a/a/1 c"
}

# Each sandbox has generated layers with an /etc, one of which lies above the checkpoint.
test_etc_is_renamed_and_replaced() {
    needs_root
    start_from_image
    change 'echo 1 >/etc/own; move /etc /t/old; move a /etc'
    next_generation /t/b /t/old/own /t/old/passwd /etc/a
    change 'move /etc/a x; move /etc y; move old /etc'
    next_generation /t/x /t/y/b /etc/own /etc/passwd
    same "$(hutch run --from saved --name other -- 'cat /etc/own /etc/hostname; ls /t/x' | xargs)" "1 other a b was-aa"
}

# The limit is the overlay module's parameter redirect_max, which is 256 bytes by default.
test_a_directory_with_a_long_path_moves_once_its_parents_are_short() {
    needs_root
    start_from_image
    run change 'move /long/*/* x'
    has "$status $err" "EXDEV"
    local shorten='cd /long; while cd "$(ls)"; do move "$PWD" ../d; cd -P ../d; [ -n "$(ls)" ] || break; done'
    change "$shorten"
    next_generation /long
    change 'move /long/d/d/d/d x'
    next_generation /long /t
    same "$(inside 'find x | wc -l')" 11
    change 'move x/d/d/d/d/d/d/d/d/d y'
    refused "longer than 3072 bytes; replace the directory with a copy" save_until_merged
    change 'cp -a y z; rm -r y'
    next_generation /long /t
}

test_a_deep_tree_is_saved_with_few_descriptors() {
    ulimit -Sn 256
    local deep
    deep=$(printf 'd/%.0s' {1..300})
    generations "mkdir -p $deep; touch ${deep}1" "touch ${deep}2"
    same "$(names_in "$deep")" "1 2"
}

# Only the kernel writes redirects, so the test plants these on the host.
test_a_forged_redirect_does_not_lead_out_of_the_layer() {
    needs_root
    mkdir -p decoy/inner
    touch decoy/inner/secret
    generations "ln -s '$PWD/decoy' link"
    local value
    forge() {
        hutch reset box
        change 'mkdir -p new/forged'
        hutch stop box
        python3 -c 'import os, sys; os.setxattr(sys.argv[1], "trusted.overlay.redirect", sys.argv[2].encode())' \
            "$HUTCH_HOME/embedded/containers/box/upper/t/new/forged" "$1"
    }
    for value in .. . "" / //t /t/ a/b "/$(printf '../%.0s' {1..20})$PWD/decoy" /t/../..; do
        forge "$value"
        refused "the old path of a renamed directory is damaged" save_until_merged
    done
    for value in /t/link /t/link/inner "$PWD/decoy"; do
        forge "$value"
        hutch checkpoint box stacked
        same "$(hutch run --from stacked -- find new | xargs)" "new new/forged"
        save_until_merged
        same "$(hutch run --from saved -- find new | xargs)" "new new/forged"
    done
    same "$(find decoy | paste -sd " ")" "decoy decoy/inner decoy/inner/secret"
}

test_a_directory_of_a_review_volume_can_be_renamed() {
    mkdir -p project/old
    touch project/old/file
    [ -d "$layout" ] || make_image
    hutch start --id box --image "oci:$layout:trees" --network none --review project:/project >/dev/null
    change 'move /project/old /project/new'
    hutch apply box >/dev/null
    same "$(find project | paste -sd " ")" "project project/new project/new/file"
}

test_only_root_renames_old_directories_and_mv_copies_them_for_a_normal_user() {
    generations 'mkdir new; move new saved'
    run change 'move a x || mv a x; move saved y || mv saved y'
    local refusals="a: EXDEV saved: EXDEV"
    if [ "$(id -u)" = 0 ]; then refusals=""; fi
    same "$status $(xargs <<<"$err")" "0 $refusals"
    next_generation
    same "$(names_in .), $(names_in x)" "b c x y, a b was-a"
}

# Forty trees change independently, so each checkpoint tries forty merges.
test_random_changes_survive_each_generation() {
    local seed=${MODEL_SEED:-1} generation counts renamed refused
    start_from_image
    for ((generation = 1; generation <= ${MODEL_GENERATIONS:-6}; generation++)); do
        counts=$(inside "renamer random $((seed * 1000 + generation)) 12 /many/*")
        read -r renamed refused <<<"$counts"
        if [ "$(id -u)" = 0 ]; then
            same "$refused $((renamed > 40))" "0 1"
        else
            same "$((refused > 0))" 1
        fi
        next_generation /many
    done
}

run_tests "$@"
