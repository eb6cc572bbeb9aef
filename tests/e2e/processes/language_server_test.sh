#!/usr/bin/env bash
# Runs a real language server as a background process.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

message() { printf 'Content-Length: %d\r\n\r\n%s' "${#1}" "$1"; }
answered() { hutch logs box "$pid" 2>/dev/null | grep -F "\"id\":$1"; }

test_clangd_answers_over_stdin_and_stdout() {
    start_box --image host
    pid=$(hutch spawn box -- clangd)
    {
        message '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"rootUri":"file:///workspace","capabilities":{}}}'
        eventually answered 1
        message '{"jsonrpc":"2.0","id":2,"method":"shutdown"}'
        eventually answered 2
        message '{"jsonrpc":"2.0","method":"exit"}'
    } | hutch attach box "$pid" >answers 2>log
    same "$(sed 's/Content-Length.*//' answers | jq -r 'select(.id == 1).result.serverInfo.name')" clangd
}

run_tests "$@"
