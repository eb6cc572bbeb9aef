#!/usr/bin/env bash
# Copies whose size must not matter.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../support/check.sh"


copy_in_little_memory() {
    env time -f %M -o peak hutch cp "$@"
    [ "$(cat peak)" -lt 32768 ] || fail "hutch cp $* took $(cat peak) KiB"
}

test_gibibyte_goes_in_and_out() {
    start_box
    head -c 1048583 /dev/urandom >piece
    for _ in {1..1024}; do cat piece; done >large
    copy_in_little_memory large box:
    copy_in_little_memory box:large back
    cmp large back
    rm large back
}

test_ten_thousand_files_go_in_and_out() {
    start_box
    for directory in tree/{0..9}/{0..9}; do
        mkdir -p "$directory"
        head -c 100000 /dev/urandom | split -b 1000 - "$directory/"
    done
    copy_in_little_memory tree box:
    same "$(hutch exec box -- 'find tree -type f | wc -l')" 10000
    copy_in_little_memory box:tree back
    diff -r tree back
}

run_tests "$@"
