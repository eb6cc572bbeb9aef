#!/usr/bin/env bash
# The rig of a real cluster: an API server, controllers, a scheduler and a kubelet. hutch gets only the
# Role that it ships.
set -eu
support=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=tests/support/images.sh
. "$support/images.sh"
# shellcheck source=tests/support/registry.sh
. "$support/registry.sh"
# shellcheck source=tests/support/dockerd.sh
. "$support/dockerd.sh"
cli=kubectl
# shellcheck source=tests/support/docker_verbs.sh
. "$support/docker_verbs.sh"
cluster=${HUTCH_TEST_DIR-}/cluster
export NODE_ADDRESS=10.98.0.1 CGROUP_NAME=$cgroup_name

admin() { "$cluster/kubectl" --kubeconfig "$cluster/admin.json" --cache-dir "$cluster/cache" "$@"; }

await() {
    local deadline=$((SECONDS + 180))
    until "$@" >/dev/null 2>&1; do
        [ $SECONDS -lt $deadline ] || { echo "never succeeded: $*" && tail -n 5 "$cluster"/logs/* && return 1; } >&2
        sleep 0.2
    done
}

# kubeconfig USER_AS_JSON
kubeconfig() {
    jq -n --arg ca "$cluster/admin.crt" --argjson user "$1" '{apiVersion: "v1", kind: "Config",
        clusters: [{name: "rig", cluster: {server: "https://127.0.0.1:6443", "certificate-authority": $ca}}],
        users: [{name: "rig", user: $user}], "current-context": "rig",
        contexts: [{name: "rig", namespace: "sandboxes"}, {name: "other", namespace: "other"}
            | {name, context: {cluster: "rig", user: "rig", namespace}}]}'
}

# add_pause_image REFERENCE
add_pause_image() {
    local layout=$HUTCH_TEST_DIR/images
    umoci new --image "$layout:pause"
    mkdir "$layout.tree"
    cp "$(command -v catatonit)" "$layout.tree/pause"
    add_layer "$layout:pause" "$layout.tree"
    umoci config --image "$layout:pause" --config.entrypoint /pause --config.entrypoint=-P
    push_image "oci:$layout:pause" "$1"
}

write_settings() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout admin.key -out admin.crt \
        -subj /O=system:masters/CN=admin -addext subjectAltName=IP:127.0.0.1 2>/dev/null
    kubeconfig "{\"client-certificate\": \"$PWD/admin.crt\", \"client-key\": \"$PWD/admin.key\"}" >admin.json
    jq -n '{apiVersion: "audit.k8s.io/v1", kind: "Policy", omitStages: ["ResponseStarted", "ResponseComplete"],
        rules: [{level: "Metadata", userGroups: ["system:serviceaccounts"]}]}' >audit.json
    jq -n --argjson score "$(cat /proc/self/oom_score_adj)" '{apiVersion: "kubelet.config.k8s.io/v1beta1",
        kind: "KubeletConfiguration", cgroupDriver: "cgroupfs", failSwapOn: false, oomScoreAdj: $score,
        authentication: {webhook: {enabled: false}, x509: {clientCAFile: "admin.crt"}},
        authorization: {mode: "AlwaysAllow"}, makeIPTablesUtilChains: false, resolvConf: "",
        volumePluginDir: "/run/flex", imageGCHighThresholdPercent: 100,
        evictionHard: {"memory.available": "1Mi"}}' >kubelet.json
    jq -n '{cniVersion: "0.4.0", name: "rig", plugins: [{type: "bridge", isGateway: true,
        ipam: {type: "host-local", subnet: "10.96.0.0/16"}}]}' >cni/rig.conflist
    cat >containerd.toml <<END
version = 2
root = "$PWD/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${HUTCH_TEST_IMAGES}pause"
restrict_oom_score_adj = true
disable_apparmor = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$PWD/cni" }
END
}

# No provisioner runs here, so each claim takes one of these volumes, and none is used twice.
add_volumes() {
    mkdir -p "$cluster"/volumes/{1..400}
    jq -n --arg root "$cluster/volumes" '{apiVersion: "v1", kind: "List", items: [
        {apiVersion: "storage.k8s.io/v1", kind: "StorageClass", provisioner: "kubernetes.io/no-provisioner",
         metadata: {name: "rig", annotations: {"storageclass.kubernetes.io/is-default-class": "true"}}},
        (range(1; 401) | {apiVersion: "v1", kind: "PersistentVolume", metadata: {name: "v\(.)"}, spec: {
            capacity: {storage: "10Gi"}, accessModes: ["ReadWriteOnce"], storageClassName: "rig",
            local: {path: "\($root)/\(.)"}, nodeAffinity: {required: {nodeSelectorTerms: [
                {matchExpressions: [{key: "kubernetes.io/os", operator: "Exists"}]}]}}}})]}' |
        admin create --validate=false -f -
}

# add_namespace NAME: makes a namespace in which hutch has its Role.
add_namespace() {
    admin create namespace "$1"
    admin create -n "$1" --validate=false -f "$support/../../packaging/kubernetes-role.yaml"
    admin create rolebinding hutch -n "$1" --role hutch --serviceaccount sandboxes:default
    await admin get serviceaccount default -n "$1"
} >/dev/null

up() {
    serve_test_images | tee "$HUTCH_TEST_DIR/settings"
    # shellcheck source=/dev/null
    . "$HUTCH_TEST_DIR/settings"
    add_pause_image "${HUTCH_TEST_IMAGES}pause" >&2
    mkdir -p "$cluster"/{logs,cni}
    cd "$cluster"
    ln -s "$(command -v kubectl)" kubectl
    mkfifo api-switch
    write_settings
    ip address add $NODE_ADDRESS/32 dev lo
    "$support/kube_node.sh" "$cluster" </dev/null >logs/node 2>&1 &
    echo $! >pid
    await admin get --raw /readyz
    add_volumes >/dev/null
    add_namespace sandboxes
    await admin wait --for condition=Ready node/node
    kubeconfig "{\"token\": \"$(admin create token default --duration 24h)\"}" >user.json
    wrap_cli "$cluster/kubectl"
    printf 'export %s=%q\n' HUTCH_ENGINE kubernetes KUBECONFIG "$cluster/user.json" KUBECACHEDIR "$cluster/cache" \
        HUTCH_TEST_TRAITS "many-users limits part-cpus no-host-volumes keeps-only-workdir hashed-names no-idle-stop"
}

down() {
    mend_inspect
    local pid
    if pid=$(cat "$cluster/pid" 2>/dev/null); then kill -KILL "$pid"; fi
    end_process "$HUTCH_TEST_DIR/registry/pid"
    await has_no_cgroups
}

has_no_cgroups() {
    remove_cgroups "$cgroup_name"
    [ -z "$(find /sys/fs/cgroup -name "$cgroup_name" -print -quit)" ]
}

names() { admin get statefulsets -o jsonpath='{range .items[*]}{.metadata.name}{"\n"}{end}'; }

is_running() {
    admin get pod "$1-0" --ignore-not-found -o json | jq -se '.[0] | (.metadata.deletionTimestamp | not) and
        (.status.containerStatuses[0] | .state.running and .restartCount == 0)' >/dev/null
}

kill_container() { admin delete pod "$1-0" --now >/dev/null; }
remove() { admin delete statefulset "$1" --cascade=foreground >/dev/null; }

# plant NAME LABELS_AS_JSON: makes a StatefulSet with no guest, as another program would.
plant() {
    jq -n --arg name "$1" --argjson given "$2" --arg image "${HUTCH_TEST_IMAGES}busybox" '
        {apiVersion: "apps/v1", kind: "StatefulSet",
         metadata: {name: $name, labels: $given | del(."mastra.sandbox.id"), annotations: $given},
         spec: {selector: {matchLabels: {app: $name}}, template: {metadata: {labels: {app: $name}}, spec: {
            terminationGracePeriodSeconds: 1, shareProcessNamespace: true,
            containers: [{name: "sandbox", image: $image, args: ["sleep", "infinity"]}]}}}}' |
        admin create --validate=false -f - >/dev/null
    await is_running "$1"
}

stop_api_server() {
    echo >"$cluster/api-switch"
    while admin get --raw /version >/dev/null 2>&1; do sleep 0.1; done
}

start_api_server() {
    echo >"$cluster/api-switch"
    await admin get --raw /readyz
}

"$@"
