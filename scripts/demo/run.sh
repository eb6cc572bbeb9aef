#!/bin/sh
# Usage: run.sh BUILD_DIRECTORY OUTPUT.svg
# Records the README's picture of `hutch agent`, with private state and no way out to any network.
# It needs root, and the clients that tests/clients/install.sh installs.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
tests=$here/../../tests
exec "$tests/with_rig.sh" embedded "$1" "$tests/support/own_network.sh" node "$here/record.mjs" "$2"
