#!/usr/bin/env bash
# What managed clusters do differently: taints, admission policies, quotas, evictions, drivers that
# are missing, and registries that fail. Most of a test's time is the cluster's own waiting, so cases
# that do not disturb each other run side by side.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox, and for jq
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"
# shellcheck source=tests/support/registry.sh
. "$(dirname "$0")/../../support/registry.sh"
# shellcheck source=tests/support/shapes.sh
. "$(dirname "$0")/../../support/shapes.sh"

admin() { "$HUTCH_TEST_RIG" admin "$@"; }
create() { admin create --validate=false -f - >/dev/null; }
# pod NAME FILTER
pod() { admin get pod "$1-0" -o json | jq -cSr "$2"; }

# start NAME OPTION...: starts a sandbox with no claim and no policy, which is the quickest kind.
start() { hutch start --id "$1" --image "$busybox" --storage none --allow-private all "${@:2}" >/dev/null; }

# side_by_side FUNCTION...: runs each function in a directory of its own, and waits for them all.
side_by_side() {
    local name pids=() failures=0
    for name; do
        mkdir "$name"
        (
            cd "$name"
            scratch=$PWD
            # The file also catches a failure inside $(...), which does not end the function.
            trap 'echo "    $name failed at line $LINENO: $BASH_COMMAND" | tee -a "$scratch/failures" >&2' ERR
            "$name"
            [ ! -e failures ] || fail "$(cat failures)"
        ) &
        pids+=($!)
    done
    for name in "${pids[@]}"; do wait "$name" || failures=$((failures + 1)); done
    same $failures 0
}

# ---- Options ----

test_options_place_a_pod_and_an_eviction_is_reported() {
    trap remove_taints EXIT
    admin label node node --overwrite pool=agents >/dev/null
    admin taint node node pool=agents:NoSchedule >/dev/null
    start box --node-selector pool=agents --toleration pool=agents:NoSchedule --toleration spot \
        --ephemeral-storage 1Gi --pod-annotation 'note=a, b' --pod-annotation karpenter.sh/do-not-disrupt=false -u 1000
    same "$(pod box .metadata.annotations)" \
        '{"cluster-autoscaler.kubernetes.io/safe-to-evict":"false","karpenter.sh/do-not-disrupt":"false","note":"a, b"}'
    same "$(pod box '.spec | [.nodeSelector, .tolerations[1], .containers[0].resources[]]')" \
        '[{"kubernetes.io/os":"linux","pool":"agents"},{"key":"spot","operator":"Exists"},{"ephemeral-storage":"1Gi"},{"ephemeral-storage":"1Gi"}]'
    same "$(inside 'cd /proc/sys/net/ipv4; cat ping_group_range ip_unprivileged_port_start' | xargs)" "0 2147483647 0"

    admin taint node node gone=yes:NoExecute >/dev/null
    eventually has_event TaintManagerEviction
    remove_taints
    run inside echo again
    same "$status $out" "0 again"
    has "$err" "the cluster evicted the sandbox's pod (TaintManagerEviction: Marking for deletion"
    same "$(inside true 2>&1)" ""
}

remove_taints() { admin patch node node --patch '{"spec": {"taints": null}}' >/dev/null; }
has_event() { [ -n "$(admin get events -o name --field-selector "reason=$1")" ]; }

# ./kubectl keeps the StatefulSet that it is asked to create, and fails. So no node pulls these images.
test_a_short_image_name_gets_its_registry() {
    printf '#!/bin/sh\n[ "$1" = create ] || exit 0\ncat /dev/fd/3 >created\nexit 1\n' >kubectl
    chmod +x kubectl
    local given expected
    while read -r given expected; do
        refused kubectl hutch start --container-binary ./kubectl --image "$given"
        same "$(jq -r '.spec.template.spec.containers[0].image' created)" "$expected"
    done <<'END'
golang:1.23 docker.io/library/golang:1.23
team/tool:1.2 docker.io/team/tool:1.2
localhost/tool localhost/tool
registry:5000/tool registry:5000/tool
registry.test/team/tool registry.test/team/tool
END
}

# ---- Admission ----

# refuse NAME RESOURCE CONDITION MESSAGE: makes a policy that refuses the objects with the label
# policy=NAME, unless the condition holds.
refuse() {
    jq -n --arg name "$1" --arg resource "$2" --arg expression "$3" --arg message "$4" '
        {apiVersion: "v1", kind: "List", items: [
            {kind: "ValidatingAdmissionPolicy", spec: {validations: [{$expression, $message}], matchConstraints: {
                objectSelector: {matchLabels: {policy: $name}},
                resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["CREATE"], resources: [$resource]}]}}},
            {kind: "ValidatingAdmissionPolicyBinding", spec: {policyName: $name, validationActions: ["Deny"]}}
            | . + {apiVersion: "admissionregistration.k8s.io/v1", metadata: {$name}}]}' | create
}

