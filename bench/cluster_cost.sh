#!/usr/bin/env bash
# Measures what a sandbox costs the client and the API server, whose audit log counts the requests.
set -eu
audit=$HUTCH_TEST_DIR/cluster/logs/audit
requests() { grep -c '"username":"system:serviceaccount:sandboxes:' "$audit"; }

# cost NAME COMMAND...
cost() {
    local name=$1 before began=${EPOCHREALTIME/./}
    before=$(requests)
    shift
    "$@" >/dev/null
    printf '%-36s %8s ms %5s requests\n' "$name" $(((${EPOCHREALTIME/./} - began) / 1000)) $(($(requests) - before))
}

kubectl version | xargs
options=(--image "${HUTCH_TEST_IMAGES}busybox" -e A=b --network none)
hutch run "${options[@]}" -- true
cost "Create, with all its parts" hutch start --id cost "${options[@]}"
cost "hutch exec ID -- true" hutch exec cost -- true
hutch exec cost -- sleep 12 &
sleep 1
cost "Connected for 10 s" sleep 10
echo "Its kubectl: $(awk '/^(Rss|Pss_Anon):/ { printf "%s %.0f MiB  ", $1, $2 / 1024 }' "/proc/$(pgrep -P $!)/smaps_rollup")"
wait
echo "Its objects: $("$HUTCH_TEST_RIG" admin get statefulsets,controllerrevisions,pods,pvc,secrets,networkpolicies \
    --show-managed-fields -o json | jq -c . | wc -c) bytes of JSON"
cost Stop hutch stop cost
cost Restart hutch start --id cost "${options[@]}"
cost Destroy hutch destroy cost
