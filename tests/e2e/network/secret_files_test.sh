#!/usr/bin/env bash
# A sandbox does not start if it could read a secret's value in a mounted file.
# shellcheck source=tests/support/reviews.sh
. "$(dirname "$0")/../../support/reviews.sh"

export KEY=a-made-up-value
with_secret() { box --allow-host api.test --secret KEY@api.test "$@"; }

test_the_usual_files_of_a_project_are_searched() {
    make_project
    cd "$project"
    mkdir .tool
    local file
    for file in .envrc src/deep/.env.local .tool/settings.local.json settings.json prod.env mise.toml; do
        echo "OTHER_NAME=$KEY" >$file
        refused "could read the secret KEY, because '$PWD/$file' holds its value" with_secret --review .
        lacks "$err" $KEY
        refused "/$file' holds" with_secret -v .:/workspace
        rm $file
    done
    same "$(hutch list -q)" ""
}

test_every_kind_of_mount_is_searched() {
    mkdir '[other]'
    echo "KEY=$KEY" | tee '[other]/.env' >single
    refused "-v FILE:/lib2/.env:ro" with_secret -v './[other]:/lib2:ro'
    refused "-v FILE:/lib2/.env:ro" with_secret --mount "type=bind,source=$PWD/[other],target=/lib2"
    refused "'$PWD/single' holds" with_secret -v ./single:/etc/single:ro
}

test_a_file_that_the_sandbox_cannot_read_is_no_obstacle() {
    make_project
    echo "KEY=$KEY" | tee outside "$project/src/deep/.env" >"$project/.env"
    ln -s "$PWD/outside" "$project/.envrc"
    echo PORT=3000 >without-key
    with_secret --review "$project:/workspace" -v ./without-key:/workspace/.env:ro --tmpfs /workspace/src
    same "$(inside 'cat .env .envrc src/deep/.env 2>/dev/null; :')" PORT=3000
    same "$(or_none grep -rlF $KEY "$HUTCH_HOME")" ""
}

test_a_key_that_is_added_later_stops_the_next_start_and_no_work_is_lost() {
    make_project
    with_secret --review "$project:/workspace"
    inside 'echo work >new'
    hutch stop box
    echo "KEY=$KEY" >"$project/.env"
    refused "could read the secret KEY" with_secret --review "$project:/workspace"
    refused "could read the secret KEY" hutch exec box -- cat .env
    same "$(changes)" "added new"
    same "$(or_none grep -rlF $KEY "$HUTCH_HOME")" ""
    rm "$project/.env"
    with_secret --review "$project:/workspace"
    same "$(inside cat new)" work
}

run_tests "$@"