is_refused() {
    local answer
    answer=$(admin run probe --image "$busybox" --labels "policy=$1" --dry-run=server 2>&1) || true
    [[ $answer == *denied* ]]
}

# The message is OpenShift's.
a_refused_fs_group_is_left_out() {
    start group -l policy=group
    same "$(pod group '.spec.securityContext | [.fsGroup, (.sysctls | length)]')" "[null,2]"
    refused "not an allowed group" start own-group -l policy=group --user 1000:2000
}

sysctls_are_left_out_though_the_refusal_does_not_name_them() {
    start vague -l policy=vague
    same "$(pod vague '[.spec.securityContext | .fsGroup, .sysctls] + [.metadata.annotations[]]')" '[65533,null,"false","true"]'
}

# GKE Autopilot checks the StatefulSet itself.
refused_annotations_are_left_out_unless_they_were_given() {
    run start spot -l policy=spot
    same $status 0
    has "$err" "an autoscaler may restart this sandbox"
    same "$(pod spot '[.metadata.annotations, (.spec.securityContext.sysctls | length)]')" "[null,2]"
    refused "no safe-to-evict here" start given -l policy=spot --pod-annotation cluster-autoscaler.kubernetes.io/safe-to-evict=false
}

# One API server seldom conflicts with itself, so ./kubectl gives the conflict, for every other creation.
a_conflict_over_a_quota_is_tried_again() {
    cat >kubectl <<'END'
#!/bin/sh
if [ "$1" = create ] && ! rm refused 2>/dev/null; then
    echo 'Error from server (Conflict): error when creating "/dev/fd/3": Operation cannot be fulfilled on resourcequotas "q":' \
        'the object has been modified; please apply your changes to the latest version and try again' | tee refused >>conflicts
    cat refused >&2
    exit 1
fi
exec kubectl "$@"
END
    chmod +x kubectl
    start conflict --container-binary ./kubectl -e A=b
    [ "$(wc -l <conflicts)" -ge 2 ]
}

# A runtime in a user namespace cannot set this range. Here it gets one that no kernel takes.
sysctls_that_the_runtime_cannot_set_are_left_out() {
    printf '#!/bin/sh\n[ "$1" = create ] || exec kubectl "$@"\nsed "s/0 2147483647/none/" /dev/fd/3 | kubectl "$@" 3<&0\n' >kubectl
    chmod +x kubectl
    start runtime --container-binary ./kubectl
    same "$(pod runtime .spec.securityContext.sysctls)" null
}

a_quota_on_disk_is_named() {
    refused 'requested: limits.ephemeral-storage=2Gi' start disk --namespace little --ephemeral-storage 2Gi
    has "$err" '`ephemeralStorage`'
}

test_a_start_gets_past_admission_where_it_can() {
    same "$(hutch list --json)" "[]"
    refuse spot statefulsets '!has(object.spec.template.metadata.annotations)' 'no safe-to-evict here'
    refuse vague pods '!has(object.spec.securityContext.sysctls)' 'against the rules'
    # The last policy also refuses the pod "probe", which shows when the policies are in force.
    refuse group pods 'object.metadata.name != "probe" && !has(object.spec.securityContext.fsGroup)' \
        'provider restricted-v2: .spec.securityContext.fsGroup: Invalid value: []int64{65533}: 65533 is not an allowed group'
    "$HUTCH_TEST_RIG" add_namespace little
    admin create quota -n little little --hard limits.ephemeral-storage=1Gi >/dev/null
    eventually is_refused group
    side_by_side a_refused_fs_group_is_left_out sysctls_are_left_out_though_the_refusal_does_not_name_them \
        refused_annotations_are_left_out_unless_they_were_given a_conflict_over_a_quota_is_tried_again \
        sysctls_that_the_runtime_cannot_set_are_left_out a_quota_on_disk_is_named
    destroy_side_by_side group vague spot conflict runtime
}

destroy_side_by_side() { printf '%s\n' "$@" | xargs -P 0 -n 1 hutch destroy; }

# ---- Waiting ----

