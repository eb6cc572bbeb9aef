#!/usr/bin/env bash
# What a sandbox inherits from the one whose checkpoint it starts from.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"

config_of() { hutch info --json "$1" | jq -c ".config | $2"; }
outcome() { hutch start --json --id fork "$@" | jq -r .outcome; }
# Suites can share a state directory, so each test removes its checkpoints.
save() {
    trap 'hutch checkpoints --json | jq -r ".[].name" | xargs -r -n 1 hutch checkpoints rm' EXIT
    hutch checkpoint "$@"
}

view='echo $(id -u) $PWD $(ls) $(ls /sys/class/net | grep -x "lo\|eth0") $TOKEN'

test_a_fork_inherits_restrictions_and_no_grant() {
    needs limits
    needs many-users
    local pids_limit=(--pids-limit 99)
    [ "$HUTCH_ENGINE" != apple ] || pids_limit=()
    mkdir shared
    box --network none --user 1000 --memory 256M --cpus 1 "${pids_limit[@]}" --cap-drop SETFCAP --workdir /app \
        -e TOKEN=secret -v shared:/shared --cap-add SYS_PTRACE
    inside 'touch ready'
    save box saved
    same "$(hutch run --from saved -- "$view")" "1000 /app ready lo"
    hutch start --id fork --from saved >/dev/null
    save fork again
    hutch start --id grandchild --from again >/dev/null
    same "$(config_of grandchild '[.memory, .cpus, .pidsLimit, .capDrop, .capAdd // [], .volumes // {}, .env // {}]')" \
        "$(config_of box '[.memory, .cpus, .pidsLimit, .capDrop, [], {}, {}]')"
    has "$(hutch instructions fork)" "loopback only"
    same "$(hutch run --from saved --network default --user 0 --workdir /workspace -- "$view")" "0 /workspace eth0 lo"
    same "$(hutch run --from saved --cap-drop KILL -- 'grep CapBnd /proc/self/status')" \
        "$(hutch run --image "$busybox" --network none --cap-drop KILL --cap-drop SETFCAP -- 'grep CapBnd /proc/self/status')"
    refused "inherits the network 'none'" hutch start --from saved -p 8080:80
}

# told OPTION...: the lines about the image and the network that `hutch mcp` sends before any start.
told() {
    echo '{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {}}' | hutch mcp "$@" |
        jq -r .result.instructions | grep '^Image\|^Network'
}

test_a_model_is_told_the_image_that_a_fork_has() {
    box --network none
    save box saved
    local expected
    expected=$(hutch instructions box | grep '^Image\|^Network')
    has "$expected" "Image: $busybox"
    same "$(told --from saved)" "$expected"
    same "$(told --checkpoint-name saved)" "$expected"
    hutch start --id fork --from saved >/dev/null
    hutch checkpoints rm saved
    same "$(told --id fork --from saved)" "$expected"
    hutch start fork >/dev/null
    same "$(told --id fork)" "$expected"
}

test_a_fork_inherits_the_allowed_hosts() {
    box --allow-host a.example
    save box saved
    hutch start --id fork --from saved >/dev/null
    hutch stop fork
    same "$(hutch exec fork -- "$view") $(config_of fork .allowHosts)" '0 /workspace lo ["a.example"]'
    run hutch exec fork -- 'wget -q -O- http://b.example/'
    has "$err" 403
    has "$(cat "$(hutch info --json fork | jq -r .egressLog)")" b.example
    same "$(hutch run --from saved --network none -- 'echo "[$http_proxy]"')" "[]"
    refused 'inherits `allowHosts`' hutch start --from saved --dns 192.0.2.1
}

test_a_fork_of_a_read_only_sandbox_is_read_only() {
    [ "$HUTCH_ENGINE" != docker ] || not_applicable "Docker refuses noDns"
    box --read-only --no-dns --tmpfs /workspace
    save box saved
    hutch start --id fork --from saved >/dev/null
    run hutch exec fork -- touch /file
    has "$err $(config_of fork .noDns)" "Read-only file system true"
}

test_an_existing_sandbox_does_not_pass_for_a_fork() {
    box --network none
    save box saved
    hutch start --id open --image "$busybox" >/dev/null
    refused "other options (network)" hutch run --id open --from saved -- true
    run hutch run --id box --from saved -- true
    has "$status $err" "0 hutch: warning: the sandbox exists already"
}

test_the_host_network_is_not_inherited() {
    [ "$HUTCH_ENGINE" != apple ] || not_applicable "Apple refuses the host's network"
    box --network host
    save box saved
    hutch start --id fork --from saved >/dev/null
    same "$(config_of fork .network)" null
}

test_a_fork_reconnects_whatever_becomes_of_its_checkpoint() {
    box --network none --workdir /app
    save box saved
    same "$(outcome --from saved -e A=1)" created
    same "$(outcome --from saved -e A=1 --network none --workdir /app --image "$busybox")" connected
    hutch destroy box
    box --workdir /other
    save box saved
    hutch stop fork
    same "$(outcome --from saved -e A=1) $(hutch exec fork -- "$view")" "connected 0 /app lo"
    hutch checkpoints rm saved
    same "$(outcome --from saved -e A=1)" connected
    refused "other options (network)" hutch start --id fork --from saved -e A=1 --network default
    refused "other options (workingDir)" hutch start --id fork --from saved -e A=1 --workdir /workspace
}

run_tests "$@"
