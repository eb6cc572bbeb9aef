#!/usr/bin/env bash
# Compares what a command finds under hutch's own runner with what it finds under runc, from the same
# options, and tests what the user namespace of each sandbox is for.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"

here=$(cd "$(dirname "$0")" && pwd)

other_hierarchies='blkio|devices|freezer|hugetlb|misc|net_cls|net_prio|net_cls,net_prio|perf_event|rdma|(name=)?systemd'

# Each line of a view that only one runner gives must match one of these patterns.
intended_differences=(
    # On cgroup v1, runc joins and shows every hierarchy. hutch joins only those that hold a limit or
    # a figure that it reports. It needs no rules for devices, since a user namespace cannot make one.
    "^runc cgroup member of ($other_hierarchies|cpuset|unified)$"
    "^runc mount /sys/fs/cgroup/($other_hierarchies) ro,"
    "^runc cgroup link /sys/fs/cgroup/($other_hierarchies)$"
    # runc leaves the tmpfs that holds those hierarchies writable, and without a size.
    '^native mount /sys/fs/cgroup ro,nosuid,nodev,noexec,[a-z]+ private tmpfs '
    '^runc mount /sys/fs/cgroup rw,nosuid,nodev,noexec,[a-z]+ private tmpfs '
    # Both make a read-only tmpfs a read-only mount. hutch marks its file system read-only too.
    '^native mount /read-only-tmpfs ro,nosuid,nodev,relatime private tmpfs ro,'
    '^runc mount /read-only-tmpfs ro,nosuid,nodev,relatime private tmpfs rw,'
)

guest_pid() { cut -d ' ' -f 1 "$HUTCH_HOME/embedded/containers/$1/pid"; }

label() { sed "s|^|$1 |"; }

# The limits are read on the host, from the cgroups that the guest is really in.
cgroup_limits() {
    local controllers path directory file
    while IFS=: read -r _ controllers path; do
        directory=/sys/fs/cgroup/${controllers#name=}$path
        [[ $path == *hutch* ]] || continue
        for file in memory.{limit_in_bytes,memsw.limit_in_bytes,swappiness,max,swap.max,oom.group} \
            cpu.{cfs_quota_us,cfs_period_us,max} pids.max; do
            if [ -e "$directory/$file" ]; then echo "$file $(cat "$directory/$file")"; fi
        done
        echo "member of ${controllers:-unified}"
    done <"/proc/$1/cgroup"
}

# The guest's entries in /proc belong to the sandbox's root, who may be a subordinate id of the caller.
as_owner_of() {
    local pid=$1
    shift
    if [ -r "/proc/$pid/fd" ]; then "$@"; else nsenter --target "$pid" --user "$@"; fi
}

view_from_host() {
    local pid=$1 path
    for path in "/proc/$pid"/ns/*; do
        if [ "$(readlink "$path")" = "$(readlink "/proc/self/ns/${path##*/}")" ]; then
            echo "namespace ${path##*/} shared"
        else
            echo "namespace ${path##*/} own"
        fi
    done
    # Sockets and pipes come and go with each connection, so those are not counted.
    as_owner_of "$pid" sh -c 'readlink "$0"/*; true' "/proc/$pid/fd" | sed -E 's/\[[0-9]+\]//' | label "guest's descriptor"
    for path in cwd root exe; do echo "guest's $path $(readlink "/proc/$pid/$path")"; done
    cgroup_limits "$pid" | label cgroup
}

# view OPTION...: starts a sandbox, and prints one fact about it on each line.
view() {
    # The caller is untidy, to show what each runner passes on from it.
    (
        ulimit -Sn 1024
        umask 077
        trap '' HUP USR1
        box "$@" 9<"$here/view.sh"
    )
    view_from_host "$(guest_pid box)"
    inside sh -c "$(cat "$here/view.sh")"
    hutch destroy --force box
}

# compare OPTION...
compare() {
    view "$@" | sort -u >under-hutch
    view "$@" --runtime runc | sort -u >under-runc
    local subject
    for subject in mount device status limit sysctl uid_map descriptor namespace "guest's descriptor"; do
        grep -q "^$subject " under-hutch || fail "the view has no $subject"
    done
    { comm -23 under-hutch under-runc | label native; comm -13 under-hutch under-runc | label runc; } >differences
    printf '%s\n' "${intended_differences[@]}" >intended
    or_none grep -vEf intended differences >unintended
    [ ! -s unintended ] || fail "with '$*', the runners differ in:"$'\n'"$(cat unintended)"
}

test_the_defaults_are_the_same() { compare; }

test_the_host_image_on_the_hosts_network_is_the_same() {
    intended_differences+=(
        # The host's /sys is bound here. Both make the mounts below it read-only, and hutch gives them
        # the other flags of /sys too.
        '^native mount /sys/[^ ]+ ro,nosuid,nodev,noexec,'
        '^runc mount /sys/[^ ]+ ro,'
    )
    busybox=host compare --network host
}

