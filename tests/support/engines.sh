# shellcheck shell=bash
# shellcheck source=tests/support/check.sh
. "$(dirname "${BASH_SOURCE[0]}")/check.sh"

# For the suites of engines that are a command-line program, which is $cli.
cli=${HUTCH_ENGINE/apple/container}
busybox=${HUTCH_TEST_IMAGES}busybox
export cli busybox
box() { hutch start --id box --image "$busybox" "$@" >/dev/null; }
inside() { hutch exec box -- "$@"; }
