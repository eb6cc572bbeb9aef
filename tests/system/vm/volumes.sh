#!/usr/bin/env bash
# Volumes on Linux 6.1, which can idmap ext4 but not tmpfs. inside.sh runs this as each user.
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

run_with() { hutch run --image "${HUTCH_TEST_IMAGES}$1" --network none "${@:2}"; }

make_project_on_tmpfs() {
    project=$(mktemp -d /dev/shm/project-XXXXXX)
    trap 'rm -r "$project"' EXIT
    chmod 755 "$project"
    echo old >"$project/file"
}

test_new_files_belong_to_the_projects_owner() {
    install -d -o tester -g tester project
    local image
    for image in busybox user; do
        run_with $image -v project:/workspace -- touch $image
        same "$(stat -c %U:%G project/$image)" tester:tester
    done
}

test_applied_files_belong_to_the_projects_owner() {
    install -d -o tester -g tester project
    hutch start --id box --image "${HUTCH_TEST_IMAGES}user" --review project:/workspace >/dev/null
    hutch exec box -- 'echo new >file'
    hutch apply box >/dev/null 2>&1
    same "$(cat project/file) by $(stat -c %U project/file)" "new by tester"
}

test_roots_writable_volume_on_tmpfs_is_refused() {
    [ "$(id -u)" = 0 ] || not_applicable "only root's volumes are idmapped"
    make_project_on_tmpfs
    refused "$project" run_with busybox -v "$project:/workspace" -- touch new
    echo "$err"
    has "$err" idmap
    has "$err" "normal user"
    same "$(ls "$project")" file
}

test_normal_users_writable_volume_on_tmpfs_works() {
    [ "$(id -u)" != 0 ] || not_applicable "root's is refused"
    make_project_on_tmpfs
    run_with busybox -v "$project:/workspace" -- touch new
    same "$(stat -c %U "$project/new")" tester
}

test_read_only_volume_on_tmpfs_works() {
    make_project_on_tmpfs
    same "$(run_with busybox -v "$project:/project:ro" -- cat /project/file)" old
}

run_tests "$@"
