#!/usr/bin/env bash
# Checkpoints on the embedded engine: its layers, its pause, and damaged files. What every engine
# must do is in tests/contract/checkpoint_test.c.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"
# shellcheck source=tests/support/layers.sh
. "$(dirname "$0")/../../support/layers.sh"

test_ten_sandboxes_share_a_checkpoint_and_nothing_else() {
    box -e TOKEN=a-secret-value --tmpfs /scratch
    inside 'echo base >shared; touch /scratch/lost; rm /bin/wc; ln shared twin'
    same "$(hutch checkpoint --json box 'a/../name' | jq -r '.name, .image')" "a/../name"$'\n'"$busybox"
    inside 'echo later >shared'
    local i pids=()
    for i in {0..9}; do
        hutch start --id "copy$i" --from 'a/../name' --network none >/dev/null &
        pids+=($!)
    done
    for i in {0..9}; do
        wait "${pids[i]}"
        hutch exec "copy$i" -- "echo $i >>shared; touch own$i"
    done
    same "$(grep -rl a-secret-value "$HUTCH_HOME"/embedded/{layers,checkpoints} 2>/dev/null || true)" ""
    same "$(hutch info --json copy0 | jq -r .config.image)" "$busybox"
    hutch start --id copy0 --from 'a/../name' --network none --image "$busybox" >/dev/null
    hutch checkpoints rm 'a/../name'
    hutch stop copy9
    hutch prune >/dev/null
    for i in {0..9}; do
        same "$(hutch exec "copy$i" -- 'echo * $(cat shared twin /etc/hostname) $TOKEN; ls /bin/wc /scratch/lost 2>&-; :')" \
            "own$i shared twin base $i base copy$i"
        same "$(layer_count)" 1
        hutch destroy "copy$i"
    done
    same "$(layer_count) $(hutch checkpoints --json)" "0 []"
}

test_a_checkpoint_of_a_fork_has_both_generations() {
    local view='find /workspace /etc /bin/wc /bin/od ! -name hosts ! -name hostname ! -name resolv.conf ! -name gitconfig 2>&- | sort | xargs stat -c "%n %F %a %u"; cat d/*/* 2>&-; :'
    box
    inside 'mkdir -p d/{a,b} d/kept d/replaced d/gone; echo 1 | tee d/kept/1 d/replaced/1 d/gone/1 file >/dev/null
        rm /bin/wc; cp /etc/passwd .; rm -r /etc; mkdir /etc; cp passwd /etc'
    local edit expected generations=0
    for edit in 'echo 2 >d/kept/2; rm -r d/replaced d/gone file /bin/od; mkdir d/replaced file /bin/wc; echo 2 >d/replaced/2; touch /etc/new' \
        'chmod 700 d; rm d/kept/1; echo 3 >d/gone' :; do
        expected=$(inside "$view")
        hutch checkpoint box chain
        hutch destroy box
        same "$(layer_count)" $((++generations))
        box --checkpoint-name chain --from unused
        same "$(inside "$view")" "$expected"
        inside "$edit"
    done
    hutch checkpoints rm chain
}

# The writer keeps `first` at most one ahead of `second`, with many files between them.
test_a_running_sandbox_is_saved_at_one_moment() {
    box
    inside 'mkdir a m z; seq 300 | (cd m; xargs touch); touch a/first z/second'
    local pid first second
    pid=$(hutch spawn box -- 'while :; do echo >>a/first; echo >>z/second; done')
    for _ in 1 2 3; do
        hutch checkpoint box moment &
        same "$(inside echo answers)" answers
        wait $!
        read -r first second < <(hutch run --from moment --network none -- 'echo $(wc -c <a/first) $(wc -c <z/second)')
        [[ $second -gt 0 && $((first - second)) == [01] ]] || fail "$first and $second"
    done
    eventually inside "[ \$(wc -c <z/second) -gt $((second + 1000)) ]"
    hutch kill box "$pid"
    hutch stop box
    hutch checkpoint box moment
    same "$(hutch list --json | jq -r '.[].status')" stopped
    hutch checkpoints rm moment
}

