#!/usr/bin/env bash
# Many requests at once, for the sanitizers' sake. The Node tests in this folder check what the servers do.
# shellcheck disable=SC2016 # single quotes hold lines for jq
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

# requests COUNT FILTER: one for each $i.
requests() { jq -cn "range($1) as \$i | {jsonrpc: \"2.0\", id: \$i} + ($2)"; }

test_serve_answers_requests_side_by_side() {
    start_box
    coproc hutch serve 2>complaints
    local server=$! input=${COPROC[1]} output
    exec {output}<&"${COPROC[0]}"
    requests 1 '{method: "sandbox.open", params: {id: "box"}}' >&"$input"
    read -r -u "$output"
    requests 200 '[{method: "sandbox.exec", params: {command: "echo \($i)", streamOutput: true}},
        {method: "file.write", params: {path: "f\($i)", data: "aGk="}}, {method: "process.spawn", params: {command: "true"}},
        {method: "tool.call", params: {name: "list_files"}}][$i % 4] | .params.sandbox = 1' >&"$input"
    exec {input}>&-
    same "$(jq -s 'map(select(.result)) | length' <&"$output")" 200
    wait "$server"
    same "$(cat complaints)" ""
}

test_mcp_takes_calls_and_cancels_side_by_side() {
    {
        requests 32 '{method: "tools/call", params: {name: "execute_command", _meta: {progressToken: $i},
            arguments: {command: "echo up; sleep \($i % 2 * 600)"}}}'
        eventually answered 16
        requests 32 '{method: "notifications/cancelled", params: {requestId: $i}}' | jq -c 'del(.id)'
    } | hutch mcp --image "${HUTCH_TEST_IMAGES}busybox" >answers 2>complaints
    answered 16
    same "$(cat complaints) $(hutch list --json)" " []"
}

answered() { [ "$(grep -c 'Exit code 0' answers)" = "$1" ]; }

run_tests "$@"
