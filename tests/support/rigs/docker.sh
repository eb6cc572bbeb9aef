#!/usr/bin/env bash
# The rig of a real Docker daemon, with private state.
set -eu
support=$(dirname "$0")/..
cli=docker
# shellcheck source=tests/support/images.sh
. "$support/images.sh"
# shellcheck source=tests/support/registry.sh
. "$support/registry.sh"
# shellcheck source=tests/support/dockerd.sh
. "$support/dockerd.sh"
# shellcheck source=tests/support/docker_verbs.sh
. "$support/docker_verbs.sh"

up() {
    serve_test_images
    start_dockerd
    wrap_cli "$(command -v docker)"
    printf 'export %s=%q\n' HUTCH_ENGINE docker HUTCH_TEST_TRAITS "review checkpoints many-users limits pids-limit part-cpus"
}

down() {
    mend_inspect
    stop_dockerd
    end_process "$HUTCH_TEST_DIR/registry/pid"
}

"$@"
