#!/usr/bin/env bash
# Usage: kube_node.sh DIRECTORY
# Runs a whole cluster of one node, from the files that the Kubernetes rig has put in DIRECTORY. The
# cluster shares the rig's network, may write only in DIRECTORY, and ends with this process.
set -eu
cd "$1"

is_cgroup_v2() { [ "$(wc -l </proc/self/cgroup)" = 1 ]; }
hierarchies() { cut -d: -f2,3 /proc/self/cgroup | sed 's/^name=//; s/^:/unified:/'; }

# A child of each of our cgroups becomes the root that the kubelet sees.
isolate() {
    local hierarchy own child
    # On cgroup v2 systemd lends a scope instead.
    if is_cgroup_v2 && [ -z "${IN_SCOPE-}" ]; then
        # Our private /run hides systemd's socket, so systemd-run is called in the host's mounts.
        IN_SCOPE=1 exec nsenter --mount=/proc/1/ns/mnt systemd-run --quiet --collect --scope --property=Delegate=yes \
            nsenter --mount=/proc/self/fd/9 "$0" "$PWD" 9</proc/self/ns/mnt
    fi
    for hierarchy in $(is_cgroup_v2 || hierarchies); do
        own=/sys/fs/cgroup/${hierarchy/:/}
        child=$own/$CGROUP_NAME
        mkdir "$child"
        if [[ $hierarchy == cpuset:* ]]; then cp "$own"/cpuset.{cpus,mems} "$child"; fi
        echo $$ >"$child/cgroup.procs"
    done
    exec unshare --mount --cgroup "$0" "$PWD" enter
}

mount_cgroups() {
    local controllers
    umount --recursive /sys
    mount -t sysfs -o ro sysfs /sys
    if is_cgroup_v2; then
        # Only a cgroup with no process of its own can hand its controllers down.
        mount -t cgroup2 cgroup /sys/fs/cgroup
        mkdir /sys/fs/cgroup/node
        echo $$ >/sys/fs/cgroup/node/cgroup.procs
        return
    fi
    mount -t tmpfs cgroups /sys/fs/cgroup
    cut -d: -f2 /proc/self/cgroup | while read -r controllers; do
        set -- -t cgroup -o "${controllers/#name=/none,name=}"
        [ -n "$controllers" ] || { set -- -t cgroup2 && controllers=unified; }
        mount --mkdir "$@" cgroup "/sys/fs/cgroup/${controllers#name=}"
    done
}

# The kubelet would change these settings for the whole machine, so it gets files that already have its values.
guard_kernel_settings() {
    local setting
    mount --bind /proc/sys/net /proc/sys/net
    mount --rbind /proc/sys /proc/sys
    mount -o remount,bind,ro /proc/sys
    for setting in kernel/panic=10 kernel/panic_on_oops=1 kernel/keys/root_maxkeys=1000000 \
        kernel/keys/root_maxbytes=25000000 vm/overcommit_memory=1 vm/panic_on_oom=0; do
        echo "${setting#*=}" >"/run/${setting##*/}"
        mount --bind "/run/${setting##*/}" "/proc/sys/${setting%=*}"
    done
}

serve() { "$@" >>"logs/$1" 2>&1; }

# Runs the API server. Each line on the FIFO api-switch kills the server, or starts it again.
supervise_api_server() {
    while :; do
        kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 \
            --advertise-address="$NODE_ADDRESS" --service-cluster-ip-range=10.97.0.0/24 \
            --tls-cert-file=admin.crt --tls-private-key-file=admin.key --client-ca-file=admin.crt \
            --kubelet-client-certificate=admin.crt --kubelet-client-key=admin.key \
            --kubelet-preferred-address-types=InternalIP --authorization-mode=RBAC \
            --service-account-issuer=https://rig --service-account-key-file=admin.crt \
            --service-account-signing-key-file=admin.key \
            --audit-policy-file=audit.json --audit-log-path=logs/audit >>logs/kube-apiserver 2>&1 &
        read -r <api-switch
        kill -KILL $!
        wait $! || true
        read -r <api-switch
    done
}

if [ "${2-}" = enter ]; then
    mount_cgroups
    exec unshare --pid --uts --ipc --fork --kill-child --mount-proc "$0" "$PWD"
fi
[ $$ = 1 ] || isolate
hostname node
mount --bind "$PWD" "$PWD"
cd "$PWD"
mount -o remount,bind,ro /
for fixed in /run /var/lib /var/log; do mount -t tmpfs "$fixed" "$fixed"; done
guard_kernel_settings
mount --make-rshared /
export HOME=$PWD TMPDIR=/run KUBECONFIG=$PWD/admin.json

serve etcd --data-dir=/run/etcd --heartbeat-interval=10 --election-timeout=100 &
serve containerd --config containerd.toml &
supervise_api_server &
until kubectl get --raw /readyz >/dev/null 2>&1; do sleep 0.3; done
controller=(--kubeconfig=admin.json --leader-elect=false --secure-port=0 --kube-api-qps=200)
serve kube-scheduler "${controller[@]}" &
serve kube-controller-manager "${controller[@]}" --root-ca-file=admin.crt \
    --service-account-private-key-file=admin.key --flex-volume-plugin-dir=/run/flex &
serve kubelet --config=kubelet.json --kubeconfig=admin.json --root-dir="$PWD/kubelet" \
    --cert-dir="$PWD/kubelet/pki" --node-ip="$NODE_ADDRESS" &
wait
