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
    tests/e2e/review/clone_test.sh
    tests/e2e/checkpoints/checkpoint_cli_test.sh
    tests/e2e/checkpoints/fork_test.sh
    tests/e2e/checkpoints/rename_test.sh
    tests/e2e/checkpoints/seal_test.sh
    tests/e2e/options/growth_test.sh
    tests/engine/embedded/embedded_options_test.sh
    tests/e2e/review/review_cli_test.sh
    tests/engine/embedded/hostile_image_test.sh
    tests/engine/embedded/runners_test.sh
    tests/engine/embedded/state_test.sh
    tests/engine/embedded/volume_race_test.sh
)

test_with_subordinate_ids() {
    as_user tester:700000:65536 sh -ec 'contract
        for suite; do "$suite"; done
        tests/e2e/lifecycle/crash_test.sh test_start_killed_while_the_runner_works' \
        sh "${basic_suites[@]}" "${further_suites[@]}"
}

# These are the parts of the contract in which ids matter.
test_with_one_id() {
    as_user "" sh -ec 'contract "command_*" "file*" "lifecycle_*" "terminal_*" "info_*" "refusal_*"
        for suite; do "$suite"; done
        tests/e2e/lifecycle/crash_test.sh test_a_killed_shim_fails_the_start_and_leaves_nothing \
            test_a_killed_deletion_is_finished_by_the_next_call' \
        sh "${basic_suites[@]}" tests/e2e/review/review_cli_test.sh
}

# The file that stands for /etc/subuid is the user's here, so that they can change their own ids.
test_a_sandbox_outlasts_a_change_of_subordinate_ids() {
    user_wrapper=(sh -ec 'chmod 666 /etc/subuid; exec "$@"' sh)
    run as_user "" sh -ec 'mkdir project
        start() { hutch start --id "$1" --image "${HUTCH_TEST_IMAGES}user" --network none -v ./project:/workspace >/dev/null; }
        start early
        hutch exec early -- "echo kept >/tmp/file"
        hutch stop early
        echo tester:700000:65536 >/etc/subuid
        hutch exec early -- cat /tmp/file
        hutch checkpoint early saved >/dev/null
        hutch run --from saved -- cat /tmp/file
        start late
        hutch stop late
        : >/etc/subuid
        hutch exec late -- true || echo refused
        echo tester:700000:65536 >/etc/subuid
        hutch exec late -- id -un'
    same "$status $(xargs <<<"$out")" "0 kept kept refused agent"
    has "$err" "with the same ranges in /etc/subuid"
}

# With only one id, the sandbox's files would get the wrong owners.
test_subordinate_ids_that_cannot_be_read_are_not_taken_for_none() {
    local too_large
    printf -v too_large 'tester:700000:65536\n%17000000s' ""
    refused "'/etc/subuid' is larger than the limit" as_user "$too_large" hutch run --image host --network none -- true
}

run_tests "$@"
