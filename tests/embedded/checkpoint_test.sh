#!/usr/bin/env bash
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../support/engines.sh"

layers() { find "$HUTCH_HOME/embedded/layers" -mindepth 1 -maxdepth 1 | wc -l; }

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
        same "$(layers)" 1
        hutch destroy "copy$i"
    done
    same "$(layers) $(hutch checkpoints --json)" "0 []"
}

test_a_checkpoint_of_a_copy_has_both_generations() {
    local view='find /workspace /etc /bin/wc /bin/od ! -name hosts ! -name hostname ! -name resolv.conf 2>&- | sort | xargs stat -c "%n %F %a %u"; cat d/*/* 2>&-; :'
    box
    inside 'mkdir -p d/{a,b} d/kept d/replaced d/gone; echo 1 | tee d/kept/1 d/replaced/1 d/gone/1 file >/dev/null
        rm /bin/wc; cp /etc/passwd .; rm -r /etc; mkdir /etc; cp passwd /etc'
    local edit expected
    for edit in 'echo 2 >d/kept/2; rm -r d/replaced d/gone file /bin/od; mkdir d/replaced file /bin/wc; echo 2 >d/replaced/2; touch /etc/new' \
        'chmod 700 d; rm d/kept/1; echo 3 >d/gone' :; do
        expected=$(inside "$view")
        hutch checkpoint box chain
        hutch destroy box
        same "$(layers)" 1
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

run_tests "$@"
