#!/usr/bin/env bash
# What is particular to Kubernetes. hutch has only its Role; `admin` acts behind its back.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox, and for jq
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"

project=$(cd "$(dirname "$0")/../../.." && pwd)
# shellcheck source=tests/support/manual.sh
. "$project/tests/support/manual.sh"
# shellcheck source=tests/support/images.sh
. "$project/tests/support/images.sh"
# shellcheck source=tests/support/registry.sh
. "$project/tests/support/registry.sh"

admin() { "$HUTCH_TEST_RIG" admin "$@"; }
pod() { admin get pod box-0 -o json | jq -cr "$1"; }
objects() { admin get statefulsets,pods,secrets,networkpolicies,pvc -o name "$@"; }
has_no_objects() { [ -z "$(objects "$@")" ]; }

test_options_reach_the_pod_as_text() {
    admin create -f - <<<'{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "plain"}, "handler": "runc"}' >/dev/null
    hutch start --id 'My box!' --name box --image "$busybox" --command sh --command -c --command 'echo "$0" >/tmp/word; exec sleep 999' \
        --command '$(TOKEN) $$' -e $'TOKEN=hunter2\n$(A)' -e 'odd.name=1' --cpus 0.5 -m 0.25GiB --read-only --tmpfs /tmp --no-init \
        --cap-drop all --cap-add cap_chown --dns 192.0.2.53 --dns-search search.example -l team=a -l 'note=a, b' -w '/made/at start' \
        --arch "$(uname -m)" --os linux --storage 1Gi --storage-class rig --runtime-class plain --transport link >/dev/null
    same "$(inside 'cat /tmp/word; echo "$TOKEN"; pwd; touch mine')" $'$(TOKEN) $$\nhunter2\n$(A)\n/made/at start'
    same "$(inside 'grep -cE "192.0.2.53|search.example" /etc/resolv.conf; touch /etc/x 2>&1 | grep -c Read-only')" $'2\n1'
    same "$(inside 'tr "\0" " " </proc/1/cmdline; grep -E "CapEff|NoNewPrivs|Seccomp:" /proc/self/status' | xargs)" \
        "sleep 999 CapEff: 0000000000000001 NoNewPrivs: 1 Seccomp: 2"
    inside '[ ! -e /var/run/secrets ]'
    same "$(hutch info --json 'My box!' | jq -c '.resources | [.cpuCores, .memoryMB]')" "[0.5,256]"
    same "$(pod '[.metadata.labels.team, .spec.runtimeClassName, .spec.enableServiceLinks]')" '["a","plain",false]'
    same "$(admin get statefulset box -o jsonpath='{.metadata.annotations.note}')" "a, b"
    same "$(admin get pvc -o jsonpath='{..spec.resources.requests.storage}')" 1Gi
    lacks "$(admin get statefulsets,pods -o json)" hunter2
}

test_network_none_is_a_policy_and_storage_none_a_scratch_directory() {
    box --network none --storage none
    same "$(admin get networkpolicies -o json | jq -c '.items[].spec')" \
        "{\"podSelector\":{\"matchLabels\":{\"hutch.instance\":\"$(pod '.metadata.labels."hutch.instance"')\"}},\"policyTypes\":[\"Ingress\",\"Egress\"]}"
    lacks "$(objects)" persistentvolumeclaim
    has "$(hutch instructions box)" "no file survives"
    inside touch lost
    hutch stop box
    admin delete networkpolicies,configmaps --all >/dev/null
    same "$(inside ls)" ""
    has "$(objects)" networkpolicy
    hutch destroy box
    has_no_objects
}

