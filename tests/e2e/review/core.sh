#!/usr/bin/env bash
# Runs those of the review tests in which the engine matters most, on one start of the rig.
set -u
cd "$(dirname "$0")" || exit
status=0
part() { "$@" || status=1; }

part "$PWD/real_project_test.sh"
part "$PWD/branch_test.sh" test_linked_worktree_gets_a_repository_of_its_own
part "$PWD/clone_test.sh" test_a_user_other_than_root_can_write_the_copy_and_use_git \
    test_changes_outlast_a_container_that_was_deleted_without_hutch \
    test_mounts_inside_the_volume_are_no_changes_and_the_root_may_be_read_only
export MODEL_ROUNDS=10
MODEL_SEED=3 part "$HUTCH_TEST_BUILD/tests/model" 'model_merges*' 'model_ignores*' model_of_random_edits_loses_nothing \
    model_of_a_writing_agent_loses_nothing
exit $status
