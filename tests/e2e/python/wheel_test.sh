#!/usr/bin/env bash
# Installs the wheel in a fresh venv outside the checkout, and runs the *_test.py files there.
# HUTCH_TEST_PYTHON names another Python, and HUTCH_TEST_PATTERN chooses tests as `unittest -k` does.
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/support/check.sh
. "$here/../../support/check.sh"

project=$(cd "$here/../../.." && pwd)
# shellcheck source=tests/support/manual.sh
. "$project/tests/support/manual.sh"

path_without_hutch() {
    local directory directories kept=
    IFS=: read -ra directories <<<"$PATH"
    for directory in "${directories[@]}"; do
        [ -e "$directory/hutch" ] || kept+=:$directory
    done
    echo "${kept#:}"
}

install_as_the_guide_says() (
    # shellcheck disable=SC2317 # the block calls it
    python3() { "${HUTCH_TEST_PYTHON:-/usr/bin/python3}" "$@"; }
    export PIP_QUIET=1 PIP_NO_INDEX=1 PIP_DISABLE_PIP_VERSION_CHECK=1
    eval "$(block docs/guides/python-evals.md 1 | sed "s|/path/to/hutch/build|${HUTCH_TEST_BUILD@Q}|")"
)

test_the_installed_wheel_passes_its_tests() {
    install_as_the_guide_says
    env -u HUTCH_BIN -u PYTHONPATH PATH="$(path_without_hutch)" "$PWD/.venv/bin/python" -B -m unittest discover \
        --start-directory "$here" --pattern '*_test.py' -k "${HUTCH_TEST_PATTERN:-*}"
    same "$(hutch list --json | jq length)" 0
}

run_tests "$@"
