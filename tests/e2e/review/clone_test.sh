#!/usr/bin/env bash
# The private copy of a project that a review volume mounts: its place, its owners and its lifetime.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/reviews.sh
. "$(dirname "$0")/../../support/reviews.sh"

hash_of() { hutch config "$@" | jq -r .configHash; }

test_a_project_without_a_path_is_mounted_at_the_working_directory() {
    make_project
    cd "$project"
    box --network none --review . -w /srv/app
    same "$(inside 'pwd; cat src/b; echo new >made')" $'/srv/app\nb'
    same "$(changes)" "added made"
    has "$(hutch instructions box)" "/srv/app is a copy of the host's $PWD"
    same "$(hash_of --review .)" "$(hash_of --review .:/workspace)"
    same "$(hash_of --review "$PWD:." -w /w)" "$(hash_of --review .:/w -w /w)"
    echo '{"reviewVolumes": {"src": "."}, "workingDir": "/from-file"}' >../config.json
    same "$(hash_of --config ../config.json -w /w)" "$(hash_of --review src:/w -w /w)"
    refused "with an absolute PATH" hutch config --review .:relative
    refused "with an absolute PATH" hutch config -v .
    refused "with an absolute PATH" hutch config -v .:.
    refused "nothing can be mounted at \`workingDir\`" hutch config --review . -w /a:b
    refused "the container itself needs '/'" hutch start --image "$busybox" --review . -w /
}

test_a_fork_holds_nothing_of_a_review_volume_and_mounts_at_its_inherited_directory() {
    needs checkpoints
    make_project
    cd "$project"
    box --network none --review . -w /srv/app
    inside 'echo new >made; echo own >/own'
    hutch checkpoint box saved >/dev/null
    same "$(hutch run --from saved -- 'cat /own; ls -A /srv/app')" own
    same "$(hutch run --from saved --review . -- 'pwd; ls' | xargs)" "/srv/app a src"
    hutch checkpoints rm saved
}

run_tests "$@"
