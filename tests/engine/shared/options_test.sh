#!/usr/bin/env bash
# Each option has its effect, reaches Apple as its flag, or is refused by name.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"

page=$(cd "$(dirname "$0")/../../../docs" && pwd)/options.md
on_apple() { [ "$HUTCH_ENGINE" = apple ]; }
on_embedded() { [ "$HUTCH_ENGINE" = embedded ]; }
# Notes the words of each call that succeeds, for the last test.
hutch() { command hutch "$@" && printf '%s\n' "$@" >>"$HUTCH_TEST_DIR/honoured"; }
last_run() { jq -r 'select(index("run") == 0 or index("run") == 1) | " " + join(" ") + " "' "$HUTCH_TEST_DIR/apple/calls.jsonl" | tail -n 1; }
flags() {
    on_apple || return 0
    local flag
    for flag; do has "$(last_run)" " $flag "; done
}
label() {
    if on_embedded; then jq '[.]' "$HUTCH_HOME/embedded/containers/$1/container.json"; else $cli inspect "$1"; fi |
        jq -r --arg key "$2" '.[0] | (.labels // .Config.Labels // .configuration.labels)[$key]'
}

test_id_name_image_command_labels_workdir_timeout_instructions() {
    hutch start --id 'an id=1' --name box --image "$busybox" --entrypoint sh --command -c --command 'pwd >/tmp/cwd; exec sleep 999' \
        -l 'team=a, b' -w '/made/at start' --timeout 300ms --instructions Brief. >/dev/null
    flags --name=box "-- $busybox enter" "sh -c" '--label=team=a, b' '--workdir=/made/at start' --init
    same "$(hutch exec --timeout 9 'an id=1' -- 'until [ -s /tmp/cwd ]; do :; done; cat /tmp/cwd; pwd')" $'/made/at start\n/made/at start'
    same "$(label box team) $(label box mastra.sandbox)" "a, b true"
    same "$(hutch list --json | jq -r '.[].id')" 'an id=1'
    same "$(hutch instructions box)" Brief.
    run inside sleep 9
    same $status 124
}

# privileges_test.sh has the effects of these two in full.
test_sudo() {
    same "$(hutch run --image "$busybox" --sudo -- grep NoNewPrivs /proc/self/status | xargs)" "NoNewPrivs: 0"
}

test_nested() {
    on_embedded || not_applicable "the other engines refuse it"
    same "$(hutch run --image "$busybox" --nested -- unshare -Um sh -c 'echo inside')" inside
}

test_ids_too_short_or_long_for_a_name() {
    local id
    for id in a "$(printf 'x%.0s' {1..200})"; do
        same "$(hutch run --id "$id" --image "$busybox" -- echo ok)" ok
    done
}

test_delete_on_destroy_and_the_engines_program() {
    local program=$cli flag=--container-binary verb=start
    if on_embedded; then program=runc flag=--runtime verb="run --detach"; fi
    printf '#!/bin/sh\necho "$*" >>%q/calls\nexec %s "$@"\n' "$PWD" "$program" >wrapper
    chmod +x wrapper
    hutch run --id box --image "$busybox" --keep $flag ./wrapper -- touch kept
    same "$(hutch list --json | jq -r '.[].status')" stopped
    rm calls
    same "$(inside ls)" kept
    has "$(cat calls)" "$verb"
}

test_engine_transport_user_env_exec_env() {
    local engine=$HUTCH_ENGINE
    same "$(HUTCH_ENGINE=kubernetes hutch run --engine "$engine" --transport link --image "$busybox" -u agent \
        -e A=stored --exec-env B=sent -- 'echo $(id -un) $A $B')" "agent stored sent"
}

test_the_sandbox_is_the_first_to_go_when_the_host_lacks_memory() {
    ! on_apple || not_applicable "its virtual machine has memory of its own"
    box --user 1000 --command sh --command -c --command 'cat /proc/self/oom_score_adj >/tmp/score; exec sleep 999'
    same "$(inside cat /proc/self/oom_score_adj)" 1000
    eventually inside test -s /tmp/score
    [ "$(inside cat /tmp/score)" -ge 800 ]
    on_embedded || [ "$(hutch exec --transport exec box -- cat /proc/self/oom_score_adj)" -ge 800 ]
}

test_pids_limit() {
    needs pids-limit
    same "$(hutch run --image "$busybox" --pids-limit 77 -- 'cd /sys/fs/cgroup; cat pids.max pids/pids.max 2>&-; :')" 77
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
    same "$(hutch info --json box | jq -r .network)" "public addresses only"
}

