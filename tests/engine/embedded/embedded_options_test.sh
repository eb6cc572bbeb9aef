#!/usr/bin/env bash
# How the embedded engine honours or refuses its options. The suite runs in a network of its own.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"
# shellcheck source=tests/support/images.sh
. "$(dirname "$0")/../../support/images.sh"

inside() { hutch exec box -- "$@"; }
refused_start() { refused "$1" hutch start --image "${HUTCH_TEST_IMAGES}busybox" "${@:2}"; }
in_background() {
    "$@" &
    helpers+=" $!"
    # shellcheck disable=SC2064 # the pids as they are now
    trap "kill $helpers 2>/dev/null || true" EXIT
}
helpers=
networks() { or_none pgrep --ns $$ --nslist net -r S,R,D -x slirp4netns; }

test_mounts() {
    mkdir source
    touch source/file
    refused_start "no ':' or '..'" --mount type=tmpfs,target=/etc/../c
    start_box --mount "src=$PWD/source,dst=/a,readonly" --mount "type=bind,source=$PWD/source,target=/b,ro=false" \
        --mount type=tmpfs,target=/home,size=1m,mode=750 --tmpfs /root
    for _ in created restarted; do
        same "$(inside 'touch /b/x; touch /a/y 2>&-; echo /a/*; stat -c %a /home /root; df -k /home | grep -c " 1024 "' | xargs)" \
            "/a/file /a/x 750 1777 1"
        hutch stop box
    done
    mv source moved
    ln -s moved source
    refused "now leads to" hutch exec box -- true
    refused_start "bind or tmpfs" --mount type=volume,source=v,target=/v
    refused_start "its keys are" --mount type=bind,source=/usr,target=/v,bind-propagation=shared
    refused_start "absolute source" --mount source=moved,target=/v
    refused_start "only a tmpfs" --mount source=/usr,target=/v,size=1m
    refused_start "cannot be used" --mount source=/missing,target=/v
    refused_start "hutch's own state" --mount "source=/,target=/v"
    refused_start "two mounts" --mount type=tmpfs,target=/v/ --tmpfs /v
    refused_start "itself needs" --mount type=tmpfs,target=/proc
}

test_tmpfs_that_a_volume_covers_leaves_the_host_alone() {
    cp -r "$HUTCH_TEST_DIR/images" layout
    mkdir -p tree/{run,var}
    mkdir -m 700 private
    ln -s ../run tree/var/run
    add_layer layout:busybox tree
    refused "cover the tmpfs" hutch start --image oci:layout:busybox --tmpfs /run -v private:/var/run
    same "$(stat -c %a private)" 700
}

test_published_ports_answer_and_a_taken_one_leaves_nothing() {
    in_background socat TCP-LISTEN:8000,fork SYSTEM:true
    in_background socat UDP-RECVFROM:8000,fork,reuseaddr SYSTEM:true
    eventually socat -u TCP:127.0.0.1:8000 -
    eventually grep :1F40 /proc/net/udp
    refused_start "TCP port 8000 of the host is taken" -p 7999-8000:80-81
    refused_start "UDP port 8000 of the host is taken" -p 8000:80/udp
    refused_start "given twice" -p 8001:80 -p 127.0.0.1:8001:81
    refused_start "only one of the two host ports" -p 8001:80/udp -p 8002:80/udp
    refused_start "cannot answer UDP" -p 8001:80/udp --allow-private all --cap-add NET_ADMIN
    refused_start "equally long" -p 8001-8002:80
    refused_start "no IPv6" -p '[::1]:8001:80'
    refused_start "address of this machine" -p 203.0.113.9:8001:80
    same "$(leftovers)$(networks)" ""

    start_box -p 8001-8002:80-81
    for _ in created restarted; do
        inside 'echo page >index.html; httpd -p 81'
        same "$(busybox wget -qO- http://127.0.0.1:8002)" page
        hutch stop box
        same "$(networks)" ""
    done
    in_background socat TCP-LISTEN:8001,fork,reuseaddr SYSTEM:true
    eventually socat -u TCP:127.0.0.1:8001 -
    refused "port 8001 of the host is taken" hutch exec box -- true
    same "$(hutch info --json box | jq -r .status)" stopped
}

