#!/usr/bin/env bash
# Usage: with_rig.sh embedded BUILD failing_hutch.sh [SUITE...]
# Runs the shell tests, by default all of them, with a hutch that always fails. Each test must call
# that hutch and then fail: one that failed for another reason would prove nothing.
set -eu -o pipefail
tests=$(cd "$(dirname "$0")/../.." && pwd)

# These tests never call the hutch of this build. Each line has a suite, a test and the reason.
exempt='
engine/apple/double/self_test.sh   *                                                    tests the double of the Apple engine
support/harness/check_test.sh      *                                                    tests the test helpers
e2e/python/example_test.sh         *                                                    uses the hutch in the wheel
e2e/python/wheel_test.sh           *                                                    uses the hutch in the wheel
system/structure/structure_test.sh *                                                    tests the checks of the source
engine/embedded/state_test.sh      test_normal_user_is_refused_the_files_of_roots_container  applies only inside normal_user_test.sh
system/manual/blocks_test.sh       test_every_block_has_a_place                         reads only the manual
system/manual/messages_test.sh     test_each_heading_quotes_a_string_of_the_source      reads only the manual and the source
system/cross/cross_test.sh         test_1_library_and_command_line_link_for_macos       tests the build for macOS
system/install/install_test.sh     test_a_clone_installs_and_runs_a_command             builds and installs another hutch
system/install/install_test.sh     test_library_links_by_pkg_config_and_cmake           uses that installation
system/install/install_test.sh     test_standalone_git_helper_needs_only_the_c_library  tests a helper program of that other build
system/install/install_test.sh     test_the_deb_installs_runs_a_command_and_is_removed  builds and installs another hutch'

is_exempt() {
    awk -v suite="${1#"$tests"/}" -v name="$2" '
        $1 == suite && ($2 == "*" || $2 == name) { found = 1 } END { exit !found }' <<<"$exempt"
}

# Some suites become a normal user, who cannot enter HUTCH_TEST_DIR.
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
chmod 755 "$stage"
export HUTCH_TEST_CALLERS=$stage/callers

# A test must get as far as hutch on any engine, so the rig and the engines' programs do nothing and succeed.
stand_in_for_engines() {
    local program
    mkdir -p "$stage/build/tests"
    for program in docker podman container kubectl rig; do
        printf '#!/bin/sh\n' >"$stage/build/$program"
        chmod 755 "$stage/build/$program"
    done
    touch "$stage/build/libhutch.so"
    tar -cf "$stage/build/tests/debian.tar" --files-from /dev/null
    export HUTCH_TEST_BUILD=$stage/build HUTCH_TEST_RIG=$stage/build/rig PATH=$stage/build:$PATH
}

# stand_in_for_hutch LINE: each call leaves a file named after its test, and then runs the line. The
# contract suite is hutch's library, so it fails too.
stand_in_for_hutch() {
    local program
    for program in hutch contract tests/contract; do
        cat >"$stage/build/$program" <<END
#!/bin/sh
called='$HUTCH_TEST_CALLERS'/\$HUTCH_TEST_NAME
[ -e "\$called" ] || : >"\$called"
$1
END
        chmod 755 "$stage/build/$program"
    done
}

report_problem() {
    echo "FAIL  ${1#"$tests"/} $2"
    failed=$((failed + 1))
}

# verdict TEST: prints the result of the test in the last run of a suite.
verdict() { awk -v name="$1" '/^(ok|FAIL|n\/a) / && $2 == name { print $1 }' "$stage/output"; }

# run_suite SUITE TEST...: judges each test, and leaves in $remaining those that did not apply.
run_suite() {
    local suite=$1 name directory
    shift
    remaining=()
    rm -rf "$HUTCH_TEST_CALLERS"
    mkdir -m 777 "$HUTCH_TEST_CALLERS"
    # Each run has a network and a directory of its own, as it would have on a rig.
    # shellcheck disable=SC2153 # with_rig.sh sets it
    directory=$(mktemp -d "$HUTCH_TEST_DIR/suite-XXXXXX")
    mkdir "$directory/apple"
    cp -r "$HUTCH_TEST_DIR/images" "$directory"
    HUTCH_TEST_DIR=$directory "$tests/support/own_network.sh" timeout 120 "$suite" "$@" >"$stage/output" 2>&1 || true
    for name; do
        case $(verdict "$name") in
        ok) report_problem "$suite" "$name passes" ;;
        n/a) remaining+=("$name") ;;
        FAIL)
            if [ -e "$HUTCH_TEST_CALLERS/$name" ]; then
                passed=$((passed + 1))
            else
                report_problem "$suite" "$name fails before it calls hutch"
                grep -aB 3 -x "FAIL  $name" "$stage/output" | sed 's/^/    /'
            fi
            ;;
        *) report_problem "$suite" "$name gives no result" ;;
        esac
    done
}

# A test that does not apply is tried on other engines, and as an engine with no traits.
check_suite() {
    local suite=$1 listed name engine remaining=()
    listed=$("$suite" --list)
    [ -n "$listed" ] || report_problem "$suite" "has no tests"
    for name in $listed; do
        is_exempt "$suite" "$name" || remaining+=("$name")
    done
    for engine in embedded docker podman apple kubernetes; do
        [ ${#remaining[@]} = 0 ] || HUTCH_ENGINE=$engine run_suite "$suite" "${remaining[@]}"
    done
    [ ${#remaining[@]} = 0 ] || HUTCH_TEST_TRAITS='' run_suite "$suite" "${remaining[@]}"
    for name in "${remaining[@]}"; do report_problem "$suite" "$name applies nowhere"; done
}

if [ $# = 0 ]; then
    shopt -s globstar
    set -- "$tests"/**/*_test.sh
fi
passed=0
failed=0
stand_in_for_engines
# The second failure has the form of hutch's own refusals, which many tests expect.
for failure in 'exit 1' 'echo "hutch: cannot use the engine: permission denied; run hutch doctor" >&2; exit 125'; do
    echo "With a hutch that does: $failure"
    stand_in_for_hutch "$failure"
    for suite; do check_suite "$suite"; done
done
echo "$passed passed, $failed failed"
[ $failed = 0 ] && [ $passed -gt 0 ]
