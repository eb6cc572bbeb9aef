#!/usr/bin/env bash
# What a sandbox reaches on each engine, against servers in namespaces of the test's own.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"
# shellcheck source=tests/support/shapes.sh
. "$(dirname "$0")/../../support/shapes.sh"
# shellcheck source=tests/support/world.sh
. "$(dirname "$0")/../../support/world.sh"

# The link leads nowhere else, so it can have addresses that count as public.
public=198.20.0.2 own_public=198.20.0.1 private=192.168.7.2 neighbour=192.168.7.3 own_private=192.168.7.1 link_local=169.254.7.2

# Every address answers on port 7, by TCP and by UDP. The name server has a private address.
make_world() {
    local address
    begin_world
    for address in $own_public/24 $own_private/24 169.254.7.1/24; do ip address add "$address" dev here; done
    for address in $public $private $neighbour $link_local; do
        outside ip address add "$address/24" dev there
        serve_outside socat "UDP-RECVFROM:7,fork,bind=$address" 'SYSTEM:read line; echo reached'
    done
    outside ip route add default via $own_public
    echo 1 >/proc/sys/net/ipv4/ip_forward
    for address in $own_public $own_private; do serve socat "UDP-RECVFROM:7,fork,bind=$address" 'SYSTEM:read line; echo reached'; done
    serve socat TCP-LISTEN:7,fork,reuseaddr 'SYSTEM:read line; echo reached'
    serve_outside socat TCP-LISTEN:7,fork,reuseaddr 'SYSTEM:read line; echo reached'
    serve_outside "${dns[@]}" --listen-address=$private --address=/test/$public
    use_name_server $private
    mkdir tools
    musl-gcc -static -o tools/probe "$support/probe.c"
    for address in $public $own_public $private $neighbour $own_private $link_local; do
        eventually sh -c "tools/probe tcp $address 7 | grep reached && tools/probe udp $address 7 | grep reached"
    done
    eventually busybox nslookup -type=a api.test
}

# Prints the addresses that root in the sandbox reaches. All four ways to an address must agree, and
# a failure must not take a timeout.
reached() {
    hutch exec -u 0 box -- sh -c 'interface=$(awk "\$2 == \"00000000\" { print \$1; exit }" /proc/net/route)
        for address; do
            case $(for way in tcp udp; do /tools/probe $way $address 7; /tools/probe $way $address 7 $interface; done | cut -d: -f1 | xargs) in
            "reached reached reached reached") echo $address ;;
            "blocked blocked blocked blocked") ;;
            *) echo "$address-is-unclear" ;;
            esac
        done' sh $public $own_public $private $neighbour $own_private $link_local | xargs
}

start_with_probe() { start_box -v "$PWD/tools:/tools:ro" "$@"; }

test_default_network_reaches_only_public_addresses_and_dns() {
    make_world
    # The container's own process makes its attempt before any command can run.
    jq -n '{command: ["sh", "-c", "/tools/probe tcp '$private' 7 >/tmp/first; exec sleep infinity"]}' >config.json
    start_with_probe --config config.json
    same "$(reached)" $public
    eventually hutch exec box -- test -s /tmp/first
    has "$(hutch exec box -- cat /tmp/first)" blocked
    has "$(hutch exec box -- nslookup -type=a api.test)" "Address: $public"
    has "$(hutch instructions box)" "blocked on purpose"

    # The sandbox's router is the host, by an address that the engine has made.
    has "$(hutch exec box -- '/tools/probe tcp "$(ip route | awk "/^default/ { print \$3 }")" 7')" blocked
    # Root has neither of the capabilities with which the fence could be passed.
    same "$(hutch exec -u 0 box -- 'echo $((0x$(awk "/CapBnd/ { print \$2 }" /proc/self/status) & (3 << 12)))')" 0
    refused "could get past the fence" hutch run --image "${HUTCH_TEST_IMAGES}busybox" --cap-add NET_ADMIN -- true

    # A resolv.conf that the sandbox has edited opens nothing at the next boot.
    hutch exec -u 0 box -- "echo nameserver $neighbour >/etc/resolv.conf || :" 2>/dev/null
    hutch stop box
    same "$(reached)" $public
    has "$(hutch exec box -- /tools/probe udp $neighbour 53)" "not permitted"
}

test_allow_private_opens_exactly_what_it_names() {
    make_world
    local entry expected
    while read -r entry expected; do
        start_with_probe --allow-private "$entry"
        same "$entry: $(reached)" "$entry: $expected"
        hutch destroy --force box
    done <<END
$private $public $private
192.168.7.2/31 $public $private $neighbour
$own_public $public $own_public
lan $public $private $neighbour $own_private
all $public $own_public $private $neighbour $own_private $link_local
END
}

