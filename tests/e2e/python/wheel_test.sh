#!/usr/bin/env bash
# Installs the wheel in a fresh venv outside the checkout, and runs the *_test.py files there.
# HUTCH_TEST_PYTHON names another Python, and HUTCH_TEST_PATTERN chooses tests as `unittest -k` does.
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/support/check.sh
. "$here/../../support/check.sh"

path_without_hutch() {
    local directory directories kept=
    IFS=: read -ra directories <<<"$PATH"
    for directory in "${directories[@]}"; do
        [ -e "$directory/hutch" ] || kept+=:$directory
    done
    echo "${kept#:}"
}

test_the_installed_wheel_passes_its_tests() {
    "${HUTCH_TEST_PYTHON:-/usr/bin/python3}" -m venv venv
    venv/bin/pip install --quiet --no-index --disable-pip-version-check "$HUTCH_TEST_BUILD"/hutch-*.whl
    env -u HUTCH_BIN -u PYTHONPATH PATH="$(path_without_hutch)" "$PWD/venv/bin/python" -B -m unittest discover \
        --start-directory "$here" --pattern '*_test.py' -k "${HUTCH_TEST_PATTERN:-*}"
    same "$(hutch list --json | jq length)" 0
}

run_tests "$@"
