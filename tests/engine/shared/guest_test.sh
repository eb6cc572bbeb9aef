#!/usr/bin/env bash
# The guest as a daemon, how it gets in, and containers that Mastra's provider made.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"

transport() { hutch info --json box | jq -r .transport; }
guests() { inside 'ps -o comm | grep -cx hutch-guest'; }

plant_as_mastra() {
    "$HUTCH_TEST_RIG" plant box "$(hutch config --image "$busybox" |
        jq '{"mastra.sandbox": "true", "mastra.sandbox.id": "box", "mastra.sandbox.config-hash": .configHash}')"
}

test_mastras_container_is_reconnected_and_a_changed_option_refused() {
    plant_as_mastra
    local before
    before=$($cli inspect box | jq -c '.[0] | .State.StartedAt // .status.startedDate')
    refused "other options" hutch start --id box --image "$busybox" -e CHANGED=1
    same "$($cli exec box ls -A /tmp)" ""
    same "$(hutch start --json --id box --image "$busybox" | jq -r .outcome) $(transport)" "connected link"
    same "$(inside 'ls /.hutch 2>&-; echo ok')" ok
    same "$(hutch info --json box | jq -r .config.image)" "$busybox"
    same "$(hutch info --json box | jq -r .network)" "outbound allowed, private addresses included"
    same "$($cli inspect box | jq -c '.[0] | .State.StartedAt // .status.startedDate')" "$before"
    hutch stop box
    same "$(inside echo again)" again
}

# The mounted guest is made to refuse what the guest of 0.1.0 refuses. Like a sandbox of that version, this
# one has no fence, whose installer would repair the file.
test_a_restart_replaces_a_guest_that_is_too_old() {
    export HUTCH_HOME=$PWD/home
    trap destroy_all EXIT
    box --allow-private all
    hutch stop box
    local mounted
    mounted=$(echo "$HUTCH_HOME"/programs/*/guest)
    mv "$mounted" "$mounted.real"
    printf '#!/bin/sh\n[ "$1" = attach-2 ] || exec /.hutch/guest.real "$@"\nexit 1\n' >"$mounted"
    chmod 755 "$mounted"
    has "$(inside 'cat /proc/$PPID/cmdline | tr "\0" " "')" "/tmp/.hutch-guest-"
    same "$(transport)" link
}

test_foreign_container_is_left_untouched() {
    "$HUTCH_TEST_RIG" plant box '{}'
    refused "leaves it alone" hutch start --id box --image "$busybox"
    refused "leaves it alone" hutch destroy --force box
    same "$($cli exec box ls -A /tmp)" ""
    "$HUTCH_TEST_RIG" remove box
}

test_many_clients_that_connect_at_once_share_one_daemon() {
    plant_as_mastra
    local pids=() pid
    for pid in 1 2 3 4 5 6; do
        inside true 2>>warnings &
        pids+=($!)
    done
    for pid in "${pids[@]}"; do wait "$pid"; done
    same "$(guests)$(cat warnings)" 1
}

test_guest_runs_as_an_ordinary_user_on_a_read_only_root() {
    box -u agent --read-only --cap-drop ALL --tmpfs /workspace
    same "$(inside 'touch mine && id -un') $(transport)" "agent link"
    refused "cannot run as user 0" hutch exec -u root box -- true
}

test_killed_guest_is_replaced_and_its_commands_end() {
    box
    refused "unknown" inside 'killall -9 hutch-guest; setsid sleep 60 & sleep 60'
    same "$(inside 'ps -o args | grep -cx "sleep 60"; :') $(guests)" "0 1"
}

test_late_client_spares_a_sandbox_that_was_restarted() {
    box
    hutch exec box -- sleep 60 2>/dev/null &
    eventually inside 'ps -o args | grep -x "sleep 60"'
    kill -STOP $!
    "$HUTCH_TEST_RIG" kill_container box
    inside 'sleep 500 & until ps -o args | grep -qx "sleep 500"; do :; done'
    kill -CONT $!
    run wait $!
    same $status 125
    inside 'ps -o args | grep -qx "sleep 500"'
}

test_exec_transport_survives_ordinary_signals_and_leaves_volumes_alone() {
    mkdir -p shared/empty
    box --transport exec -v shared:/data -w /data/empty -u agent -l 'hutch.id="a\u003db"'
    same "$(stat -c %u shared/empty)" "$(id -u)"
    run inside 'trap "" TERM; kill 0; echo done'
    same "$status $out" "0 done"
}

test_cut_relay_ends_only_its_own_command() {
    box
    inside 'sleep 500 & until ps -o args | grep -qx "sleep 500"; do :; done'
    refused "unknown" inside 'sleep 0.1; killall -9 hutch-attach; sleep 60'
    eventually inside '! ps -o args | grep -x "sleep 60"'
    same "$(inside 'ps -o args | grep -x -e "sleep 500" -e "sleep 60"')" "sleep 500"
}

test_daemon_that_cannot_see_our_files_gets_the_guest_streamed() {
    # As with a remote daemon, the guest's directory does not exist there.
    printf '#!/bin/bash\nexec %s "${@/programs/elsewhere}"\n' "$cli" >remote
    chmod +x remote
    refused "--allow-private all" box --container-binary ./remote
    refused "-e no_proxy=" box --container-binary ./remote --allow-host localhost:8000
    box --container-binary ./remote --allow-private all
    same "$(transport) $(inside 'ls -A /tmp | cut -c1-12')" "link .hutch-guest"
}

test_damaged_or_unfitting_guest_gives_way_to_the_exec_transport() {
    plant_as_mastra
    hutch start --id box --image "$busybox" --transport exec >/dev/null
    same "$(transport)" exec
    # Rewrites the script that receives the guest.
    printf '#!/bin/bash\nexec %s "${@/$FROM/$TO}"\n' "$cli" >odd
    chmod +x odd
    local exec=(hutch exec --transport link --container-binary ./odd box -- 'exit 124')
    FROM='exec cat' TO='exec tr a b <' run "${exec[@]}"
    has "$status $err" "124 hutch: warning: no guest runs in the sandbox (the copy that was streamed in has the wrong hash)"
    FROM='uname -m' TO='echo riscv64; head -c $1 >/dev/null; exit 1' run "${exec[@]}"
    has "$status $err" "no guest for the container's CPU, riscv64"
}

test_doctor_tests_the_link() {
    same "$(hutch doctor --json --image "$busybox" | jq -c '[.ok, [.checks[].name]]')" \
        '[true,["engine","state","program","service","sandbox"]]'
    same "$("$HUTCH_TEST_RIG" names)" ""
}

run_tests "$@"
