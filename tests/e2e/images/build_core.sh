#!/usr/bin/env bash
# Runs those of the tests of builds in which the engine matters most.
exec "$(dirname "$0")/build_test.sh" test_a_sandbox_gets_what_the_dockerfile_says \
    test_a_build_can_start_from_an_earlier_one test_a_failed_step_is_reported_with_its_output \
    test_a_builder_without_a_fence_needs_the_operators_word