# This cluster's network plugin enforces no policy, so the test works out what the policy lets out.
allowed_by_policy() {
    admin get networkpolicies -o json | python3 -c 'import ipaddress, json, sys
rules = json.load(sys.stdin)["items"][0]["spec"]["egress"]
blocks = [peer["ipBlock"] for rule in rules if "ports" not in rule for peer in rule["to"]]
def within(address, cidr): return ipaddress.ip_address(address) in ipaddress.ip_network(cidr)
print(*(address for address in sys.argv[1:] if any(
    within(address, block["cidr"]) and not any(within(address, each) for each in block.get("except", [])) for block in blocks)))' \
        198.20.0.2 2a00:7::2 10.1.2.3 10.2.0.1 192.168.7.2 169.254.7.2 fd07::2 fe80::2 64:ff9b::a02:1
}

test_default_network_is_a_policy() {
    box --storage none
    same "$(allowed_by_policy)" "198.20.0.2 2a00:7::2"
    same "$(admin get networkpolicies -o json | jq -c '[.items[0].spec.egress[] | select(has("to") | not).ports[].port]')" "[53,53]"
    has "$(hutch info box)" "public addresses only, if the cluster enforces network policies"
    hutch destroy --force box
    eventually has_no_objects
    box --storage none --allow-private 10.1.0.0/16
    same "$(allowed_by_policy)" "198.20.0.2 2a00:7::2 10.1.2.3"
}

test_what_has_no_meaning_is_refused_before_anything_is_made() {
    local words flags
    while read -r words flags; do
        # shellcheck disable=SC2086 # a list of flags
        refused "$words" hutch start --image "$busybox" $flags
    done <<'END'
'volumes' -v /tmp:/t
'mounts' --mount type=tmpfs,target=/t
'publishedPorts' -p 80:80
'network' --network host
'pidsLimit' --pids-limit 9
'transport' --transport exec
'secrets' --secret HOME@api.test
'user' -u agent
'arch' --arch s390x
'image' --image host
'workingDir' -w /
'storage' --storage 10
'storage' --storage 10K
'storageClass' --storage none --storage-class rig
metadata.labels -l a/b/c=1
`context` --context nowhere
Role --namespace default
END
    refused "each node" hutch pull "$busybox"
    has_no_objects
}

test_namespace_and_context_are_remembered() {
    "$HUTCH_TEST_RIG" add_namespace other
    hutch start --id one --image "$busybox" --storage none --namespace other >/dev/null
    hutch start --id two --image "$busybox" --storage none --context other >/dev/null
    same "$(hutch list --json) $(hutch list --json --namespace other | jq length)" "[] 2"
    refused "no sandbox" hutch info --namespace sandboxes one
    refused "another namespace" hutch start --id one --image "$busybox" --storage none
    same "$(hutch exec one -- hostname) $(hutch exec two -- hostname)" "one-0 two-0"
    hutch destroy one
    hutch destroy two
    has_no_objects -n other
    has "$(hutch prune --namespace other)" hutch-guest-
    lacks "$(admin get configmaps -n other)" hutch
}

test_a_start_that_cannot_succeed_gives_the_clusters_reason() {
    export HUTCH_ENGINE_TIMEOUT=12s
    refused "not found; check \`image\`" hutch start --image "$busybox-missing"
    refused "Insufficient cpu" hutch start --image "$busybox" --cpus 4000
    refused 'storageclass.storage.k8s.io "missing" not found' hutch start --image "$busybox" --storage-class missing
    refused 'RuntimeClass "missing" not found' hutch start --image "$busybox" --runtime-class missing
    refused 'executable file not found' hutch start --image "$busybox" --command missing
    has_no_objects
    "$HUTCH_TEST_RIG" add_namespace small
    admin create quota -n small small --hard limits.memory=100Mi,requests.storage=1Gi >/dev/null
    admin wait -n small quota/small --for jsonpath='{.status.hard}' >/dev/null
    refused "exceeded quota: small, requested: requests.storage" hutch start --image "$busybox" --namespace small
    refused "exceeded quota: small, requested: limits.memory" hutch start --image "$busybox" --namespace small --storage none -m 1G
    has_no_objects -n small
}