test_commands_that_begin_during_a_save_only_wait() {
    box --network none
    local pids=() pid
    for _ in 1 2 3; do
        (while [ ! -e enough ]; do inside true; done) &
        pids+=($!)
    done
    for _ in {1..25}; do hutch checkpoint box busy || break; done 2>errors
    touch enough
    for pid in "${pids[@]}"; do wait "$pid"; done
    same "$(cat errors)" ""
    hutch checkpoints rm busy
}

test_a_checkpoint_keeps_its_image_and_refusals_say_why() {
    refused "no checkpoint 'none'" hutch start --from none
    refused "no checkpoint 'none'" hutch checkpoints rm none
    refused "no sandbox 'none'" hutch checkpoint none name
    box
    refused "1 to 1024 bytes" hutch checkpoint box ''
    hutch checkpoint box $'odd\e[1m'
    has "$(hutch checkpoints)" 'odd\x1b[1m'
    hutch destroy box
    refused "has the image '$busybox'" hutch start --image host --from $'odd\e[1m'
    refused "the checkpoint" hutch images rm "$(hutch pull "$busybox")"
    hutch prune >/dev/null
    hutch run --from $'odd\e[1m' -- true
    hutch checkpoints rm $'odd\e[1m'
    same "$(leftovers)" ""
}

# Begins a save as $saver, and returns once the sandbox is paused. Its copy waits for `open_gate`.
begin_gated_save() {
    mkdir tools
    cat >tools/cp <<END
#!/bin/sh
echo >>"$PWD/copies"
until [ -e "$PWD/gate" ]; do sleep 0.01; done
exec $(command -v cp) "\$@"
END
    chmod +x tools/cp
    PATH=$PWD/tools:$PATH hutch checkpoint box saved &
    saver=$!
    # shellcheck disable=SC2064 # the pid and the directory as they are now
    trap "touch '$PWD/gate'; kill -CONT $saver 2>&- || true" EXIT
    eventually test -e copies
}
open_gate() { touch gate; }

test_a_suspended_save_resumes_the_sandbox_when_its_copy_ends() {
    box --network none
    inside 'echo saved >file'
    begin_gated_save
    kill -STOP "$saver"
    open_gate
    hutch exec --timeout 20s box -- 'echo later >file'
    kill -CONT "$saver"
    wait "$saver"
    same "$(hutch run --from saved --network none -- cat file)" saved
    hutch checkpoints rm saved
}

test_a_killed_save_resumes_the_sandbox() {
    box --network none
    begin_gated_save
    kill -KILL "$saver"
    wait "$saver" 2>&- || true
    same "$(hutch exec --timeout 20s box -- echo runs)" runs
    same "$(hutch checkpoints --json)" "[]"
}

test_a_copy_is_repeated_if_the_pause_did_not_hold() {
    box --network none
    local pid
    pid=$(hutch spawn box -- sleep 600)
    begin_gated_save
    hutch kill --signal CONT box "$pid"
    open_gate
    wait "$saver"
    same "$(wc -l <copies)" 2
    same "$(hutch ps --json box | jq -c 'map(.running)')" "[true]"
    hutch checkpoints rm saved
}

test_a_sandbox_that_stops_during_the_copy_is_saved_as_it_ends() {
    box --network none
    hutch spawn box -- 'trap "echo last >file; exit" TERM; touch ready; while :; do sleep 1; done' >/dev/null
    eventually inside test -e ready
    begin_gated_save
    kill -TERM "$(cat "$HUTCH_HOME/embedded/containers/box/pid")"
    open_gate
    wait "$saver"
    same "$(wc -l <copies)" 1
    same "$(hutch run --from saved --network none -- cat file)" last
    hutch checkpoints rm saved
}

