#!/usr/bin/env bash
# Runs the other suites again, as a normal user.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"
# shellcheck source=tests/support/users.sh
. "$(dirname "$0")/../../support/users.sh"

basic_suites=(
    tests/e2e/commands/run_and_exec_test.sh
    tests/e2e/options/input_test.sh
    tests/engine/embedded/isolation_test.sh
    tests/engine/embedded/owners_test.sh
    tests/e2e/lifecycle/manage_test.sh
)
further_suites=(
    tests/e2e/review/apply_test.sh
    tests/e2e/checkpoints/checkpoint_cli_test.sh
    tests/e2e/checkpoints/fork_test.sh
    tests/e2e/options/growth_test.sh
    tests/engine/embedded/embedded_options_test.sh
    tests/e2e/review/review_cli_test.sh
    tests/engine/embedded/state_test.sh
    tests/engine/embedded/volume_race_test.sh
)

test_with_subordinate_ids() {
    as_user tester:700000:65536 sh -ec 'contract
        for suite; do "$suite"; done
        tests/e2e/lifecycle/crash_test.sh test_start_killed_while_the_runner_works \
            test_a_killed_shim_fails_the_start_and_leaves_nothing test_a_killed_deletion_is_finished_by_the_next_call' \
        sh "${basic_suites[@]}" "${further_suites[@]}"
}

# These are the parts of the contract in which ids matter.
test_with_one_id() {
    as_user "" sh -ec 'contract "command_*" "file*" "lifecycle_*" "terminal_*" "info_*" "refusal_*"
        for suite; do "$suite"; done' \
        sh "${basic_suites[@]}" tests/e2e/review/review_cli_test.sh
}

# With only one id, the sandbox's files would get the wrong owners.
test_subordinate_ids_that_cannot_be_read_are_not_taken_for_none() {
    local too_large
    printf -v too_large 'tester:700000:65536\n%17000000s' ""
    refused "'/etc/subuid' is larger than the limit" as_user "$too_large" hutch run --image host --network none -- true
}

run_tests "$@"