test_published_port_listens_on_the_loopback_unless_an_address_is_given() {
    make_world
    start_box -p 8080:80 -p 0.0.0.0:8081:80
    hutch spawn box -- 'echo page >page; exec httpd -f -p 80' >/dev/null
    eventually sh -c 'curl -s http://127.0.0.1:8080/page | grep page'
    same "$(outside curl -s http://$own_private:8081/page)" page
    run outside curl -s http://$own_private:8080/page
    same "$status" 7
}

test_published_udp_port_answers() {
    make_world
    start_with_probe -p 8053:53/udp -p 0.0.0.0:8054:54/udp
    local port
    for port in 53 54; do hutch spawn box -- /tools/probe answer $port >/dev/null; done
    eventually hutch exec box -- 'grep :0035 /proc/net/udp && grep :0036 /proc/net/udp'
    same "$(tools/probe udp 127.0.0.1 8053)" reached
    same "$(outside tools/probe udp $own_private 8054)" reached
    same "$(reached)" $public
}

test_named_network_keeps_its_subnet_and_is_fenced_in_ipv6() {
    [[ $HUTCH_ENGINE == @(docker|podman) ]] || not_applicable "only Docker and Podman have such networks here"
    make_world
    ip address add 2a00:7::1/64 dev here nodad
    ip address add fd07::1/64 dev here nodad
    outside sh -ec 'for prefix in 2a00:7 fd07; do ip address add $prefix::2/64 dev there nodad; done; ip route add default via 2a00:7::1'
    echo 1 >/proc/sys/net/ipv6/conf/all/forwarding
    serve_outside socat TCP6-LISTEN:7,fork,reuseaddr,ipv6only 'SYSTEM:read line; echo reached'
    serve socat TCP6-LISTEN:7,fork,reuseaddr,ipv6only 'SYSTEM:read line; echo reached'
    # Podman 5 cannot remove a container from a network with DNS unless aardvark-dns is installed.
    local without_dns=()
    [ "$HUTCH_ENGINE" = docker ] || without_dns=(--disable-dns)
    $HUTCH_ENGINE network create "${without_dns[@]}" --ipv6 --subnet 10.77.0.0/24 --subnet fd77::/64 backend >/dev/null
    $HUTCH_ENGINE run --detach --name peer --network backend --ip 10.77.0.200 "${HUTCH_TEST_IMAGES}busybox" nc -ll -p 7 -e head -n 1 >/dev/null

    start_with_probe --network backend --allow-private all
    local address
    for address in 2a00:7::{1,2} fd07::2 fd77::1 10.77.0.1; do
        eventually sh -c "hutch exec box -- /tools/probe tcp $address 7 | grep reached"
    done
    hutch destroy --force box
    start_with_probe --network backend
    eventually sh -c 'hutch exec box -- /tools/probe tcp 2a00:7::2 7 | grep reached'
    same "$(hutch exec box -- /tools/probe tcp 10.77.0.200 7)" hello
    for address in 2a00:7::1 fd07::2 fd77::1 10.77.0.1 ::ffff:$private; do
        has "$(hutch exec box -- "/tools/probe tcp $address 7")" "blocked: Connection refused"
        has "$(hutch exec box -- "/tools/probe udp $address 7")" "blocked: Operation not permitted"
    done
    hutch destroy --force box
    $HUTCH_ENGINE kill peer >/dev/null
    $HUTCH_ENGINE rm --force peer >/dev/null
}

test_nothing_runs_in_a_container_that_another_program_has_started() {
    [ "$HUTCH_ENGINE" != embedded ] || not_applicable "only hutch starts its containers"
    make_world
    start_with_probe --command sh --command -c --command 'echo boot >>/tmp/boots; exec sleep 999'
    eventually hutch exec box -- test -s /tmp/boots
    local transport
    for transport in link exec; do
        hutch stop box
        "${HUTCH_ENGINE/apple/container}" start box >/dev/null
        has "$(hutch exec --transport $transport box -- /tools/probe tcp $private 7)" blocked
    done
    eventually hutch exec box -- '[ $(wc -l </tmp/boots) -ge 3 ]'
    same "$(hutch exec box -- 'wc -l </tmp/boots')" 3
}

test_start_fails_where_the_kernel_has_no_nftables() {
    [ "$HUTCH_ENGINE" = embedded ] || not_applicable "the fault is injected into the shim"
    musl-gcc -static -o without-nftables "$support/without_nftables.c"
    refused "the kernel needs the modules nf_tables" ./without-nftables hutch run --image "${HUTCH_TEST_IMAGES}busybox" -- true
    has "$err" "--allow-private all"
    same "$(leftovers)" ""
    ./without-nftables hutch run --image "${HUTCH_TEST_IMAGES}busybox" --allow-private all -- true
}

fetch_page() { hutch exec box -- 'wget -qO- --header "Authorization: Bearer $KEY" '"$1"'/page' 2>/dev/null; }

