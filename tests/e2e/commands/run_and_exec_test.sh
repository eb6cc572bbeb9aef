#!/usr/bin/env bash
# The verbs run and exec.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

box() { hutch start --id box --image host "$@" >/dev/null; }
stopped() { [ "$(hutch list --json | jq -r '.[0].status')" = stopped ]; }
inside() { hutch exec box -- "$@"; }

test_run_gives_the_commands_output_and_code_and_leaves_nothing() {
    run hutch run --image host -- 'echo out; echo err >&2; exit 7'
    same "$status $out $err" "7 out err"
    same "$(leftovers)" ""
}

test_one_word_is_a_line_and_several_are_an_argv() {
    box
    same "$(inside 'echo $((1+1))')" 2
    same "$(inside echo '$((1+1))' --json)" '$((1+1)) --json'
    run hutch exec --argv box -- 'echo hi'
    same $status 127
    run hutch run --image "${HUTCH_TEST_IMAGES}shell-less" -- echo
    same "$status $err" "0 "
}

test_command_options_apply_to_one_command() {
    box -e A=sandbox
    export COPIED=from-caller
    same "$(hutch exec -e A=call -eCOPIED -w /tmp box -u host -- 'echo $A $COPIED $PWD')" "call from-caller /tmp"
    same "$(inside 'echo $A ${COPIED-unset} $PWD')" "sandbox unset /workspace"
    same "$(hutch exec --merge-stderr box -- 'echo 1; echo 2 >&2; echo 3' 2>/dev/null | xargs)" "1 2 3"
    refused "/missing" hutch exec -w /missing box -- true
    same "$(hutch exec -t box -- tty)" $'/dev/pts/0\r'
}

test_stdin_is_passed_only_with_i() {
    box
    head -c 3000000 /dev/urandom >data
    hutch exec -i box -- cat <data >copy
    cmp data copy
    same "$(inside 'wc -c' <data)" 0
    same "$({ yes || true; } | hutch exec -i box -- head -n 1)" y
}

test_stdin_survives_the_retry_in_an_image_with_no_shell() {
    head -c 1000000 /dev/urandom >data
    hutch run -i --image "${HUTCH_TEST_IMAGES}shell-less" -- cat <data >copy
    cmp data copy
}

test_timeout_exits_124() {
    box --timeout 200ms
    run inside sleep 9
    same "$status $err" "124 "
    hutch exec --timeout 0 box -- sleep 0.4
    run hutch run --image host --timeout 1.5 --json -- 'echo so far; sleep 9'
    same "$status $(jq -c '[.exitCode, .timedOut, .killed, .success, .stdout]' <<<"$out")" \
        '124 [124,true,true,false,"so far\n"]'
}

test_json_has_every_field() {
    run hutch run --json --image host -- 'printf "a\377\000b"; echo e >&2'
    same "$(jq -r 'keys | join(" ")' <<<"$out")" "executionTimeMs exitCode killed notStarted oomKilled sandboxId signal stderr \
stderrDroppedBytes stderrTruncated stdout stdoutDroppedBytes stdoutTruncated stopped success timedOut"
    same "$(jq -c '.stdout | explode' <<<"$out") $err" "[97,65533,0,98] "
    run hutch exec --json nowhere -- true
    same "$status $(jq -r '.error | .code + " " + .reason' <<<"$out")" "125 not_found no_such_sandbox"
    run hutch start --json nowhere
    same "$status $(jq -r '.error | .code + " " + .reason' <<<"$out")" "125 not_found no_such_sandbox"
    run hutch run --bogus --json -- true
    same "$status $(jq -r '.error | .code + " " + .reason' <<<"$out")" "125 invalid unknown_option"
    run hutch run --json --image host --argv -- no-such-program
    same "$status $(jq .notStarted <<<"$out")" "127 true"
}

test_signal_ends_the_command_and_cleans_up() {
    local signal
    for signal in INT TERM HUP; do
        # A shell without job control would have its background jobs ignore INT.
        env --default-signal hutch run --id box --image host -- 'setsid sleep 600 & sleep 600' &
        eventually inside pgrep -x sleep
        kill -$signal $!
        run wait $! 2>/dev/null
        same $status $((128 + $(kill -l $signal)))
        same "$(leftovers)" ""
    done
}

test_closed_or_full_output_ends_the_command() {
    box
    run sh -c '{ hutch exec box -- "sleep 600 & yes"; echo $? >&2; } | head -n 1'
    same "$out $err" "y 141"
    run inside pgrep -x sleep
    same $status 1
    refused "No space left" sh -c 'hutch exec box -- echo lost >/dev/full'
    refused "output" sh -c 'hutch exec box -- echo lost >&-'
    refused "No space left" sh -c 'hutch list >/dev/full'
}

# After its first mebibyte, output takes another path into a pipe.
test_bulk_output_is_whole_and_ends_like_any_other() {
    box
    local expected
    expected=$(seq 1500000 | cksum)
    same "$(inside seq 1500000 | cksum)" "$expected"
    same "$(inside seq 1500000 | { dd bs=1M count=2 iflag=fullblock status=none; sleep 0.1; cat; } | cksum)" "$expected"
    inside seq 1500000 >>file
    same "$(cksum <file)" "$expected"
    run sh -c '{ hutch exec box -- yes; echo $? >&2; } | head -c 9000000 | wc -c'
    same "$out $err" "9000000 141"
    run sh -c '{ hutch exec --timeout 200ms box -- yes; echo $? >&2; } | cat >/dev/null'
    same "$err" 124
}

test_sandbox_of_a_killed_run_never_stays_up() {
    hutch run --id box --image host -- sleep 600 &
    eventually inside pgrep -x sleep
    kill -KILL $!
    wait $! 2>/dev/null || true
    eventually stopped
    hutch run --id box --image host -- true
    eventually stopped
}

test_run_destroys_only_what_it_created() {
    box
    inside touch kept
    run hutch run --id box --image host --timeout 1ms --json -- true
    same "$(jq 'has("stdout")' <<<"$out")" true
    same "$(inside 'sleep 0.1; ls')" kept
    run hutch run --image host --keep -- touch mine
    same "$(hutch info --json "${err##* }" | jq -r '"\(.status) \(.ephemeral)"')" "stopped false"
    same "$(hutch exec "${err##* }" -- ls)" mine
}

run_tests "$@"
