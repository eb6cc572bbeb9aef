#!/usr/bin/env bash
# Rootless Podman. inside.sh runs this as a normal user, on the rig rootless_podman.
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

# Emulation is slow.
export HUTCH_ENGINE_TIMEOUT=2m

test_podman_is_rootless_and_uses_crun() {
    same "$(podman info --format '{{.Host.Security.Rootless}} {{.Host.OCIRuntime.Name}}')" "true crun"
    hutch doctor --image "${HUTCH_TEST_IMAGES}busybox"
}

test_contract() {
    contract 'command_keeps*' 'command_user*' 'lifecycle_restart*' 'tree_ends_at*' 'limit_memory*' 'port_is_forwarded*'
}

test_user_host_writes_a_volume() {
    mkdir project
    hutch run --image "${HUTCH_TEST_IMAGES}user" --user host -v project:/workspace -- 'echo written >file'
    same "$(cat project/file) by $(stat -c %U project/file)" "written by $(id -un)"
}

test_review_volume_serves_the_images_user_and_goes_with_the_sandbox() {
    mkdir project
    echo old >project/file
    hutch start --id box --image "${HUTCH_TEST_IMAGES}user" --network none --review project >/dev/null
    hutch exec box -- 'echo new >>file; umask 077; mkdir made; echo made >made/file'
    hutch apply box >/dev/null
    same "$(cat project/file project/made/file | xargs) by $(stat -c %U project/made/file)" "old new made by $(id -un)"
    hutch exec box -- 'echo more >>made/file'
    hutch destroy --force box
    same "$(ls -A "$HUTCH_HOME/reviews/podman")" ""
}

test_working_directory_is_made_without_capabilities() {
    same "$(hutch run --image "${HUTCH_TEST_IMAGES}busybox" --cap-drop ALL -- pwd)" /workspace
}

run_tests "$@"
