#!/usr/bin/env bash
# What hutch hands to an engine that is a command-line program.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"

test_env_stays_out_of_every_argv_and_the_programs_environment() {
    # Each call of the program notes the command lines of all processes, and its own environment.
    printf '#!/bin/sh\ncat /proc/[0-9]*/cmdline >>%q/argvs 2>&-; env >>%q/environments\nexec %s "$@"\n' "$PWD" "$PWD" "$cli" >spy
    chmod +x spy
    local word=s3cr$$
    export ONE=" a $word # \"b\" " MANY=$'1\n'$word$'\r\n\xe2\x80\xa8=3\n' CALL=call$word HOST_ONLY=leak http_proxy=http://127.0.0.1:1
    local expected="[$ONE][$MANY][$CALL][/nowhere:/bin][]"
    box --container-binary ./spy -e ONE -e MANY -e PATH=/nowhere:/bin -e DOCKER_HOST=unix:///nowhere -e LD_PRELOAD=/nowhere.so
    local transport
    for transport in link exec; do
        same "$(hutch exec --transport $transport -e CALL box -- 'printf "[%s]" "$ONE" "$MANY" "$CALL" "$PATH" "$HOST_ONLY$http_proxy"')" "$expected"
    done
    has "$(tr '\0' ' ' <argvs)" --env-file
    lacks "$(tr '\0' ' ' <argvs)" "$word"
    lacks "$(cat environments)" nowhere
    refused "LD_PRELOAD has several lines" hutch start --image "$busybox" -e $'LD_PRELOAD=a\nb'
    refused "DOCKER_HOST has several lines" hutch start --image "$busybox" -e $'DOCKER_HOST=a\nb'
    refused "env files" hutch start --image "$busybox" -e $'HOST*=a\nb'
}

test_images_are_pulled_listed_and_removed() {
    local image=${HUTCH_TEST_IMAGES}entrypoint
    has "$(script -qec "hutch pull $image" /dev/null)" "pulling $image"
    has "$(hutch images --json | jq -r '.[].reference')" "$image"
    hutch images rm "$image"
    refused "no image" hutch images rm "$image"
    refused "cannot get image" hutch start --image "${HUTCH_TEST_IMAGES}absent"
    refused "only the embedded engine takes" hutch start --image host
    refused "was not found" hutch start --image "$busybox" --container-binary no-such-program
    same "$("$HUTCH_TEST_RIG" names)" ""
}

test_prune_takes_only_the_sandbox_of_a_killed_run() {
    box
    hutch stop box
    hutch run --id abandoned --image "$busybox" -- 'touch /tmp/up; sleep 60' &
    eventually hutch exec abandoned -- test -e /tmp/up
    same "$(hutch prune --json | jq -c .removed)" "[]"
    kill -KILL $!
    wait $! 2>/dev/null || true
    eventually sh -c '! "$HUTCH_TEST_RIG" is_running abandoned'
    same "$(hutch prune --json | jq -c '[.removed[].name]')" '["abandoned"]'
    same "$("$HUTCH_TEST_RIG" names)" box
}

test_list_prints_no_word_that_means_a_sandbox_of_another_engine() {
    start_box
    hutch start --engine embedded --id box --image host --network none >/dev/null
    run hutch list -q
    hutch destroy --engine embedded box
    same "$status $out" "125 "
    has "$err" "'box' is left out"
    same "$(hutch list -q)" box
}

run_tests "$@"
