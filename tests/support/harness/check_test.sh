#!/usr/bin/env bash
# Tests the test helpers themselves, on small suites that each test writes.
# shellcheck disable=SC2016 # single quotes hold lines for those suites
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../check.sh"

tests=$(cd "$(dirname "$0")/../.." && pwd)

destroy_all() { :; }

# write_suite BODY...: writes a suite with the tests test_1, test_2 and so on.
write_suite() {
    local body count=0
    {
        printf '#!/usr/bin/env bash\n. %q\n' "$tests/support/check.sh"
        echo 'destroy_all() { :; }'
        for body; do printf 'test_%d() { %s\n}\n' $((++count)) "$body"; done
        echo 'run_tests "$@"'
    } >planted_test.sh
    chmod +x planted_test.sh
}

test_a_failure_that_feeds_a_check_fails_the_test() {
    local body
    for body in 'same "$(false)" ""' 'lacks "$(false)" word' 'lacks "$(false; echo more)" word' \
        'same "$(false | cat)" ""' 'lacks "$(echo "$(false)")" word' 'local text=$(false)' \
        'helper() { false; }; same "$(helper 2>/dev/null)" "" 2>/dev/null' 'same "$(same a b)" ""' \
        'false | cat' 'cat <(false)' 'eval "$(false)"' 'same "$(or_none grep word missing)" ""' \
        ': "$(false)"; not_applicable "too late"'; do
        write_suite "$body"
        run ./planted_test.sh
        same "$body: $status $out" "$body: 1 FAIL  test_1"$'\n0 passed, 1 failed'
        has "$err" "line "
    done
}

test_a_failure_that_is_expected_does_not() {
    write_suite 'run false; same $status 1' 'same "$(false || true)" ""' 'text=$(false) || true' \
        'if [ "$(false)" ]; then false; fi' 'same "$(or_none grep word /dev/null)" ""' \
        'helper() { false; }; helper & run wait $!; same $status 1' \
        'second_try() { [ "$(cat tried || echo no)" = yes ] || ! echo yes >tried; }; eventually second_try'
    run ./planted_test.sh
    same "$status ${out##*$'\n'}$err" "0 7 passed, 0 failed"
}

test_what_does_not_apply_is_not_counted_as_passed() {
    write_suite 'needs wheels' 'needs wings; false'
    HUTCH_TEST_TRAITS='wheels no-wings' run ./planted_test.sh
    same "$status $out" $'0 ok    test_1\nn/a   test_2 (needs the trait wings)\n1 not applicable\n1 passed, 0 failed'
    run ./planted_test.sh test_2
    same "$status ${out##*$'\n'}" "1 0 passed, 0 failed"
}

test_the_check_with_a_failing_hutch_finds_tests_that_prove_nothing() {
    write_suite 'hutch list' 'eventually hutch list'
    run "$tests/support/harness/failing_hutch.sh" ./planted_test.sh
    same "$status ${out##*$'\n'}" "0 4 passed, 0 failed"

    write_suite 'run hutch list; lacks "$out" box' 'refused "" hutch list' 'false; hutch list' 'not_applicable never' \
        '[ "$HUTCH_ENGINE" = apple ] || not_applicable "only there"; run hutch list'
    run "$tests/support/harness/failing_hutch.sh" ./planted_test.sh
    same "$status ${out##*$'\n'}" "1 1 passed, 9 failed"
    has "$out" "test_1 passes"
    has "$out" "test_2 passes"
    has "$out" "test_3 fails before it calls hutch"
    has "$out" "test_4 applies nowhere"
    has "$out" "test_5 passes"
}

run_tests "$@"