test_network_and_sandbox_end_together() {
    ulimit -Sn 512
    start_box --command sh --command -c --command 'ip route >/tmp/routes; exec sleep 999'
    eventually inside grep "default via" /tmp/routes
    "$HUTCH_TEST_RIG" kill_container box
    eventually sh -c "! pgrep --ns $$ --nslist net -r S,R,D -x slirp4netns"
    inside true
    has "$(grep 'open files' "/proc/$(networks)/limits" | xargs)" "$(ulimit -Hn) $(ulimit -Hn)"
    kill -KILL "$(networks)"
    eventually sh -c '! "$HUTCH_TEST_RIG" is_running box'
    has "$(inside ip route)" "default via"
}

test_network_that_cannot_be_set_up_says_why() {
    mkdir bin
    printf '#!/bin/sh\necho "out of order" >&2; exit 1\n' >bin/slirp4netns
    chmod +x bin/slirp4netns
    PATH=$PWD/bin:$PATH
    refused_start "(out of order). \`--network none\` works"
    same "$(leftovers)" ""
    hutch run --image host --network none -- true
    run hutch doctor
    has "$(grep ^FAILED <<<"$out")" "out of order"
    refused_start "no named networks" --network bridge
    refused_start "no IPv6" --dns ::1
    refused_start "own loopback" --dns 127.0.0.1
}

test_host_network_is_the_hosts() {
    in_background socat TCP-LISTEN:8003,bind=127.0.0.1,fork SYSTEM:'echo host'
    eventually socat -u TCP:127.0.0.1:8003 -
    start_box --network host --dns-search mine.example
    same "$(inside 'sleep 1 | nc 127.0.0.1 8003')" host
    same "$(inside grep -E '^(nameserver|search)' /etc/resolv.conf)" "$(echo search mine.example; grep ^nameserver /etc/resolv.conf)"
    same "$(networks)" ""
}

test_resolv_conf_that_cannot_be_read_is_not_taken_for_an_empty_one() {
    [ "$(id -u)" = 0 ] || not_applicable "only root can mount over a file"
    refused "'/etc/resolv.conf' is larger than the limit" unshare --mount sh -ec \
        'mount --bind /dev/zero /etc/resolv.conf; exec "$@"' sh \
        hutch run --image "${HUTCH_TEST_IMAGES}busybox" --network host -- true
}

test_published_socket_carries_much_and_replaces_only_a_stale_one() {
    touch file
    refused_start "is not a stale socket" --publish-socket file:/s
    refused_start "in a writable volume" -v .:/workspace --publish-socket new/s:/s
    start_box --image host --publish-socket made/s:/tmp/s
    same "$(stat -c %a made/s) $(socat -u UNIX-CONNECT:made/s -)" "600 "
    refused_start "is not a stale socket" --publish-socket made/s:/s
    head -c 3000000 /dev/urandom >sent
    "$HUTCH_TEST_RIG" kill_container box
    hutch spawn box -- socat -t 30 UNIX-LISTEN:/tmp/s,fork,backlog=1 EXEC:cat >/dev/null
    eventually inside test -S /tmp/s
    seq 16 | xargs -P 16 -I % sh -c 'socat -t 30 - UNIX-CONNECT:made/s <sent >echo-%; cmp sent echo-%'
    hutch stop box
    [ ! -e made/s ]
    SSH_AUTH_SOCK=$PWD/file refused_start "is not the path of a socket" --ssh
}

test_limits_are_refused_without_a_cgroup() {
    [[ $HUTCH_TEST_TRAITS != *limits* ]] || not_applicable "this user can set limits"
    refused_start "option 'memory'" -m 1G
    refused_start "option 'cpus'" --cpus 1
    refused_start "option 'pidsLimit'" --pids-limit 99
}