# Prints the name of an image that has busybox and this machine's git.
push_image_with_git() {
    local layout=$HUTCH_TEST_DIR/images tree=$scratch/with-git
    mkdir -p "$tree/bin"
    cp /usr/bin/git "$tree/bin"
    ldd /usr/bin/git | grep -o '/[^ ]*' | xargs cp --dereference --parents --target-directory "$tree"
    umoci tag --image "$layout:busybox" with-git
    add_layer "$layout:with-git" "$tree"
    push_image "oci:$layout:with-git" "${HUTCH_TEST_IMAGES}with-git"
    echo "${HUTCH_TEST_IMAGES}with-git"
}

# Follows docs/guides/cluster.md from top to bottom.
# shellcheck disable=SC2317 # the blocks call these functions
test_the_manuals_commands() {
    local page=docs/guides/cluster.md image
    kubectl() { (cd "$project" && admin "${@/#YOU/system:serviceaccount:sandboxes:default}"); }
    less() { cat "$@"; }
    eval "$(block $page 1)" >/dev/null
    eval "$(block $page 2) --image $busybox" >/dev/null

    admin label namespace agents pod-security.kubernetes.io/enforce=restricted >/dev/null
    image=$(push_image_with_git)
    eval "$(block $page 3 | sed "s|node:22|$image|")" >/dev/null
    git init -q
    echo Mine. >NOTES
    echo KEY=value >.env
    git add NOTES
    git -c user.name=test -c user.email=test@localhost commit -qm first
    eval "$(block $page 4)" 2>/dev/null
    same "$(hutch exec work -- 'id -u; ls -A' | xargs)" "1000 .git NOTES"
    has "$(eval "$(block $page 5)")" running
    has "$(eval "$(block $page 6)")" +Fixed.
    same "$(cat NOTES)" $'Mine.\nFixed.'
    hutch exec work -- 'echo Late. >>NOTES; git add NOTES'
    hutch exec work -- git tag -f base sent >/dev/null
    eval "$(block $page 6)" >/dev/null
    same "$(cat NOTES)" $'Mine.\nFixed.\nLate.'
    eval "$(block $page 7)"
    has_no_objects -n agents
}

test_sudo_allows_privilege_escalation_and_nested_is_refused() {
    refused "only the embedded engine has it" box --nested
    box --sudo -u 1000 --storage none
    same "$(inside 'grep -E "NoNewPrivs|Seccomp:" /proc/self/status' | xargs)" "NoNewPrivs: 0 Seccomp: 2"
    has "$(hutch instructions box)" "setuid programs work"
}

test_restricted_pod_security() {
    "$HUTCH_TEST_RIG" add_namespace strict
    admin label namespace strict pod-security.kubernetes.io/enforce=restricted >/dev/null
    refused "violates PodSecurity" hutch start --image "$busybox" --namespace strict
    refused 'leave `sudo` out' hutch start --image "$busybox" --namespace strict -u 1000:1000 --sudo \
        --cap-drop ALL --cap-add SETUID --cap-add SETGID
    same "$(hutch run --image "$busybox" --namespace strict -u 1000:1000 --cap-drop ALL -- 'touch mine && id -u')" 1000
    hutch doctor --image "$busybox" --namespace strict -u 1000:1000 --cap-drop ALL >/dev/null
}

test_deleted_pod_fails_the_command_and_keeps_the_working_directory() {
    box
    hutch exec box -- 'echo ran >>runs; echo up; sleep 600' >printed 2>errors &
    eventually grep up printed
    admin delete pod box-0 --wait=false >/dev/null
    run wait $!
    same $status 125
    has "$(cat errors)" unknown
    same "$(inside cat runs)" ran
}