test_cpus_memory_init_capabilities() {
    local init=(--no-init) first="/.hutch/guest idle"
    if on_embedded; then init=() first="/.hutch/guest init"; fi
    box --cpus 1 -m 0.25GiB "${init[@]}" --cap-drop ALL --cap-add CHOWN
    flags --cpus=1 --memory=256M --cap-drop=ALL --cap-add=CHOWN
    same "$(hutch info --json box | jq -c '.resources | [.cpuCores, .memoryMB]')" "[1,256]"
    same "$(inside 'tr "\0" " " </proc/1/cmdline; grep CapEff /proc/self/status' | xargs | sed 's|^/bin/||')" \
        "$first CapEff: 0000000000000001"
}

test_platform_arch_os() {
    local arch
    arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
    hutch run --image "$busybox" --platform "linux/$arch" -- true
    flags "--platform=linux/$arch"
    hutch run --image "$busybox" --arch "$arch" --os linux -- true
    flags "--arch=$arch" --os=linux
    refused platform hutch start --image "$busybox" --platform "linux/$arch" --arch "$arch"
}

test_platform_that_cannot_run_is_refused() {
    ! on_apple || not_applicable "Apple's engine judges the platform itself"
    refused "'os'" hutch start --image "$busybox" --os windows
    refused platform hutch start --image "$busybox" --arch s390x
    refused platform hutch start --image "$busybox" --platform linux/s390x
    same "$("$HUTCH_TEST_RIG" names)" ""
}

test_dns_dns_search_no_dns() {
    box --dns 192.0.2.53 --dns-search search.example
    flags --dns=192.0.2.53 --dns-search=search.example
    refused noDns hutch start --image "$busybox" --no-dns --dns 192.0.2.53
    if [ "$HUTCH_ENGINE" = docker ]; then
        refused noDns hutch start --image "$busybox" --no-dns
    else
        hutch run --image "$busybox" --no-dns -- true
        flags --no-dns
    fi
}

test_dns_and_dns_search_reach_the_resolver() {
    ! on_apple || not_applicable "the double of Apple's engine only checks the flags"
    box --dns 192.0.2.53 --dns-search search.example
    same "$(inside 'grep -cE "192.0.2.53|search.example" /etc/resolv.conf')" 2
}

test_no_dns_leaves_no_resolver() {
    ! on_apple || not_applicable "the double of Apple's engine only checks the flags"
    [ "$HUTCH_ENGINE" != docker ] || not_applicable "Docker refuses the option"
    same "$(hutch run --image "$busybox" --no-dns -- 'cat /etc/resolv.conf 2>&-; echo end')" end
}

test_rosetta_virtualization_ssh_published_sockets_are_passed_on_or_refused() {
    ! on_embedded || not_applicable "the embedded engine implements these itself"
    local flag options=(--rosetta --virtualization --ssh "--publish-socket=$PWD/s:/s")
    if on_apple; then
        SSH_AUTH_SOCK=$PWD/agent box "${options[@]}"
        flags "${options[@]}"
    else
        for flag in "${options[@]}"; do refused "(${flag%%=*})" hutch start --image "$busybox" "$flag"; done
    fi
}

test_virtualization_ssh_published_sockets_take_effect() {
    on_embedded || not_applicable "only the embedded engine implements these itself"
    socat UNIX-LISTEN:agent,fork,mode=600 SYSTEM:'echo agent' &
    # shellcheck disable=SC2064 # the pid as it is now
    trap "kill $!" EXIT
    eventually test -S agent
    SSH_AUTH_SOCK=$PWD/agent box --image host -u nobody --ssh "--publish-socket=$PWD/s:/tmp/s"
    same "$(inside 'socat -u UNIX-CONNECT:$SSH_AUTH_SOCK -')" agent
    hutch spawn box -- socat UNIX-LISTEN:/tmp/s,fork 'SYSTEM:echo inside' >/dev/null
    eventually inside test -S /tmp/s
    same "$(socat -u UNIX-CONNECT:s -)" inside
    same "$(with_kvm hutch run --image "$busybox" -u agent --virtualization -- 'head -c 3 /dev/kvm | wc -c')" 3
    echo --virtualization >>"$HUTCH_TEST_DIR/honoured"
    with_kvm hutch run --image "$busybox" -- '! test -e /dev/kvm'
}

