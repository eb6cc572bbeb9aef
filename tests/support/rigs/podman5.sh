#!/usr/bin/env bash
# The rig of the Podman 5 and the crun that scripts/tools.sh installs.
set -eu
export HUTCH_TEST_PODMAN_DIRECTORY=${HUTCH_TEST_CURRENT_TOOLS:?run scripts/tools.sh first}
exec "$(dirname "$0")/podman.sh" "$@"