test_processes_survive_a_restart_of_the_api_server() {
    box
    local pid
    pid=$(hutch spawn box -- 'echo before; cat')
    hutch exec box -- 'echo up; sleep 600' >printed 2>/dev/null &
    eventually grep up printed
    "$HUTCH_TEST_RIG" stop_api_server
    run wait $!
    local interrupted=$status
    run hutch ps box
    "$HUTCH_TEST_RIG" start_api_server
    same "$interrupted $status" "125 125"
    has "$err" "check the cluster"
    same "$(echo after | hutch attach box "$pid")" $'before\nafter'
    same "$(inside 'pidof sleep | wc -w')" 1
}

test_clients_with_no_state_in_common_make_one_sandbox() {
    local i clients=()
    for i in 1 2 3; do
        HUTCH_HOME=$PWD/home$i box -e A=b &
        clients+=($!)
    done
    for i in "${clients[@]}"; do wait "$i"; done
    same "$(objects | cut -d/ -f1 | xargs)" "statefulset.apps pod secret networkpolicy.networking.k8s.io persistentvolumeclaim"
    same "$(inside 'echo $A')" b
}

# flaky PATTERN: a kubectl that fails for such words while the file "fails" exists, and removes that
# file unless it says "always".
flaky() {
    printf '#!/bin/sh\ncase "$*" in %s) if [ -e %q ]; then grep -q always %q || rm %q; echo etcdserver: leader changed >&2; exit 1; fi; esac\nexec kubectl "$@"\n' \
        "$1" "$PWD"/fails{,,} >flaky
    chmod +x flaky
}

test_temporary_failures_harm_no_sandbox() {
    flaky 'get\ statefulset*'
    box --container-binary ./flaky &
    eventually admin get statefulset box
    touch fails
    wait $!
    [ ! -e fails ]
    local pid client
    flaky 'exec*'
    pid=$(hutch spawn box -- cat)
    hutch exec box -- 'echo up; sleep 600' >printed 2>/dev/null &
    client=$!
    eventually grep up printed
    echo always >fails
    kill "$(pgrep -P $client)"
    run wait $client
    rm fails
    same "$status $(echo alive | hutch attach box "$pid")" "125 alive"
}

test_prune_spares_anothers_run_that_is_still_starting() {
    hutch run --id box --image "$busybox" --cpus 4000 -- true 2>/dev/null &
    eventually admin get pod box-0
    lacks "$(HUTCH_HOME=$PWD/other hutch prune)" box
    kill $!
    wait $! || true
    has_no_objects
}

test_an_interrupted_creation_is_finished_with_its_policy() {
    printf '#!/bin/sh\n[ "$2" != configmap/%s ] || exec kill -9 $PPID\nexec kubectl "$@"\n' \
        "$(hutch run --image "$busybox" -- true && admin get configmaps -l hutch.guests -o jsonpath='{..metadata.name}')" >dying
    chmod +x dying
    run box -e A=b --network none --container-binary ./dying
    same "$(objects)" statefulset.apps/box
    refused interrupted hutch exec --container-binary kubectl box -- true
    box -e A=b --network none
    has "$(objects)" networkpolicy
}

test_thirty_sandboxes_at_once_leave_nothing() {
    local i
    coproc HUTCH_ENGINE_TIMEOUT=2m hutch serve
    # all METHOD PARAMS: sends it for each $i, and gives the answers in that order.
    all() {
        jq -cn --arg method "$1" --arg image "$busybox" "range(1; 31) as \$i | {jsonrpc: \"2.0\", id: \$i, \$method, params: $2}" >&"${COPROC[1]}"
        grep -m 30 '^{"jsonrpc":"2.0","id"' <&"${COPROC[0]}" >answers
        same "$(jq -c 'select(.error)' answers)" ""
    }
    all sandbox.new '{config: {$image, network: "none", env: {N: "\($i)"}}}'
    all sandbox.exec '{sandbox: $i, command: "echo $N"}'
    same "$(jq -j '.result.stdout | @base64d' answers | sort -n)" "$(seq 30)"
    same "$(objects | wc -l)" 150
    all sandbox.destroy '{sandbox: $i}'
    has_no_objects
}

run_tests "$@"
