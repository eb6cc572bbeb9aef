#!/usr/bin/env bash
# The other suites again, as a normal user.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../support/check.sh"
# shellcheck source=tests/support/users.sh
. "$(dirname "$0")/../support/users.sh"

SUITES='for suite in tests/cli/*_test.sh; do "$suite" || exit; done'

test_with_subordinate_ids() {
    as_user tester:700000:65536 sh -c "contract && $SUITES && for suite in tests/embedded/*_test.sh; do \$suite || exit; done && tests/slow/crash_test.sh test_start_killed_while_the_runtime_works"
}

# The parts of the contract in which ids matter.
test_with_one_id() {
    as_user "" sh -c "contract 'command_*' 'file*' 'lifecycle_*' 'terminal_*' 'info_*' 'refusal_*' && $SUITES && tests/embedded/review_test.sh"
}

run_tests "$@"
