# shellcheck shell=bash
# One `hutch mcp` for a shell test, whose tools are called one at a time.

# start_mcp OPTION...
start_mcp() {
    mkfifo mcp-requests mcp-answers
    hutch mcp "$@" <mcp-requests >mcp-answers &
    mcp_pid=$!
    exec {mcp_requests}>mcp-requests {mcp_answers}<mcp-answers
}

stop_mcp() {
    exec {mcp_requests}>&-
    wait "$mcp_pid"
}

# tool NAME ARGUMENTS: prints the text of the result. ARGUMENTS is an object in jq's syntax.
tool() {
    local answer
    jq -cn --arg name "$1" "{jsonrpc: \"2.0\", id: 1, method: \"tools/call\", params: {\$name, arguments: ($2)}}" >&"$mcp_requests"
    read -r -t 60 -u "$mcp_answers" answer
    jq -er '.result.content[0].text' <<<"$answer"
}

# tool_says WORDS NAME ARGUMENTS
tool_says() { [[ $(tool "$2" "$3") == *"$1"* ]]; }
