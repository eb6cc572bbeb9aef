#!/usr/bin/env bash
# Tests very long lists of options, and what happens when a resource limit is reached.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"

test_an_env_file_is_refused_at_its_first_line_too_many() {
    seq 10000 | sed 's/.*/V&=&/' >many.env
    refused "many.env, line 4097: option 'env': must have at most 4096 entries" hutch config --env-file many.env
    head -n 4096 many.env >most.env
    refused "at most 4096 entries" hutch config --env-file most.env -e ONE=more
    box --network none --env-file most.env -e V7=flag
    same "$(hutch exec -e V8=call box -- 'env | grep -c ^V; echo $V1 $V7 $V8 $V4096' | xargs)" "4096 1 flag call 4096"
}

test_a_sandbox_has_at_most_256_mounts() {
    mkdir volume
    jq -n '{tmpfs: [range(256) | "/t\(.)"]}' >most.json
    refused "257 entries together, and a sandbox takes at most 256" box --config most.json -v "$PWD/volume:/volume"
    box --network none --config most.json
    same "$(inside grep -c hutch-tmpfs /proc/mounts)" 256
}

test_a_sandbox_that_runs_out_of_descriptors_names_the_limit() {
    (ulimit -n 100 && box --network none)
    for _ in {1..50}; do
        run hutch spawn box -- sleep 600
        [ "$status" = 0 ] || break
    done
    refused 'limit of 100 open files (`ulimit -n`)' hutch spawn box -- sleep 600
    refused 'limit of 100 open files (`ulimit -n`)' hutch exec -i box -- true
}

test_a_client_that_runs_out_of_descriptors_names_the_limit() {
    refused 'limit of 12 open files; raise `ulimit -n`' \
        bash -c 'ulimit -n 12 && exec hutch run --image host --network none -- true'
}

run_tests "$@"
