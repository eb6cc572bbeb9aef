#!/usr/bin/env bash
# Runs the manual's blocks of code as they stand. Only images and endless commands have stand-ins.
# shellcheck disable=SC2016 # single quotes hold lines for other shells
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

project=$(cd "$(dirname "$0")/../../.." && pwd)
# shellcheck source=tests/support/manual.sh
. "$project/tests/support/manual.sh"
# shellcheck source=tests/support/mcp.sh
. "$project/tests/support/mcp.sh"

# Each line gives a page, the number of a block in it, and the test that runs the block.
places='
README.md                1 tests/system/bare
README.md                2 tests/e2e/agent/agent_guide_test.sh
README.md                3 tests/e2e/servers
README.md                4 tests/e2e/mastra
README.md                5 tests/e2e/python
README.md                6 here
docs/agents.md           1 tests/e2e/agent/agent_guide_test.sh
docs/agents.md           2 tests/e2e/agent/agent_guide_test.sh
docs/architecture.md     1 a drawing
docs/c-api.md            1 tests/system/install/install_test.sh
docs/c-api.md            2 tests/system/install/install_test.sh
docs/checkpoints.md      1 here
docs/cli.md              1 here
docs/files-and-ports.md  1 here
docs/files-and-ports.md  2 here
docs/from-apple.md       1 tests/e2e/mastra
docs/guides/cluster.md       1 tests/engine/kubernetes
docs/guides/cluster.md       2 tests/engine/kubernetes
docs/guides/cluster.md       3 tests/engine/kubernetes
docs/guides/cluster.md       4 tests/engine/kubernetes
docs/guides/cluster.md       5 tests/engine/kubernetes
docs/guides/cluster.md       6 tests/engine/kubernetes
docs/guides/cluster.md       7 tests/engine/kubernetes
docs/guides/coding-agent.md  1 tests/e2e/agent/agent_guide_test.sh
docs/guides/coding-agent.md  2 tests/e2e/agent/agent_guide_test.sh
docs/guides/coding-agent.md  3 tests/e2e/agent/agent_guide_test.sh
docs/guides/coding-agent.md  4 tests/e2e/agent/agent_guide_test.sh
docs/guides/coding-agent.md  5 tests/e2e/agent/agent_guide_test.sh
docs/guides/coding-agent.md  6 tests/e2e/agent/agent_guide_test.sh
docs/guides/mac.md           1 tests/system/manual/mac_guide_test.sh
docs/guides/mac.md           2 tests/system/manual/mac_guide_test.sh
docs/guides/mac.md           3 tests/system/manual/mac_guide_test.sh
docs/guides/mac.md           4 tests/system/manual/mac_guide_test.sh
docs/guides/mastra.md        1 tests/e2e/mastra
docs/guides/mastra.md        2 tests/e2e/mastra
docs/guides/mastra.md        3 tests/e2e/mastra
docs/guides/mastra.md        4 tests/e2e/mastra
docs/guides/mastra.md        5 tests/e2e/mastra
docs/guides/mastra.md        6 tests/e2e/mastra
docs/guides/mastra.md        7 tests/e2e/mastra
docs/guides/mcp-clients.md   1 here
docs/guides/mcp-clients.md   2 here
docs/guides/mcp-clients.md   3 tests/clients
docs/guides/mcp-clients.md   4 tests/clients
docs/guides/mcp-clients.md   5 tests/clients
docs/guides/mcp-clients.md   6 tests/clients
docs/guides/mcp-clients.md   7 tests/clients
docs/guides/mcp-clients.md   8 tests/clients
docs/guides/mcp-clients.md   9 tests/clients
docs/guides/mcp-clients.md  10 here
docs/guides/mcp-clients.md  11 here
docs/guides/python-evals.md  1 tests/e2e/python
docs/guides/python-evals.md  2 tests/e2e/python
docs/guides/python-evals.md  3 tests/e2e/python
docs/guides/python-evals.md  4 tests/e2e/python
docs/guides/python-evals.md  5 tests/e2e/python
docs/install.md          1 tests/system/install/install_test.sh
docs/install.md          2 needs a Mac
docs/mastra.md           1 tests/e2e/mastra
docs/mastra.md           2 tests/e2e/mastra
docs/mcp.md              1 here
docs/processes.md        1 here
docs/python.md           1 tests/e2e/python
docs/python.md           2 tests/e2e/python
docs/python.md           3 tests/e2e/python
docs/review.md           1 here
docs/secrets.md          1 here
docs/secrets.md          2 here
docs/serve.md            1 here
docs/serve.md            2 here
docs/testing.md          1 here'

