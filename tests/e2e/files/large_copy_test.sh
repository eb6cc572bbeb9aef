#!/usr/bin/env bash
# Copies whose size must not matter.
# shellcheck disable=SC2016,SC2119 # single quotes hold lines for the sandbox; options are optional
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"


# Of hutch alone: what wait() reports would be the peak of an engine's own program.
copy_in_little_memory() {
    hutch cp "$@" &
    local peak=0 now
    while now=$(grep -s VmHWM "/proc/$!/status"); do
        peak=${now//[^0-9]/}
        sleep 0.02
    done
    wait $!
    echo "      hutch cp $*: $peak KiB"
    ((peak > 0 && peak < 32768)) || fail "that is not under 32 MiB"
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
