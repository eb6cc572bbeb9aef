#!/usr/bin/env bash
# Two MCP servers edit one file while a command appends to it.
# shellcheck disable=SC2016 # single quotes hold lines for awk and for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

# edit_slots FIRST: a server edits every second slot in turn. Prints "SLOT TEXT" for each edit that
# it acknowledged. Half of the edits grow the file, and half shrink it.
edit_slots() {
    local slot new answer
    local request='{"jsonrpc": "2.0", "id": %d, "method": "tools/call", "params": {"name": "edit_file", "arguments": {"path": "shared", "old_string": "<%d old>", "new_string": "%s"}}}\n'
    coproc hutch mcp --id box --image "${HUTCH_TEST_IMAGES}busybox"
    for slot in $(seq "$1" 2 999); do
        if ((slot % 4 < 2)); then new="<$slot is now longer>"; else new="<$slot>"; fi
        # shellcheck disable=SC2059 # the format is the constant above
        printf "$request" "$slot" "$slot" "$new" >&"${COPROC[1]}"
        read -r answer <&"${COPROC[0]}"
        if [[ $answer == *'Replaced 1 occurrence'* ]]; then echo "$slot $new"; fi
    done
}

test_1000_edits_from_two_servers_lose_nothing_beside_an_appender() {
    start_box
    hutch exec box -- 'seq 0 999 | sed "s/.*/<& old>/" >shared'
    hutch exec --timeout 0 box -- 'n=0; until [ -e stop ]; do
        n=$((n + 1)); echo line $n >>shared || exit; usleep 500; done; echo $n' >appended &
    local appender=$! even odd accepted
    eventually hutch exec box -- grep line shared
    edit_slots 0 >even &
    even=$!
    edit_slots 1 >odd &
    odd=$!
    wait $even
    wait $odd
    hutch exec box -- touch stop
    wait $appender

    awk '{ slot = $1; sub(/^[0-9]+ /, ""); edited[slot] = $0 }
        END { for (i = 0; i < 1000; i++) print (i in edited ? edited[i] : "<" i " old>") }' even odd >expected
    seq -f 'line %.0f' "$(cat appended)" >>expected
    hutch cp box:shared actual
    accepted=$(cat even odd | wc -l)
    echo "    $accepted of 1000 edits were accepted, beside $(cat appended) appended lines"
    cmp -s expected actual ||
        fail "lost $(grep -vxFf actual expected | grep -c '^<') edits and $(grep -vxFf actual expected | grep -c ^line) lines"
    [ "$accepted" -ge 900 ]
}

run_tests "$@"
