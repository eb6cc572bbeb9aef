# shellcheck shell=bash
# The base of the shell tests. Each function named test_* runs in a directory of its own. Arguments of the script
# choose tests by name, and --list prints the names.
#
# Any command that fails makes its test fail, also inside $(...), <(...) or a pipeline. As with
# `set -e`, a condition is exempt, and so is a command after ! or before && or ||. Where a failure is
# the right result, use `run` and check $status.

# Bash drops the exit status of $(...) and <(...) when they are arguments. It turns -e off in the
# first, and the second writes to a pipe other than the script's own.
in_substitution() {
    [[ $- != *e* ]] || [[ -p /dev/stdout && ! /dev/stdout -ef /proc/$$/fd/1 ]]
}

# The test's own shell would never hear of a failure in a substitution, so that one is left in a file.
fail() {
    if [ -n "${HUTCH_TEST_NAME-}" ] && [ $BASH_SUBSHELL -gt 1 ] && in_substitution; then
        echo "    $*" >>"$scratch/failures"
    else
        echo "    $*" >&2
    fi
    exit 1
}

# This is the trap for ERR. It ignores other subshells, such as background jobs, whose status goes to
# whoever waits for them.
command_failed() {
    if [ $BASH_SUBSHELL = 1 ] || in_substitution; then
        fail "line ${BASH_LINENO[0]} failed with status $1: $2"
    fi
}

# not_applicable REASON: ends a test that has no meaning on this engine. It does not count as passed.
not_applicable() {
    echo "$1" >"$scratch/not-applicable"
    exit 0
}

# needs TRAIT: the test applies only where the rig declares that trait.
needs() { [[ " $HUTCH_TEST_TRAITS " == *" $1 "* ]] || not_applicable "needs the trait $1"; }

# run COMMAND...: runs a command that may fail, and sets $status, $out and $err.
run() {
    status=0
    "$@" >"$scratch/out" 2>"$scratch/err" || status=$?
    out=$(tr -d '\0' <"$scratch/out")
    err=$(cat "$scratch/err")
}

# LeakSanitizer cannot work under a tracer, and would make the traced program exit with 1.
strace() { ASAN_OPTIONS=${ASAN_OPTIONS-}:detect_leaks=0 command strace "$@"; }

# or_none COMMAND...: accepts the status 1, by which grep and pgrep say that nothing matched.
or_none() { "$@" || [ $? = 1 ]; }

same() { [ "$1" = "$2" ] || fail "line ${BASH_LINENO[0]}: expected '$2', got '$1'"; }
has() { [[ $1 == *"$2"* ]] || fail "line ${BASH_LINENO[0]}: '$1' lacks '$2'"; }
lacks() { [[ $1 != *"$2"* ]] || fail "line ${BASH_LINENO[0]}: '$1' contains '$2'"; }

# refused WORDS COMMAND...: expects exit 125, nothing on stdout, and one line on stderr that has WORDS.
refused() {
    local words=$1
    shift
    run "$@"
    [[ $status == 125 && -z $out && $err == "hutch: "*"$words"* && $err != *$'\n'* ]] ||
        fail "line ${BASH_LINENO[0]}: expected a refusal with '$words', got $status, '$out', '$err'"
}

# Whether this test has called the stand-in of tests/support/harness/failing_hutch.sh.
called_failing_hutch() { [[ -n ${HUTCH_TEST_CALLERS-} && -e $HUTCH_TEST_CALLERS/${HUTCH_TEST_NAME-} ]]; }

# eventually COMMAND...: repeats the command until it succeeds, for at most 20 seconds.
eventually() {
    local deadline=$((SECONDS + 20))
    until "$@" >/dev/null 2>&1; do
        if [ $SECONDS -ge $deadline ] || called_failing_hutch; then
            fail "line ${BASH_LINENO[0]}: never succeeded: $* $("$@" 2>&1 || true)"
        fi
        sleep 0.02
    done
}

# A deletion in the background holds the lock of its directory until it has finished.
await_deletions() {
    local directory
    for directory in "$HUTCH_HOME"/embedded/scratch/*/; do { flock -w 20 9; } 2>/dev/null 9<"$directory" || true; done
}

# Prints what a sandbox or an unfinished call would leave behind: state files and guests.
leftovers() {
    await_deletions
    find "$HUTCH_HOME"/{records,embedded/{containers,scratch}} -mindepth 1 -maxdepth 1 2>/dev/null || true
    local guest
    for guest in $(or_none pgrep -x hutch-guest); do
        grep -lsF "$HUTCH_TEST_DIR" "/proc/$guest/mountinfo" || true
    done
}

destroy_all() {
    local listed
    listed=$(hutch list --json) || return
    jq -r '.[].containerName' <<<"$listed" | xargs -r -n 1 hutch destroy --force
}

run_tests() {
    local name code passed=0 failed=0 inapplicable=0 failed_names=""
    if [ "${1-}" = --list ]; then
        compgen -A function test_
        return
    fi
    # shellcheck disable=SC2046 # names of functions
    [ $# -gt 0 ] || set -- $(compgen -A function test_)
    for name; do
        scratch=$(mktemp -d "$HUTCH_TEST_DIR/test-XXXXXX")
        mkdir "$scratch/work"
        (
            set -eEu -o pipefail
            trap 'command_failed "${PIPESTATUS[*]}" "$BASH_COMMAND"' ERR
            export HUTCH_TEST_NAME=$name
            cd "$scratch/work"
            "$name"
        ) </dev/null
        # The status is read here because `if (...)` would turn -e off inside the subshell.
        code=$?
        if [ -e "$scratch/failures" ]; then
            cat "$scratch/failures" >&2
            code=1
        fi
        if [ $code != 0 ]; then
            failed=$((failed + 1)) failed_names+=" $name"
            echo "FAIL  $name"
        elif [ -e "$scratch/not-applicable" ]; then
            inapplicable=$((inapplicable + 1))
            echo "n/a   $name ($(cat "$scratch/not-applicable"))"
        else
            passed=$((passed + 1))
            echo "ok    $name"
        fi
        destroy_all
    done
    [ $inapplicable = 0 ] || echo "$inapplicable not applicable"
    # The names are repeated, since the end of a long log may be all that someone gets to see.
    [ $failed = 0 ] || echo "these failed:$failed_names" >&2
    echo "$passed passed, $failed failed"
    [ $failed = 0 ] && [ $passed -gt 0 ]
}

# start_box [OPTION...]: starts the sandbox "box". Its image is busybox, unless an option names another.
# shellcheck disable=SC2120
start_box() { hutch start --id box --image "${HUTCH_TEST_IMAGES}busybox" "$@" >/dev/null; }