test_volumes_are_the_same() {
    mkdir -p project/inner shared reviewed
    touch file
    compare --network none -v ./project:/workspace -v ./shared:/workspace/inner:ro -v ./file:/etc/file:ro \
        --review ./reviewed:/reviewed --tmpfs /scratch --mount type=tmpfs,target=/read-only-tmpfs,size=1m,mode=700,readonly
}

test_another_user_with_a_volume_is_the_same() {
    needs many-users
    mkdir project
    compare --network none --user agent -v ./project:/workspace
}

test_limits_are_the_same() {
    needs limits
    compare --network none --memory 64M --cpus 0.5 --pids-limit 77 --tmpfs /scratch
    has "$(grep ^cgroup under-hutch)" " $((64 << 20))"
    has "$(grep ^cgroup under-hutch)" "pids.max 77"
    has "$(grep ^cgroup under-hutch)" " 50000"
}

test_restrictions_are_the_same() {
    compare --allow-host a.example --read-only --tmpfs /workspace --cap-drop ALL --cap-add NET_RAW
}

test_the_widest_options_are_the_same() {
    compare --network none --sudo --nested --cap-add ALL
}

# A descriptor of a directory on the host would be a way out for whoever took over the guest. The
# one directory that it keeps open is inside the sandbox.
test_the_guest_holds_nothing_of_the_runner_or_its_caller() {
    mkdir project
    touch leaked
    box -v ./project:/workspace 9<leaked 200<.
    local pid
    pid=$(guest_pid box)
    as_owner_of "$pid" sh -c 'for fd in "$0"/*; do
        if [ -d "$fd" ]; then echo "directory $(readlink "$fd")"; else readlink "$fd"; fi
    done; true' "/proc/$pid/fd" >held
    has "$(cat held)" socket:
    same "$(or_none grep -E '^directory|leaked|^(user|net|mnt):|hutch-shim' held)" "directory /.hutch"
}

test_no_runtime_is_called_by_default() {
    mkdir traps
    printf '#!/bin/sh\ntouch "%s/called"\nexit 1\n' "$PWD" | tee traps/runc >traps/crun
    chmod +x traps/*
    PATH=$PWD/traps:$PATH
    box
    hutch stop box
    same "$(inside echo restarted)" restarted
    hutch destroy box
    [ ! -e called ]
    run box --runtime runc
    [ -e called ]
}

# hutch also looks in /usr/sbin, so the programs are covered with a file that cannot be run.
test_no_runtime_needs_to_be_installed() {
    [ "$(id -u)" = 0 ] || not_applicable "needs root, to cover the installed programs"
    without_runtimes() {
        unshare --mount bash -ec 'for program in $(type -ap runc crun); do mount --bind /dev/null "$program"; done
            exec "$@"' bash "$@"
    }
    same "$(without_runtimes hutch run --image "$busybox" -- echo ran)" ran
    refused runc without_runtimes hutch run --image "$busybox" --runtime runc -- true
}

test_root_inside_is_not_the_hosts_root() {
    local runtime
    for runtime in "" --runtime=runc; do
        # With these options no mask, missing capability or filter is in the way.
        box --network none --cap-add ALL --nested ${runtime:+"$runtime"}
        same "$(inside id -u)" 0
        same "$(awk '/^[UG]id:/ { for (i = 2; i <= NF; i++) if ($i == 0) print }' "/proc/$(guest_pid box)/status")" ""
        same "$(inside stat -c %u /proc/version)" "$(cat /proc/sys/kernel/overflowuid)"
        run inside 'head -c 1 /proc/vmallocinfo'
        has "$err" "Permission denied"
        run inside 'mknod /dev/node c 1 3'
        has "$err" "not permitted"
        hutch destroy box
    done
}

# The first sandbox is given the host's /proc, in which it can find the other's processes.
test_sandboxes_cannot_signal_or_trace_each_other() {
    local name pid
    for name in box other; do
        hutch start --id $name --image "$busybox" --network none --cap-add ALL -v /proc:/host-proc:ro \
            --command sleep --command "${#name}000" >/dev/null
    done
    sleeper_of() { pgrep --ns "$(guest_pid "$1")" --nslist pid -x sleep; }
    eventually sleeper_of box
    eventually sleeper_of other
    # These two files need the same right as ptrace().
    trace() { inside "cat /host-proc/$1/environ >/dev/null && true </host-proc/$1/mem"; }
    trace "$(sleeper_of box)"
    pid=$(sleeper_of other)
    run trace "$pid"
    has "$err" "Permission denied"
    run inside "ls /host-proc/$pid/root/"
    has "$err" "Permission denied"
    run inside "kill -KILL $pid"
    has "$err" "No such process"
    run inside 'kill -KILL -1'
    same "$(sleeper_of other)" "$pid"
}

run_tests "$@"
