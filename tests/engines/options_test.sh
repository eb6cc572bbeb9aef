#!/usr/bin/env bash
# Each of Mastra's 32 options has its effect, reaches Apple as its flag, or is refused by name.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../support/engines.sh"

on_apple() { [ "$HUTCH_ENGINE" = apple ]; }
last_run() { jq -r 'select(index("run") == 0 or index("run") == 1) | " " + join(" ") + " "' "$HUTCH_TEST_DIR/apple/calls.jsonl" | tail -n 1; }
flags() {
    on_apple || return 0
    local flag
    for flag; do has "$(last_run)" " $flag "; done
}
label() { $cli inspect "$1" | jq -r --arg key "$2" '.[0] | (.Config.Labels // .configuration.labels)[$key]'; }

test_id_name_image_command_labels_workdir_timeout_instructions() {
    hutch start --id 'an id=1' --name box --image "$busybox" --command sh --command -c --command 'pwd >/tmp/cwd; exec sleep 999' \
        -l 'team=a, b' -w '/made/at start' --timeout 300ms --instructions Brief. >/dev/null
    flags --name=box "-- $busybox sh -c" '--label=team=a, b' '--workdir=/made/at start' --init
    same "$(hutch exec --timeout 9 'an id=1' -- 'cat /tmp/cwd; pwd')" $'/made/at start\n/made/at start'
    same "$(label box team) $(label box mastra.sandbox)" "a, b true"
    same "$(hutch list --json | jq -r '.[].id')" 'an id=1'
    same "$(hutch instructions box)" Brief.
    run inside sleep 9
    same $status 124
}

test_ids_too_short_or_long_for_a_name() {
    local id
    for id in a "$(printf 'x%.0s' {1..200})"; do
        same "$(hutch run --id "$id" --image "$busybox" -- echo ok)" ok
    done
}

test_delete_on_destroy_and_container_binary() {
    printf '#!/bin/sh\necho "$1" >>%q/calls\nexec %s "$@"\n' "$PWD" "$cli" >wrapper
    chmod +x wrapper
    hutch run --id box --image "$busybox" --keep --container-binary ./wrapper -- touch kept
    same "$(hutch list --json | jq -r '.[].status')" stopped
    rm calls
    same "$(inside ls)" kept
    has "$(cat calls)" start
}

test_volumes_mounts_tmpfs_read_only() {
    mkdir plain 'a:colon' 'a,"comma=' raw
    touch plain/1 a:colon/2 'a,"comma=/3' raw/4
    box -v plain:/workspace -v a:colon:/b:ro -v 'a,"comma=:/c' --mount "type=bind,source=$PWD/raw,target=/d" --tmpfs /t --read-only
    flags "--volume=$PWD/plain:/workspace" "--mount=type=bind,source=$PWD/a:colon,target=/b,readonly" \
        "--mount=type=bind,source=$PWD/raw,target=/d" --tmpfs=/t --read-only
    same "$(inside 'echo * /b/* /c/* /d/*; cp /bin/busybox /t/true && /t/true')" "1 /b/2 /c/3 /d/4"
    same "$(inside 'touch /b/x /etc/x /tmp/x 2>&1 | grep -c Read-only')" 3
}

test_network_and_published_ports() {
    same "$(hutch run --image "$busybox" --network none -- 'ip -o addr | grep -vc " lo "; :')" 0
    flags --network=none
    refused publishedPorts hutch start --image "$busybox" --network none -p 8080:80
    box -p 127.0.0.1:8080:80
    flags --publish=127.0.0.1:8080:80
    inside 'echo page >index.html; httpd -p 80'
    same "$(busybox wget -qO- http://127.0.0.1:8080)" page
    same "$(hutch info --json box | jq -r .network)" "outbound allowed"
}

test_cpus_memory_init_capabilities() {
    box --cpus 1 -m 0.25GiB --no-init --cap-drop ALL --cap-add CHOWN
    flags --cpus=1 --memory=256M --cap-drop=ALL --cap-add=CHOWN
    same "$(hutch info --json box | jq -c '.resources | [.cpuCores, .memoryMB]')" "[1,256]"
    same "$(inside 'tr "\0" " " </proc/1/cmdline; grep CapEff /proc/self/status' | xargs | sed 's|^/bin/||')" \
        "sleep infinity CapEff: 0000000000000001"
}

