#!/usr/bin/env bash
# Runs those of the tests of checkpoints and resets in which the engine matters most, on one start of the rig.
set -u
cd "$(dirname "$0")" || exit
status=0
part() { "$@" || status=1; }

part "$HUTCH_TEST_BUILD/tests/contract" 'checkpoint_of_a_stopped*'
part "$PWD/commit_test.sh" test_no_variable_is_stored_and_a_fork_has_only_the_images
part "$PWD/reset_test.sh" test_reset_restores_the_image_and_keeps_options_and_volumes
part "$PWD/review_changes_test.sh" test_forks_begin_with_the_work_as_their_own_changes
exit $status