# through_faulty_registry FAULT: sets $image to the test image, behind a registry with that fault.
through_faulty_registry() {
    trap 'end_process registry/pid' EXIT
    start_faulty_registry "$PWD/registry" "${busybox%%/*}" >address
    echo "$1" >registry/fault
    image=$(cat address)/${busybox#*/}
}

a_failed_pull_is_waited_out() {
    through_faulty_registry '503 always manifests'
    start flaky --image "$image" &
    until admin get pod flaky-0 -o json 2>/dev/null | jq -se '.[0].status.containerStatuses[0].state.waiting.message' >/dev/null; do
        kill -0 $!
        sleep 0.5
    done
    rm registry/fault
    wait $!
    has "$(cat registry/requests)" " 503"
}

a_rate_limit_is_named() {
    through_faulty_registry '429 always manifests'
    HUTCH_ENGINE_TIMEOUT=6s refused "429 Too Many Requests" start limited --image "$image"
    has "$err" "the registry's rate limit was reached"
}

a_private_image_needs_its_secret() {
    trap 'end_process registry/pid' EXIT
    # This is the hash of the password "secret".
    echo 'me:$2b$04$0oy4/CdspOFkqSJjgnrOz.ttleOjN1UUPtUAFn816eRAdxRWVQXnO' >passwords
    REGISTRY_AUTH_HTPASSWD_REALM=rig REGISTRY_AUTH_HTPASSWD_PATH=$PWD/passwords start_registry "$PWD/registry" >address
    image=$(cat address)/private
    skopeo copy --quiet --dest-tls-verify=false --dest-creds me:secret "oci:$HUTCH_TEST_DIR/images:busybox" "docker://$image"
    refused 'give a login with `imagePullSecrets`' start private --image "$image"
    admin create secret docker-registry login --docker-server "$(cat address)" --docker-username me --docker-password secret >/dev/null
    start private --image "$image" --image-pull-secret login
    admin delete secret login >/dev/null
}

a_claim_with_no_provisioner_is_named() {
    create <<<'{"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "gp2"},
        "provisioner": "ebs.csi.test", "volumeBindingMode": "WaitForFirstConsumer"}'
    HUTCH_ENGINE_TIMEOUT=6s refused "external provisioner 'ebs.csi.test'" hutch start --image "$busybox" --storage-class gp2
    has "$err" "--storage none"
}

a_selector_that_matches_no_node_is_named() {
    HUTCH_ENGINE_TIMEOUT=12s refused 'a node must match `nodeSelector`' start nowhere --node-selector pool=none
}

# The node has containerd, so ./kubectl turns its report of an invalid name into CRI-O's of a short one.
an_image_that_cannot_be_inspected_fails_at_once() {
    cat >kubectl <<'END'
#!/bin/bash
set -o pipefail
[ "$1" = get ] || exec kubectl "$@"
kubectl "$@" | sed 's/"InvalidImageName"/"ImageInspectError"/; s/Failed to apply default image tag/short name mode is enforcing/'
END
    chmod +x kubectl
    refused "ImageInspectError: short name mode" start short --container-binary ./kubectl --image "${busybox%%/*}/Invalid"
    has "$err" 'give `image` with its registry'
}

# The kubelet measures a pod's files about every ten seconds.
a_full_disk_is_the_reason_for_an_eviction() {
    run hutch run --image "$busybox" --storage none --ephemeral-storage 5Mi -- 'head -c 20000000 /dev/zero >/big; sleep 200'
    same $status 125
    has "$err" "(Evicted: Pod ephemeral local storage usage exceeds"
    has "$err" 'ask for more disk with `ephemeralStorage`'
}

test_a_start_waits_only_for_what_may_pass() {
    side_by_side a_failed_pull_is_waited_out a_rate_limit_is_named a_private_image_needs_its_secret \
        a_claim_with_no_provisioner_is_named a_selector_that_matches_no_node_is_named \
        an_image_that_cannot_be_inspected_fails_at_once a_full_disk_is_the_reason_for_an_eviction
    destroy_side_by_side flaky private
}

# ---- The main process, where it differs from that of the other engines ----

has_stopped() { [ "$(hutch list --json | jq -r --arg id "$1" '.[] | select(.id == $id).status')" = stopped ]; }

an_entrypoint_that_exits_late_is_dropped_at_the_next_start() {
    hutch start --id late --image "$(shape late-tool)" >/dev/null
    run hutch exec late -- 'echo kept >file; touch /tmp/quit'
    eventually has_stopped late
    run hutch exec late -- 'cat file; ps -o comm | grep -cx tool'
    same "$out" $'kept\n0'
    has "$err" "exited with 2, so the sandbox runs without it"
}

a_killed_sleep_does_not_cost_the_entrypoint() {
    start killed --image "$(shape relative)"
    run hutch exec killed -- 'kill -HUP $(pidof sleep)'
    eventually has_stopped killed
    same "$(hutch exec killed -- cat /tmp/entered 2>&1)" /app
}

a_relative_entrypoint_is_found_with_the_callers_command() {
    start relative --image "$(shape relative)" --command sleep --command 999
    same "$(hutch exec relative -- 'cat /tmp/entered; pwd; rm -r /app')" $'/app\n/workspace'
    refused '`hutch stop` brings' hutch exec relative -- true
}

test_a_pod_gets_a_main_process_that_stays_up() {
    shape late-tool >/dev/null
    shape relative >/dev/null
    side_by_side an_entrypoint_that_exits_late_is_dropped_at_the_next_start \
        a_killed_sleep_does_not_cost_the_entrypoint a_relative_entrypoint_is_found_with_the_callers_command
    destroy_side_by_side late killed relative
}

run_tests "$@"