test_platform_arch_os() {
    local arch
    arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
    hutch run --image "$busybox" --platform "linux/$arch" -- true
    flags "--platform=linux/$arch"
    hutch run --image "$busybox" --arch "$arch" --os linux -- true
    flags "--arch=$arch" --os=linux
    refused platform hutch start --image "$busybox" --platform "linux/$arch" --arch "$arch"
    on_apple && return
    refused "'os'" hutch start --image "$busybox" --os windows
    refused platform hutch start --image "$busybox" --arch s390x
    refused platform hutch start --image "$busybox" --platform linux/s390x
    same "$("$HUTCH_TEST_RIG" names)" ""
}

test_dns_dns_search_no_dns() {
    box --dns 192.0.2.53 --dns-search search.example
    flags --dns=192.0.2.53 --dns-search=search.example
    on_apple || same "$(inside 'grep -cE "192.0.2.53|search.example" /etc/resolv.conf')" 2
    refused noDns hutch start --image "$busybox" --no-dns --dns 192.0.2.53
    if [ "$HUTCH_ENGINE" = docker ]; then
        refused noDns hutch start --image "$busybox" --no-dns
    else
        run hutch run --image "$busybox" --no-dns -- 'cat /etc/resolv.conf 2>&-; echo end'
        flags --no-dns
        on_apple || same "$out" end
    fi
}

test_rosetta_virtualization_ssh_published_sockets() {
    local flag options=(--rosetta --virtualization --ssh "--publish-socket=$PWD/s:/s")
    if on_apple; then
        SSH_AUTH_SOCK=$PWD/agent box "${options[@]}"
        flags "${options[@]}"
        return
    fi
    for flag in "${options[@]}"; do refused "(${flag%%=*})" hutch start --image "$busybox" "$flag"; done
}

test_env_stays_out_of_every_argv_and_steers_nothing() {
    # Each call of the program notes the command lines of all processes, and its own environment.
    printf '#!/bin/sh\ncat /proc/[0-9]*/cmdline >>%q/argvs 2>&-; env >>%q/environments\nexec %s "$@"\n' "$PWD" "$PWD" "$cli" >spy
    chmod +x spy
    local word=s3cr$$
    export ONE=" a $word # \"b\" " MANY=$'1\n'$word$'\r\n\xe2\x80\xa8=3\n' CALL=call$word HOST_ONLY=leak http_proxy=http://127.0.0.1:1
    local expected="[$ONE][$MANY][$CALL][/nowhere:/bin][]"
    box --container-binary ./spy -e ONE -e MANY -e PATH=/nowhere:/bin -e DOCKER_HOST=unix:///nowhere -e LD_PRELOAD=/nowhere.so
    local transport
    for transport in link exec; do
        same "$(hutch exec --transport $transport -e CALL box -- 'printf "[%s]" "$ONE" "$MANY" "$CALL" "$PATH" "$HOST_ONLY$http_proxy"')" "$expected"
    done
    has "$(tr '\0' ' ' <argvs)" --env-file
    lacks "$(tr '\0' ' ' <argvs)" "$word"
    lacks "$(cat environments)" nowhere
    refused "LD_PRELOAD has several lines" hutch start --image "$busybox" -e $'LD_PRELOAD=a\nb'
    refused "DOCKER_HOST has several lines" hutch start --image "$busybox" -e $'DOCKER_HOST=a\nb'
    refused "env files" hutch start --image "$busybox" -e $'HOST*=a\nb'
}

test_images_are_pulled_listed_and_removed() {
    local image=${HUTCH_TEST_IMAGES}entrypoint
    has "$(script -qec "hutch pull $image" /dev/null)" "pulling $image"
    has "$(hutch images --json | jq -r '.[].reference')" "$image"
    hutch images rm "$image"
    refused "no image" hutch images rm "$image"
    refused "cannot get image" hutch start --image "${HUTCH_TEST_IMAGES}absent"
    refused "embedded engine's" hutch start --image host
    refused "was not found" hutch start --image "$busybox" --container-binary no-such-program
    same "$("$HUTCH_TEST_RIG" names)" ""
}

run_tests "$@"