test_secret_reaches_only_its_host() {
    make_world
    serve_api
    serve_outside /usr/bin/python3 "$support/services.py" 80
    eventually curl http://other.test/
    start_with_probe --secret KEY@api.test
    same "$(fetch_page https://api.test)" page
    run fetch_page http://other.test
    same "$(tail -n 1 seen)" "other.test $(hutch exec box -- 'echo $KEY')"
    same "$(reached)" $public
    # The rig keeps the engine's state here too. The test's own files hold the value.
    same "$(grep -rlsF -D skip --exclude-dir='test-*' "$KEY" "$HUTCH_TEST_DIR" || :)" ""
    hutch stop box
    same "$(fetch_page https://api.test)" page
    kill -KILL "$(gateway_pids serve)"
    eventually fetch_page https://api.test
    hutch destroy box
    eventually has_no_gateway
}

test_listed_hosts_are_reached_without_the_proxy_variables() {
    make_world
    start_with_probe --allow-host api.test:7 --allow-host 192.168.7.2/32:7 --allow-host localhost:7
    local address
    for address in '$(nslookup -type=a api.test | awk "/^Address: / { print \$2 }")' $private 127.0.0.1; do
        same "$(hutch exec box -- "/tools/probe tcp $address 7")" reached
    done
    for address in $public $neighbour $link_local; do has "$(hutch exec box -- /tools/probe tcp "$address" 7)" blocked; done
    has "$(hutch exec box -- /tools/probe udp $private 7)" blocked
    has "$(hutch exec box -- 'nslookup -type=a other.test; :')" NXDOMAIN
}

# A command turns its volume's path into a link to the guest's directory, and puts a guest of its own there.
replace_guest_at_the_next_start() {
    hutch exec box -- 'cp /.hutch/guest /real; mv /a /old; mkdir /a; ln -s /.hutch /a/b
        printf "#!/bin/sh\necho \$1 >>/ran\nexec /real \"\$@\"\n" >/old/b/guest; chmod +x /old/b/guest'
    hutch stop box
}

test_a_volume_cannot_replace_the_guest_that_installs_the_fence() {
    [ "$HUTCH_ENGINE" != embedded ] || not_applicable "the host installs this engine's fence"
    mkdir volume
    start_box -v ./volume:/a/b
    replace_guest_at_the_next_start
    refused "named 'guest'" hutch exec box -- true
    refused "named 'guest'" hutch run --image "${HUTCH_TEST_IMAGES}busybox" --mount "type=bind,source=$PWD/volume,target=/w" -- true
}

test_the_volume_of_an_image_cannot_replace_the_guest() {
    [[ $HUTCH_ENGINE == @(docker|podman) ]] || not_applicable "only these two make a volume for an image"
    hutch start --id box --image "$(shape deep-volume)" >/dev/null
    hutch exec box -- 'echo kept >/a/b/guest'
    hutch stop box
    same "$(hutch exec box -- 'cat /a/b/guest; rm /a/b/guest')" kept
    replace_guest_at_the_next_start
    refused "named 'guest'" hutch exec box -- true
}

test_a_link_in_an_image_cannot_replace_the_guest_that_installs_the_fence() {
    [[ $HUTCH_ENGINE == @(docker|podman) ]] || not_applicable "only these two install it from a second container"
    make_world
    # The image's /.hutch leads into the volume, to a script that would leave the fence out.
    mkdir -p volume/own
    hutch run --image "${HUTCH_TEST_IMAGES}busybox" --network none -- cat /.hutch/guest >tools/real
    printf '#!/bin/sh\n[ $1 = fence ] || exec /tools/real "$@"\n' >volume/own/guest
    chmod +x tools/real volume/own/guest
    hutch start --id box --image "$(shape linked-guest)" -v "$PWD/tools:/tools:ro" -v "$PWD/volume:/opt/tools:ro" >/dev/null
    same "$(hutch exec box -- head -n 1 /.hutch/guest)" '#!/bin/sh'
    same "$(reached)" $public
}

test_an_image_whose_link_could_remove_the_fence_is_refused() {
    [ "$HUTCH_ENGINE" = apple ] || not_applicable "only there does each exec begin with NET_ADMIN"
    refused "'/.hutch' is a symbolic link" hutch run --image "$(shape linked-guest)" -- true
}

test_a_helper_that_a_killed_start_has_left_does_not_keep_the_sandbox() {
    [ "$HUTCH_ENGINE" = podman ] || not_applicable "only Podman keeps a container for another's sake"
    start_box
    local id
    id=$(podman inspect --format '{{.Id}}' box)
    podman create --label "hutch.helper-of=$id" --network "container:$id" "${HUTCH_TEST_IMAGES}busybox" true >/dev/null
    hutch destroy box
    same "$(podman ps --all --quiet --filter "label=hutch.helper-of=$id")" ""
}

run_tests "$@"