test_allow_host_and_idle_timeout() {
    echo page >index.html
    busybox httpd -f -p 127.0.0.1:8077 &
    # shellcheck disable=SC2064 # the pid as it is now
    trap "kill $!" EXIT
    eventually busybox wget -qO- http://127.0.0.1:8077
    refused "'network'" hutch start --image "$busybox" --allow-host a.example --network none
    refused "'publishedPorts'" hutch start --image "$busybox" --allow-host a.example -p 8080:80
    refused "empty list" hutch start --image "$busybox" --config <(echo '{"allowHosts": []}')
    box --allow-host 127.0.0.1:8077 --idle-timeout 2s
    flags --network=none
    same "$(inside 'ip -o addr | grep -vc " lo "; wget -qO- http://127.0.0.1:8077')" $'0\npage'
    same "$(inside 'echo $no_proxy')" localhost,127.0.0.1,::1,0.0.0.0
    run inside wget -qO- http://127.0.0.1:8078
    has "$err" "403 hutch refused 127.0.0.1 port 8078"
    has "$(cat "$(hutch info --json box | jq -r .egressLog)")" "refused 127.0.0.1 port 8078"
    eventually sh -c 'hutch list | grep stopped'
    eventually sh -c "! pgrep -f '^$HUTCH_TEST_DIR/.*/hutch-gateway'"
    same "$(inside wget -qO- http://127.0.0.1:8077)" page
}

test_allow_private_secrets_secret_headers_secret_values() {
    printf 'HTTP/1.0 200 OK\r\n\r\n' >reply
    socat TCP-LISTEN:8079,bind=127.0.0.1,fork,reuseaddr 'SYSTEM:sed /^.$/q >>head; cat reply' &
    # shellcheck disable=SC2064 # the pid as it is now
    trap "kill $!" EXIT
    eventually socat /dev/null TCP:127.0.0.1:8079
    KEY=the-value box --allow-private 10.1.0.0/16 --secret KEY@localhost:8079 --secret-header X-Own --secret-value KEY
    same "$(hutch info --json box | jq -r .network)" "public addresses, and 10.1.0.0/16"
    inside 'wget -qO- --header "X-Own: $KEY" --header "X-Other: $KEY" http://127.0.0.1:8079'
    has "$(cat head)" "X-Own: the-value"
    has "$(cat head)" "X-Other: hutch-secret-"
}

test_checkpoints_are_refused() {
    [ "$HUTCH_ENGINE" = kubernetes ] || not_applicable "this engine has them"
    box
    refused "no checkpoints" hutch checkpoint box name
    refused "no checkpoints" hutch checkpoints
}

test_review() {
    [ "$HUTCH_ENGINE" != kubernetes ] || not_applicable "it has no review volumes"
    mkdir project
    box --review project
    inside touch held
    same "$(ls project)$(hutch diff --json box | jq -r '.changes[].path')" held
}

test_checkpoint_name_from() {
    needs checkpoints
    box --checkpoint-name own
    inside touch /kept
    hutch checkpoint box seed
    same "$(hutch run --checkpoint-name own --from seed -- ls /kept)" /kept
    hutch checkpoints rm seed
}

# with_kvm COMMAND...: under a /dev of its own, where kvm is the device "zero".
with_kvm() {
    mkdir -p dev
    unshare --mount sh -ec 'mount -t tmpfs devices dev; cp -a /dev/null /dev/zero /dev/urandom /dev/net dev
        mknod dev/kvm c 1 5; mount --move dev /dev; exec "$@"' sh "$@"
}

# A cell of the table in docs/options.md is KEY, FLAGS and what it says of this engine.
cells() {
    sed 's/\\|//g' "$page" | awk -F ' *[|] *' -v OFS='\t' -v engine="\`$HUTCH_ENGINE\`" '
        $2 == "Key" { for (i = 3; i < NF; i++) if ($i == engine) column = i; next }
        $2 !~ /^`/ { next }
        !column { flags[$2] = $3; next }
        { print $2, flags[$2], $column }' | tr -d '`'
}

declare -A samples=([publishedSockets]=/a:/b [transport]=exec [pidsLimit]=99 [idleTimeout]=1 [storage]=1Gi
    [ephemeralStorage]=1Gi
    [allowHosts]=a.example [reviewVolumes]=/tmp:/r)

# Named to run last.
test_zz_no_cell_of_the_table_is_untested() {
    local key flags cell long count=0 unused=
    while IFS=$'\t' read -r key flags cell; do
        count=$((count + 1))
        long=$(grep -oE -- '--[a-z-]+' <<<"$flags")
        if [[ $cell != refused:* ]]; then
            grep -qsE -- "^($long|${flags%%[, ]*})(=|\$)" "$HUTCH_TEST_DIR/honoured" || unused+=" $key"
        fi
        [[ $cell != yes ]] || continue
        if [[ $flags == *"$long "* ]]; then long+="=${samples[$key]-x}"; fi
        refused "'$key'" hutch start --image "$busybox" "$long"
        has "${err//\`/}" "${cell#*: }"
    done < <(cells)
    [ -z "$unused" ] || fail "no test uses:$unused"
    same $count "$(sed '/^## What each engine/q' "$page" | grep -c '^| `')"
}

run_tests "$@"