test_every_block_has_a_place() {
    same "$(cd "$project" && awk '/^```/ && (inside = !inside) { print FILENAME, ++count[FILENAME] }' README.md docs/{,guides/}*.md | sort)" \
        "$(awk 'NF { print $1, $2 }' <<<"$places" | sort)"
}

# Each image is replaced by busybox with these programs. A command that a person would end with Ctrl-C
# is ended after its first line of output.
mkdir -p "$HUTCH_TEST_DIR/stand-ins"
for program in npm make apt-get; do
    printf '#!/bin/sh\necho started\n[ "$1" = update ] || exec sleep 600\n' >"$HUTCH_TEST_DIR/stand-ins/$program"
    chmod +x "$HUTCH_TEST_DIR/stand-ins/$program"
done

hutch() {
    local word words=()
    for word; do
        case $word in
        debian:12 | python:3*)
            words+=("${HUTCH_TEST_IMAGES}busybox" -v "$HUTCH_TEST_DIR/stand-ins:/opt/x:ro")
            [ "${words[1]}" = --engine ] || words[-3]=oci:$HUTCH_TEST_DIR/images:busybox
            ;;
        *) words+=("${word/#\/path\/to/$PWD}") ;;
        esac
    done
    case "$1 ${2-}" in
    forward* | "logs -f")
        command hutch "${words[@]}" >first-line &
        eventually grep . first-line
        kill $!
        rm first-line
        ;;
    *) command hutch "${words[@]}" ;;
    esac
}

less() { cat; }
export HUTCH_ENGINE=embedded

test_readme() {
    eval "$(block README.md 6)" >/dev/null
    has "$(cat about)" Linux
}

test_files_ports_and_processes() {
    hutch start --id work --image debian:12
    mkdir src
    hutch exec work -- 'mkdir dist; touch dist/page; echo report >report.txt'
    same "$(eval "$(block docs/files-and-ports.md 1)")" report
    [ -e site/page ]
    hutch exec work -- test -d src
    eval "$(block docs/files-and-ports.md 2)"
    eval "$(block docs/processes.md 1)" >/dev/null
    same "$(hutch ps --json work | jq '.[0].killed')" true
}

test_config_and_servers() {
    block docs/cli.md 1 >sandbox.json
    mkdir project data
    sed -i "s|/srv/data|$PWD/data|" sandbox.json
    same "$(hutch config --config sandbox.json | jq .config.timeout)" 60000
    eval "$(block docs/mcp.md 1)"
    same "$(eval "$(block docs/serve.md 2)" | jq -c keys)" '["description","params","result"]'
    coproc command hutch serve
    local arrow message answer
    while read -r arrow message; do
        if [ "$arrow" = → ]; then
            echo "$message" >&"${COPROC[1]}"
        else
            read -r -u "${COPROC[0]}" answer
            jq -e --argjson part "${message/,…/}" 'contains($part)' <<<"$answer" >/dev/null
        fi
    done < <(block docs/serve.md 1)
}

# tests/clients gives the blocks in between to the real clients.
test_guide_to_mcp_clients() {
    local page=docs/guides/mcp-clients.md
    mkdir project
    block $page 1 | sed "s|/path/to|$PWD|; s|node:22-slim|oci:$HUTCH_TEST_DIR/images:busybox|" >sandbox.json
    eval "$(block $page 2)" >/dev/null
    start_mcp --config "$PWD/sandbox.json"
    tool_says 1000 execute_command '{command: "echo Fixed. >NOTES; id -u"}'
    same "$(ls project)" ""
    has "$(eval "$(block $page 10)" 2>/dev/null)" +Fixed.
    same "$(cat project/NOTES)" Fixed.
    echo Mine. >project/mine
    hutch stop myproject
    tool_says Mine. read_file '{path: "mine"}'
    stop_mcp
    eval "$(block $page 11)"
    same "$(hutch list -q)" ""
}

test_review_and_checkpoints() {
    eval "$(block docs/review.md 1)" >/dev/null 2>&1
    same "$(ls) $(cat NOTES)" "NOTES Fixed."
    eval "$(block docs/checkpoints.md 1)" >printed
    has "$(cat printed)" +solved
    same "$(tail -n 1 printed)" ready
}

test_secrets() {
    has "$(eval "$(block docs/secrets.md 1)")" hutch-secret-
    local words
    mapfile -t words < <(block docs/secrets.md 2 | jq -r '.mcpServers.hutch.args[]')
    hutch "${words[@]}" --image debian:12
}

test_testing() {
    mkdir -p checkout
    ln -s "$HUTCH_TEST_BUILD" checkout/build
    ln -s "$project/tests" checkout/tests
    (cd checkout && eval "$(block docs/testing.md 1)") >/dev/null 2>&1
}

run_tests "$@"
