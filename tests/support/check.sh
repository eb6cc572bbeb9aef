# shellcheck shell=bash
# Shell tests. Each function named test_* runs in a directory of its own, and stops at its first
# failing command. Arguments of the script choose tests by name.

fail() {
    echo "    $*" >&2
    exit 1
}

# run COMMAND...: leaves $status, $out and $err.
run() {
    status=0
    "$@" >"$scratch/out" 2>"$scratch/err" || status=$?
    out=$(tr -d '\0' <"$scratch/out")
    err=$(cat "$scratch/err")
}

same() { [ "$1" = "$2" ] || fail "line ${BASH_LINENO[0]}: expected '$2', got '$1'"; }
has() { [[ $1 == *"$2"* ]] || fail "line ${BASH_LINENO[0]}: '$1' lacks '$2'"; }
lacks() { [[ $1 != *"$2"* ]] || fail "line ${BASH_LINENO[0]}: '$1' contains '$2'"; }

# refused WORDS COMMAND...: exit 125, nothing on stdout, and one line on stderr that has WORDS.
refused() {
    local words=$1
    shift
    run "$@"
    [[ $status == 125 && -z $out && $err == "hutch: "*"$words"* && $err != *$'\n'* ]] ||
        fail "line ${BASH_LINENO[0]}: expected a refusal with '$words', got $status, '$out', '$err'"
}

# eventually COMMAND...: for at most 20 seconds.
eventually() {
    local deadline=$((SECONDS + 20))
    until "$@" >/dev/null 2>&1; do
        [ $SECONDS -lt $deadline ] || fail "line ${BASH_LINENO[0]}: never succeeded: $* $("$@" 2>&1)"
        sleep 0.02
    done
}

# What a sandbox or an unfinished call would leave: state, cgroups and guests.
leftovers() {
    find "$HUTCH_HOME"/{records,embedded/{containers,scratch}} -mindepth 1 -maxdepth 1 2>/dev/null || true
    local guest
    for guest in $(pgrep -x hutch-guest); do
        grep -lsF "$HUTCH_TEST_DIR" "/proc/$guest/mountinfo" || true
    done
}

destroy_all() {
    hutch list --json | jq -r '.[].containerName' | xargs -r -n 1 hutch destroy --force
}

run_tests() {
    local name passed=0 failed=0
    # shellcheck disable=SC2046 # names of functions
    [ $# -gt 0 ] || set -- $(compgen -A function test_)
    for name; do
        scratch=$(mktemp -d "$HUTCH_TEST_DIR/test-XXXXXX")
        mkdir "$scratch/work"
        (
            set -eEu
            trap '[ $BASH_SUBSHELL != 1 ] || echo "    line $LINENO failed: $BASH_COMMAND" >&2' ERR
            cd "$scratch/work"
            "$name"
        ) </dev/null
        # Not `if (...)`, which would turn -e off inside.
        case $? in
        0) passed=$((passed + 1)) && echo "ok    $name" ;;
        *) failed=$((failed + 1)) && echo "FAIL  $name" ;;
        esac
        destroy_all
    done
    echo "$passed passed, $failed failed"
    [ $failed = 0 ] && [ $passed -gt 0 ]
}

# start_box [OPTION...]: the sandbox "box", of the busybox image unless an option names another.
# shellcheck disable=SC2120
start_box() { hutch start --id box --image "${HUTCH_TEST_IMAGES}busybox" "$@" >/dev/null; }
