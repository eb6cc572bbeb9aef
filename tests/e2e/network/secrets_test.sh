#!/usr/bin/env bash
# Tests secrets with real clients, against a name server and services in namespaces of the test's own.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"
# shellcheck source=tests/support/world.sh
. "$(dirname "$0")/../../support/world.sh"

start_host_box() { hutch start --id box --image host "$@" >/dev/null; }
inside() { hutch exec box -- "$@"; }
# get PATH [CURL_OPTION...]: asks api.test from inside, with the secret.
get() { inside sh -c 'path=$1; shift; curl -sS -H "Authorization: Bearer $KEY" "$@" "https://api.test/$path"' sh "$@"; }
egress_log() { cat "$(hutch info --json box | jq -r .egressLog)"; }

publish_packages() {
    git init -q source
    git -C source -c user.name=hutch -c user.email= commit -q --allow-empty -m first
    git clone -q --bare source repository/source.git
    git -C repository/source.git update-server-info

    mkdir -p wheel/greeter-1.dist-info repository/simple/greeter
    echo 'print("from pip")' >wheel/greeter.py
    printf '%s\n' 'Metadata-Version: 2.1' 'Name: greeter' 'Version: 1' >wheel/greeter-1.dist-info/METADATA
    printf '%s\n' 'Wheel-Version: 1.0' 'Root-Is-Purelib: true' 'Tag: py3-none-any' >wheel/greeter-1.dist-info/WHEEL
    : >wheel/greeter-1.dist-info/RECORD
    (cd wheel && /usr/bin/python3 -m zipfile -c ../repository/simple/greeter/greeter-1-py3-none-any.whl ./*)

    mkdir -p module/package repository/npm
    echo '{"name": "greeter", "version": "1.0.0"}' >module/package/package.json
    echo 'console.log("from npm")' >module/package/index.js
    tar -C module -czf repository/npm/greeter.tgz package
    jq '{name, "dist-tags": {latest: .version}, versions: {(.version): (. + {dist: {tarball: "https://api.test/npm/greeter.tgz"}})}}' \
        module/package/package.json >repository/npm/greeter
}

# check_clients OPTION...
check_clients() {
    start_host_box --secret KEY@api.test -v "$support/clients:/clients:ro" "$@"
    same "$(get page)" page
    same "$(inside 'git clone -q https://me:$KEY@api.test/source.git && git -C source log --format=%s')" first
    same "$(inside node -e 'fetch("https://api.test/page", { headers: { authorization: `Bearer ${process.env.KEY}` } })
        .then((response) => response.text()).then(console.log)')" page
    same "$(inside /usr/bin/python3 -c 'import os, ssl, urllib.request as web
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
request = web.Request("https://api.test/page", headers={"Authorization": "Bearer " + os.environ["KEY"]})
print(web.urlopen(request, context=context).read().decode())')" page
    same "$(inside 'pip3 install -q --target . --index-url https://me:$KEY@api.test/simple greeter 2>log && python3 -m greeter || cat log')" "from pip"
    same "$(inside 'npm install --silent --no-audit --registry https://api.test/npm/ --//api.test/npm/:_authToken=$KEY greeter &&
        node -r greeter -e ""')" "from npm"
    same "$(inside 'java /clients/Fetch.java https://api.test/page 2>log || cat log')" page

    hutch run --image "oci:$shared/debian:12" --secret KEY@api.test "$@" -- 'exec 2>&1; rm -f /etc/apt/apt.conf.d/99* /etc/apt/sources.list.d/*
        echo "deb [trusted=yes] https://me:$KEY@api.test/ ./" >/etc/apt/sources.list
        apt-get update && apt-get install -y greeter && greet' >apt.log || fail "$(cat apt.log)"
    has "$(cat apt.log)" greetings

    same "$(inside 'curl -sS -H "Authorization: Bearer $KEY" https://other.test/page')" unauthorized
    same "$(tail -n 1 seen)" "other.test $(inside 'echo $KEY')"
    has "$(egress_log)" "allowed api.test port 443 with the secret KEY"
    hutch destroy --force box
}

test_real_clients_authenticate_with_no_set_up() {
    make_api_world
    add_debian
    publish_packages
    check_clients
    check_clients --allow-host api.test --allow-host other.test
}

test_value_is_nowhere_but_in_the_gateway() {
    make_api_world
    export UNRELATED=another-credential
    start_box --secret KEY@api.test
    inside 'wget -O echoed --header "Authorization: Bearer $KEY" https://api.test/echo' 2>/dev/null
    hutch spawn box -- 'wget -O events --header "Authorization: Bearer $KEY" https://api.test/events' >/dev/null
    eventually inside grep first events
    local guest placeholder
    guest=$(leftovers | sed -n 's|^/proc/\(.*\)/mountinfo$|\1|p')
    placeholder=$(inside 'echo $KEY')
    run /usr/bin/python3 "$support/search_sandbox.py" "$guest" <<<"$placeholder"
    same "$err" ""
    has "$out" "memory of wget"
    has "$out" "file workspace/echoed"
    same "$(/usr/bin/python3 "$support/search_sandbox.py" "$guest" <<<"$KEY")" ""
    same "$(/usr/bin/python3 "$support/search_sandbox.py" "$guest" <<<"PRIVATE KEY-----")" ""

    hutch checkpoint box saved >/dev/null
    await_deletions
    same "$(or_none grep -rlF -D skip "$KEY" "$HUTCH_HOME")" ""
    lacks "$(ps -eww -o args)$(hutch info --json box)$(hutch instructions box)" "$KEY"
    local pid
    for pid in $(gateway_pids ''); do lacks "$(tr '\0' ' ' <"/proc/$pid/environ")" another-credential; done
    for pid in $(pgrep -f "$HUTCH_TEST_DIR|hutch-guest|slirp4netns"); do lacks "$(tr '\0' ' ' 2>/dev/null <"/proc/$pid/environ" || :)" "$KEY"; done

    # A fork has secrets only if it asks, and then the placeholders in its files still work.
    same "$(hutch run --from saved -- 'echo "$KEY$SSL_CERT_FILE"')" ""
    run hutch run --from saved --secret KEY@api.test -- 'echo $KEY; wget -qO- --header "Authorization: Bearer $KEY" https://api.test/page'
    same "$out" "$placeholder"$'\npage'
}

test_echoes_are_turned_back_and_streams_flow() {
    make_api_world
    start_host_box --secret KEY@api.test
    local placeholder pid
    placeholder=$(inside 'echo $KEY')
    has "$(get echo -i)" "Echo: $placeholder"
    same "$(get echo)" "Bearer $placeholder $placeholder"
    same "$(inside 'curl -sS -u me:$KEY https://api.test/echo')" "Basic $(printf %s "me:$placeholder" | base64 -w 0) $placeholder"
    same "$(inside node --experimental-websocket -e 'const headers = { authorization: `Bearer ${process.env.KEY}` };
        const socket = new WebSocket("wss://api.test/socket", { headers });
        socket.onopen = () => socket.send("hello");
        socket.onmessage = ({ data }) => { console.log(data); process.exit(); };' 2>/dev/null)" "hello $placeholder"
    same "$(tail -n 1 seen)" "api.test $KEY"

    pid=$(hutch spawn box -- 'curl -sSN -H "Authorization: Bearer $KEY" https://api.test/events')
    eventually sh -c "hutch logs box $pid | grep first"
    touch go-on
    has "$(hutch logs -f box "$pid")" second
    pid=$(hutch spawn box -- 'curl -sSN https://api.test/prompt')
    eventually sh -c "hutch logs box $pid | grep waiting"
    touch answered
    same "$(get page -w '%{num_connects}\n' https://api.test/page https://api.test/page | xargs)" "page 1 page 0 page 0"
    same "$(inside 'for i in $(seq 300); do curl -sS -H "Authorization: Bearer $KEY" https://api.test/page & done | grep -c page')" 300
}

test_a_gibibyte_passes_each_way_in_little_memory() {
    make_api_world
    start_host_box --secret KEY@api.test
    local zeros='49bc20df15e412a64472421e13fe86ff1c5165e18b2afccf160d4dc19fe68a14  -' pid peak=0
    same "$(inside 'curl -sS -H "Authorization: Bearer $KEY" https://api.test/gibibyte | sha256sum')" "$zeros"
    same "$(inside 'head -c 1G /dev/zero | curl -sS -H "Authorization: Bearer $KEY" -T - https://api.test/up')" "$zeros"
    for pid in $(gateway_pids ''); do peak=$((peak + $(awk '/VmHWM/ { print $2 }' "/proc/$pid/status"))); done
    echo "    the gateway's processes took $peak KiB"
    [ "$peak" -gt 0 ] && [ "$peak" -lt $((32 << 10)) ]
}

test_refusals_are_readable() {
    make_api_world
    openssl req -x509 -newkey rsa:2048 -nodes -keyout own.key -out own.crt -subj /CN=api.test -addext subjectAltName=DNS:api.test 2>/dev/null
    serve_outside /usr/bin/python3 "$support/services.py" 8443 own.crt own.key
    serve_outside /usr/bin/python3 "$support/services.py" 8080
    serve /usr/bin/python3 "$support/services.py" 8000
    local url
    for url in https://api.test:8443 http://api.test:8080 http://127.0.0.1:8000; do eventually curl -k $url; done
    start_host_box --secret KEY@api.test,api.test:8443,api.test:8080,api.test:9,wrong.test,localhost:8000
    : >seen
    has "$(get page -H 'Host: other.test')" "hutch refused api.test port 443: the Host header says other.test"
    has "$(get page -H 'Transfer-Encoding: gzip, chunked' -d x)" "the request is not clear HTTP"
    has "$(inside 'curl -sSk --connect-to other.test:443:api.test:443 https://other.test/page')" "the TLS handshake asks for other.test"
    local ask='curl -sS -H "Authorization: Bearer $KEY"'
    has "$(inside "$ask https://api.test:8443/page")" "does not trust its certificate (self-signed certificate)"
    has "$(inside "$ask https://wrong.test/page")" "does not trust its certificate (hostname mismatch)"
    has "$(inside "$ask https://api.test:9/page")" "cannot reach api.test port 9: Connection refused"
    same "$(cat seen)" ""
    has "$(get unclear)" "its reply is not clear HTTP"
    run get cut
    same "$status $out" "18 a part"
    run get cut --http1.0
    same "$status" 56
    inside 'curl -s -H "Xi-Api-Key: $KEY" https://api.test/page' >/dev/null
    has "$(egress_log)" "with a placeholder in Xi-Api-Key, where it is swapped only with --secret-header"
    refused "would put a value for it inside" hutch exec -e KEY box -- true

    same "$(inside "$ask http://api.test:8080/page")" unauthorized
    has "$(egress_log)" "allowed api.test port 8080 over plain HTTP, with no secret"
    same "$(inside "$ask http://localhost:8000/page")" page
    lacks "$(egress_log)" "$KEY"
}

test_value_rotates_and_a_lost_one_is_named() {
    make_api_world
    start_host_box --secret KEY@api.test
    echo second >expected
    same "$(get page)" unauthorized
    KEY=second hutch start box --secret-value KEY >/dev/null
    same "$(get page)" page
    kill -KILL "$(gateway_pids work)"
    eventually sh -c 'hutch exec box -- '\''curl -fs -H "Authorization: Bearer $KEY" https://api.test/page'\'

    hutch stop box
    unset KEY
    run get page
    has "$err" "the secret KEY has no value"
    has "$out" "the gateway has lost the value of the secret KEY"
    KEY=second hutch start box --secret-value KEY >/dev/null
    same "$(get page)" page
    hutch stop box
    same "$(KEY=second get page)" page
    hutch destroy box
    same "$(find "$HUTCH_HOME/egress" -mindepth 2)" ""
}

test_gateway_comes_back_for_a_server_that_stays_connected() {
    make_api_world
    coproc server { hutch mcp --image host --secret KEY@api.test; }
    local script='ask() { curl -fsm 2 -H "Authorization: Bearer $KEY" https://api.test/$1; }; ask events; until ask page; do sleep 0.1; done' answer
    {
        jq -cn '{jsonrpc: "2.0", id: 1, method: "initialize", params: {protocolVersion: "2025-06-18", capabilities: {}, clientInfo: {name: "t", version: "1"}}}'
        jq -cn --arg command "$script" '{jsonrpc: "2.0", id: 2, method: "tools/call", params: {name: "execute_command", arguments: {$command}}}'
    } >&"${server[1]}"
    eventually grep "api.test $KEY" seen
    kill -KILL "$(gateway_pids serve)"
    read -r -t 20 answer <&"${server[0]}"
    read -r -t 20 answer <&"${server[0]}"
    has "$answer" page
    # shellcheck disable=SC2154 # set by coproc
    kill "$server_PID" && run wait "$server_PID"
    eventually has_no_gateway
}

test_wrong_options_are_refused_without_showing_a_value() {
    export KEY=the-value
    local box=(hutch run --image "${HUTCH_TEST_IMAGES}busybox")
    refused "the secret MISSING has no value; export" "${box[@]}" --secret MISSING@api.test -- true
    refused "add --allow-host api.test:443" "${box[@]}" --secret KEY@api.test --allow-host other.test -- true
    refused "cannot go with the network 'none'" "${box[@]}" --secret KEY@api.test --network none -- true
    refused "would put a value for it inside" "${box[@]}" --secret KEY@api.test -e KEY -- true
    KEY=$'the-value\r' refused "has a line break" "${box[@]}" --secret KEY@api.test -- true
    lacks "$err" the-value
    refused "takes only a variable's name" "${box[@]}" --secret KEY@api.test --secret-value KEY=the-value -- true
    lacks "$err" the-value
    refused "has no value" "${box[@]}" --secret ghp_0123456789abcdefABCDEF@api.test -- true
    lacks "$err" ghp_
    refused "NAME@HOST" "${box[@]}" --secret KEY=the-value@api.test -- true
    lacks "$err" the-value

    # A project's file must not be able to send off whichever variable it likes.
    echo '{"secrets": ["KEY@api.test"]}' >config.json
    refused "add --secret-value" "${box[@]}" --config config.json -- true
    has "$("${box[@]}" --config config.json --secret-value KEY -- 'echo $KEY')" hutch-secret-
    same "$(leftovers)" ""
}

run_tests "$@"
