#!/usr/bin/env bash
# Tests the double itself. Usage: tests/with_rig.sh apple build tests/engine/apple/double/self_test.sh
# shellcheck disable=SC2016 # single quotes hold lines for the container
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../../support/check.sh"

image=${HUTCH_TEST_IMAGES}busybox
rig() { "$HUTCH_TEST_RIG" "$@"; }
pull() { container image pull --progress none --scheme http "$@"; }
box() { container run -d --progress none --init --name box "$@" "$image" sleep 600 >/dev/null; }
inside() { container exec box sh -c "$1"; }
stalled() { ! timeout -s KILL 1 container exec box echo hello >/dev/null; }

# This replaces the function in check.sh, which needs hutch.
destroy_all() {
    rm -f "$HUTCH_TEST_DIR"/apple/switches/*
    container delete --all --force >/dev/null
    pull "$image"
}

# rejects STATUS WORDS ARGUMENT...
rejects() {
    run container "${@:3}"
    [[ $status == "$1" && $err == *"Error: "*"$2"* ]] || fail "${*:3}: got $status, '$err'"
}

test_grammar_and_values() {
    rejects 64 "Unknown option '--pull'" run --pull never "$image"
    rejects 64 "Unknown option" run -eA=b "$image"
    rejects 64 "Unknown option '--progress'" create --progress none "$image"
    rejects 64 "'1.5' is invalid" run --cpus 1.5 "$image"
    rejects 64 "--no-dns" run --no-dns --dns 127.0.0.1 "$image"
    rejects 64 "Missing value for '--entrypoint" run --entrypoint= -- "$image"
    rejects 64 "---x" exec box echo ---x
    rejects 70 "never" copy a box:/a
    rejects 1 "not a valid container ID" run --name x "$image" true
    rejects 1 "invalid label format" run -l a=b=c "$image" true
    rejects 1 "200 MiB" run -m 199m "$image" true
    rejects 1 "invalid volume format" run -v /a:b:/c:ro "$image" true
    rejects 1 "unknown directive" run --mount source=/a,b,target=/c "$image" true
    rejects 1 "not a directory" run --mount source=/etc/passwd,target=/c "$image" true
    rejects 1 "invalid publish" run -p 80 "$image" true
    rejects 1 "network bridge not found" run --network bridge "$image" true
    rejects 1 "bad protocol version" run "${HUTCH_TEST_IMAGES}missing" true
    rejects 1 "unsupported scheme auto" image pull --scheme auto "$image"
    rejects 1 "404 Not Found" run --scheme http "${HUTCH_TEST_IMAGES}missing" true
    rejects 1 "platform linux/s390x" run --arch s390x "$image" true
    rejects 1 "does not support required platforms" image pull --scheme http --arch s390x "$image"
    rejects 1 "find target executable nope" run -d "$image" nope
    same "$(rig names)" ""
}

test_life_cycle_and_json() {
    rig plant box '{"a": "b/c"}'
    has "$(container inspect box)" '"a" : "b\/c"'
    rejects 1 "already exists" run --name box "$image" true
    rejects 1 "can not be deleted" rm box
    container stop box box >/dev/null
    same "$(container ls --format json)" "[]"
    rejects 1 "is not running" exec box true
    container start box >/dev/null
    same "$(container ls --format json | jq -r '.[0].status.state')" running
    rig kill_container box
    same "$(container inspect box | jq -r '.[0].status.state')" stopped
    rig remove box
    rejects 1 "container not found: box" inspect box
    run container run --name once "$image" sh -c 'echo out; exit 7'
    same "$status $out $(container logs once)" "7 out out"
    has "$err" "Fetching image"
    same "$(echo in | container run -i --rm --progress none "$image" cat)" in
    container rm once >/dev/null
    same "$(container image list -q)" "$image"
    container image rm "$image" >/dev/null
    rejects 1 "image not found" image inspect "$image"
    rejects 1 "failed to delete one or more images" image rm "$image"
}

test_options_take_effect() {
    mkdir 'a: b' 'c, d'
    touch doomed
    box --mount 'source=a: b,target=/a,ro' -v './c, d:/c' --tmpfs /t --read-only \
        -u agent -w /t/new --cap-drop all -m 256m -c 1 --network none \
        --publish-socket doomed:/s --env-file /dev/fd/3 3<<<$' A="x"\r\n#B=y'
    [ ! -e doomed ]
    has "$(cat "$HUTCH_TEST_DIR/apple/last-env-file")" '#B=y'
    same "$(inside 'echo $A $(id -un) $PWD $HOME $(ls /sys/class/net)')" \
        '"x" agent /t/new /home/agent lo'
    inside 'cp /bin/busybox /t/true; /t/true && ! touch /tmp/x 2>/dev/null'
    has "$(container exec -u 0 box grep CapEff /proc/self/status)" 0000000000000000
    run inside 'dd if=/dev/zero of=/dev/null bs=300M count=1'
    same $status 137
    rejects 1 "vmexec error" exec -u 0 -w /new box true
    rejects 1 "vmexec error" run -u agent --cap-drop DAC_OVERRIDE -w /new "$image" true
    same "$(container run --progress none -u agent -w /new "$image" sh -c 'stat -c %U .; grep CapEff /proc/$$/status' | xargs)" \
        "agent CapEff: 0000000000000000"
    rejects 1 "vmexec error" run --read-only -w /new "$image" true
}

test_a_source_without_a_slash_is_a_volume_that_outlives_its_container() {
    mkdir cache
    run box -v cache:/etc/cache --tmpfs /etc/cache/nested
    has "$status $err" "0 named volume was automatically created"
    same "$(inside 'cd /etc/cache; touch kept nested/lost; stat -f -c %T nested')" tmpfs
    rejects 1 "failed to delete one or more volumes" volume rm cache
    container rm -f box >/dev/null
    run box -v cache:/home:ro
    same "$status $err" "0 "
    same "$(inside 'find /home -mindepth 1' | sort | xargs)" "/home/kept /home/lost+found /home/nested"
    same "$(ls -A cache)" ""
    container rm -f box >/dev/null
    same "$(container volume rm cache)" cache
    rejects 1 "invalid volume name '_x'" run -v _x:/x "$image" true
}

test_the_main_process() {
    local entered=${HUTCH_TEST_IMAGES}entrypoint
    box
    same "$(inside 'ps -o args | grep -cx "/bin/sleep 600"')" 1
    pull "$entered"
    same "$(container run --progress none "$entered" sh -c 'cat /tmp/entered; pwd' | xargs)" "sh -c cat /tmp/entered; pwd /"
    same "$(container run --progress none --entrypoint ls "$entered" /tmp)" ""
    container image rm "$entered" >/dev/null
}

test_a_name_in_another_case_ruins_the_first_container() {
    box
    rejects 1 "failed to bootstrap" run -d --name BOX "$image" sleep 600
    same "$(rig names)" ""
}

test_a_published_port_answers() {
    box -p 127.0.0.1:8080:80
    inside 'echo page >/tmp/index.html; httpd -h /tmp'
    same "$(busybox wget -Y off -qO- http://127.0.0.1:8080/)" page
}

test_exec_quirks() {
    box -e A=old
    same "$(container exec -e A=new box env | grep ^A= | xargs)" "A=old A=new"
    same "$(container exec -- box echo ---x)" ---x
    rejects 1 "failed to find target executable --" exec box -- true
    rejects 1 "failed to exec" exec box /etc/passwd
    same "$(inside 'sleep 600 & echo done')" "done"
    run inside 'kill -9 $$'
    same $status 137
    same "$(inside 'head -c 10000000 /dev/zero' | wc -c)" 10000000
    same "$(head -c 10000000 /dev/zero | container exec -i box wc -c)" 10000000
}

test_signals_are_swallowed_and_the_process_outlives_the_cli() {
    box
    mkfifo input
    container exec -i box sh -c 'echo up; cat; echo lost; touch /tmp/eof' 0<>input >out 2>err &
    eventually grep up out
    kill $!
    eventually grep "missing signal" err
    kill -INT $!
    eventually awk 'END { exit NR != 2 }' err
    kill $!
    run wait $!
    same $status 1
    eventually inside 'test -e /tmp/eof'
}

test_a_large_input_deadlocks_cat_and_every_other_exec() {
    box
    head -c 10000000 /dev/zero >data
    container exec -i box cat <data >/dev/null 2>&1 &
    eventually stalled
    kill -9 $!
    run wait $!
    same $status 137
    stalled
    container stop box >/dev/null
    container start box >/dev/null
    same "$(inside 'echo well')" well
}

test_an_unread_stdout_stalls_the_others_until_its_cli_dies() {
    box
    mkfifo unread
    container exec box head -c 10000000 /dev/zero 1<>unread &
    eventually stalled
    kill -9 $!
    same "$(inside 'echo well')" well
}

test_build() {
    mkdir context
    echo copied >context/file
    printf '%s\n' "ARG BASE=$image" 'FROM $BASE AS first' 'ARG WORD' 'COPY file /file' \
        'RUN echo $WORD >>/file' 'FROM first' 'RUN exit 3' >context/Containerfile
    run container build --progress plain -t made --target first --build-arg WORD=given context
    same "$status $out" "0 made:latest"
    has "$err" "COPY file"
    same "$(container run --rm --progress none made cat /file | xargs)" "copied given"
    rejects 1 "failed to solve" build -t broken context
    rejects 64 "'none' is invalid" build --progress none context
    rejects 64 "context dir does not exist" build missing
    rejects 64 "dockerfile not found" build .
    rejects 64 "invalid reference" build -t Upper context
    head -c 16384 /dev/zero >large
    rejects 1 "exceeds the maximum" build -f large context
    same "$(container image rm made)" made:latest
}

test_commit() {
    box -e A=value -l mark=kept
    inside 'echo saved >/file'
    same "$(container commit box copy)" docker.io/library/copy:latest
    same "$(container image inspect copy | jq -c '.[0].variants[0].config |
        [(.rootfs.diff_ids | length), .config.Entrypoint, .config.Labels.mark]')" '[1,["sleep"],"kept"]'
    same "$(container run --rm --progress none --entrypoint sh copy -c 'echo $A $(cat /file)')" "value saved"
    container stop box >/dev/null
    container export -o root.tar box
    same "$(tar -xOf root.tar file)" saved
    container image rm copy >/dev/null
    rejects 64 "Missing expected argument '<reference>'" commit box
    rig switch no-commit on
    has "$(container --version)" 1.3.0
    rejects 64 "Plugin 'container-commit' not found" commit box copy
}

test_switches() {
    rig switch no-guest on
    box -v "$PWD:/.hutch"
    rejects 1 "vmexec error" exec box sh -c /tmp/.hutch-guest
    rig switch old on
    has "$(container --version)" 0.12.3
    same "$(container inspect nobody) $(container inspect box | jq -r '.[0].status')" "[] running"
    rig break_inspect
    rejects 1 "permission denied" list
    rig switch hang on
    run timeout 0.5 container list
    same $status 124
    rig switch stopped on
    rejects 1 "Connection invalid" list
    run container system status
    same "$status $out" "1 apiserver is not running"
    same "$(tail -n 1 "$HUTCH_TEST_DIR/apple/calls.jsonl")" '["system", "status"]'
}

[ "${1-}" = --list ] || pull "$image"
run_tests "$@"