test_a_damaged_checkpoint_is_named_and_keeps_what_it_may_own() {
    # Other suites may have left images in this state directory.
    hutch prune >/dev/null
    box --network none
    inside 'echo kept >file'
    hutch checkpoint box bad
    hutch destroy box
    hutch start --id box --image host --network none >/dev/null
    hutch checkpoint box good
    hutch destroy box
    local file key damage
    file=$(checkpoint_file bad)
    key=$(basename "$file" .json)
    cp "$file" whole
    for damage in 'empty' '{}' 'del(.image)' '.layers[0].id = "00"' '.layers[0].id = ".."' '.layers = []' '.layers |= [limit(7; repeat(.[0]))]' '.name = "other"' '.identity.xattrPrefix = "x"'; do
        jq "$damage" whole >"$file"
        run hutch checkpoints
        same "$status" 0
        has "$out" good
        has "$err" "hutch checkpoints rm $key"
        run hutch prune
        same "$status $(layer_count)" "0 2"
        has "$err" "$file"
    done
    same "$(hutch checkpoints --json | jq -c 'map([.name, has("error")])')" "[[\"$key\",true],[\"good\",false]]"
    refused "is damaged" hutch start --checkpoint-name bad --from good
    hutch run --from good --network none -- true
    same "$(hutch images --json | jq length)" 1
    cp whole "$file"
    same "$(hutch run --from bad --network none -- cat file)" kept

    refused "no checkpoint" hutch checkpoints rm "$key"
    echo '{"name"' >"$file"
    hutch checkpoints rm "$key"
    same "$(layer_count)" 1
    : >"$(checkpoint_file good)"
    hutch checkpoints rm good
    same "$(layer_count) $(hutch checkpoints --json)" "0 []"
}

test_a_directory_in_the_place_of_a_checkpoint_can_be_removed() {
    mkdir -p "$(checkpoint_file odd)/below"
    touch "$(checkpoint_file odd)/below/file"
    same "$(hutch checkpoints --json | jq -c 'map(has("error"))')" "[true]"
    hutch checkpoints rm odd
    same "$(hutch checkpoints --json)" "[]"
}

test_the_identity_passes_from_a_sandbox_to_its_checkpoint_and_its_fork() {
    local prefix=user containers=$HUTCH_HOME/embedded/containers
    [ "$(id -u)" != 0 ] || prefix=trusted
    box --network none
    hutch checkpoint box saved
    hutch start --id fork --from saved >/dev/null
    same "$(jq -r .identity.xattrPrefix "$containers"/{box,fork}/container.json "$(checkpoint_file saved)" | xargs)" \
        "$prefix $prefix $prefix"
    hutch checkpoints rm saved
}

test_a_fork_has_its_own_names_and_name_servers() {
    local edit view='cat /etc/hostname; grep -c -e fork -e parent /etc/hosts; head -n 1 /etc/resolv.conf; cat /etc/kept; stat -c %a /etc'
    for edit in 'for f in hosts hostname resolv.conf; do echo parent >/etc/$f; done' \
        'rm /etc/hosts /etc/hostname /etc/resolv.conf' \
        'cp /etc/passwd .; rm -r /etc; mkdir /etc; cp passwd /etc; echo parent >/etc/resolv.conf'; do
        box
        inside "$edit; echo kept >/etc/kept; chmod 751 /etc"
        hutch checkpoint box edited
        hutch destroy box
        hutch start --id fork --from edited --dns 192.0.2.53 >/dev/null
        same "$(hutch exec fork -- "$view" | xargs)" "fork 1 nameserver 192.0.2.53 kept 751"
        hutch exec fork -- 'grep -q fork /etc/hosts && echo own >/etc/hosts'
        hutch stop fork
        same "$(hutch exec fork -- cat /etc/hosts)" own
        hutch destroy fork
    done
    same "$(hutch run --from edited --network none -- 'wc -c </etc/resolv.conf')" 0
    hutch checkpoints rm edited
}

run_tests "$@"