test_limits_that_cannot_hold_are_refused() {
    needs limits
    refused_start "at least 16M" -m 15M
    refused_start "half of" -m 64M --mount type=tmpfs,dst=/m,size=33m
    refused_start "at least 16" --pids-limit 15
    start_box -m 16M --pids-limit 16
    inside true
    has "$(hutch instructions box)" "Memory: 16 MiB"
    same "$(hutch run --image host -- 'cd /sys/fs/cgroup; cat pids.max pids/pids.max 2>&-; :')" 8192
    cat >careless <<'END'
#!/bin/sh
jq 'del(.linux.resources.memory)' config.json >edited && mv edited config.json
exec runc "$@"
END
    chmod +x careless
    refused_start "did not apply the option 'memory'" -m 64M --runtime ./careless
}

test_platform_picks_a_variant() {
    local own arch
    own=$(uname -m)
    cp -r "$HUTCH_TEST_DIR/images" layout
    umoci config --image layout:busybox --tag foreign --architecture mips64le
    jq '{schemaVersion: 2, manifests: [.manifests[] | .annotations["org.opencontainers.image.ref.name"] as $tag
        | select($tag == "busybox" or $tag == "foreign") | del(.annotations)
        | .platform = {os: "linux", architecture: (if $tag == "foreign" then "mips64le" else $own end)}]}' \
        --arg own "$(sed 's/x86_64/amd64/; s/aarch64/arm64/' <<<"$own")" layout/index.json >both.json
    local digest
    digest=$(sha256sum both.json | cut -d' ' -f1)
    cp both.json "layout/blobs/sha256/$digest"
    jq --arg digest "sha256:$digest" --argjson size "$(wc -c <both.json)" '.manifests += [{digest: $digest, size: $size,
        mediaType: "application/vnd.oci.image.index.v1+json", annotations: {"org.opencontainers.image.ref.name": "both"}}]' \
        layout/index.json >index.json
    mv index.json layout
    [ "$(hutch pull --platform linux/mips64le oci:layout:both)" = "$(hutch pull oci:layout:foreign)" ]
    has "$(hutch images)" "layout:both for linux/mips64le"
    for arch in "" "$own"; do hutch run --image oci:layout:both ${arch:+--arch "$arch"} -- true; done
    refused "no emulator" hutch start --image oci:layout:both --arch mips64le
    refused "no emulator" hutch start --image oci:layout:foreign
    refused "linux/mips64le only" hutch start --image oci:layout:foreign --arch "$own"
    refused "only this machine's" hutch start --image host --arch mips64le
}

test_prune_frees_what_no_sandbox_uses() {
    hutch prune >/dev/null
    start_box
    inside 'echo precious >file'
    hutch stop box
    hutch pull "${HUTCH_TEST_IMAGES}shell-less" >/dev/null
    hutch run --id abandoned --image "${HUTCH_TEST_IMAGES}user" -- 'head -c 3000000 /dev/zero >big; touch up; sleep 60' &
    eventually hutch exec abandoned -- test -e up
    mkdir -p "$HUTCH_HOME"/embedded/{scratch/interrupted/tree,containers/unborn/rootfs}
    same "$(hutch prune --json | jq -r '.removed[] | .kind, (.name | sub("/$"; "") | sub(".*[/:]"; ""))' | xargs)" \
        "leftover interrupted leftover unborn image shell-less"
    kill -KILL $!
    wait $! 2>/dev/null || true
    eventually sh -c '! "$HUTCH_TEST_RIG" is_running abandoned'
    run hutch prune
    has "$out" "sandbox  abandoned  3."
    has "$out" "image  ${HUTCH_TEST_IMAGES}user"
    has "$out" freed

    mv "$HUTCH_HOME/embedded/containers/box/container.json" whole.json
    same "$(hutch prune --json)" '{"removed":[],"freedBytes":0}'
    mv whole.json "$HUTCH_HOME/embedded/containers/box/container.json"
    same "$(inside cat file)" precious
}

run_tests "$@"
