# shellcheck shell=bash
# Starts and stops a Docker daemon with private state, for a rig that has namespaces of its own.

# own_cgroup_child NAME: prints a cgroup path that lies below our own cgroup in every hierarchy.
own_cgroup_child() {
    echo "$(cut -d: -f3 /proc/self/cgroup | awk 'length > length(deepest) { deepest = $0 } END { print deepest }')/$1" |
        tr -s /
}

remove_cgroups() {
    find /sys/fs/cgroup -depth -type d -path "*/$1*" -exec rmdir {} + 2>/dev/null || true
}

cgroup_name=hutch-test-$(basename "${HUTCH_TEST_DIR-}")

# Starts the daemon, and prints the variables that lead a Docker client to it.
start_dockerd() {
    local home=$HUTCH_TEST_DIR/docker
    mkdir -p "$home/client"
    echo '{}' >"$home/client/config.json"
    if [[ $(dockerd --version) == *" 20."* ]]; then
        jq -n --arg key "$home/key.json" '{"deprecated-key-path": $key}'
    else
        echo '{}'
    fi >"$home/daemon.json"
    export DOCKER_HOST=unix://$home/socket DOCKER_CONFIG=$home/client
    dockerd --config-file "$home/daemon.json" --data-root "$home/data" --exec-root /run/docker \
        --pidfile "$home/own.pid" --host "$DOCKER_HOST" --iptables=false --ip6tables=false --ip-masq=false \
        --exec-opt native.cgroupdriver=cgroupfs --cgroup-parent "$(own_cgroup_child "$cgroup_name")" \
        >"$home/log" 2>&1 &
    echo $! >"$home/pid"
    until docker version >/dev/null 2>&1; do
        kill -0 $! || { tail "$home/log" >&2 && return 1; }
        sleep 0.05
    done
    printf 'export %s=%q\n' DOCKER_HOST "$DOCKER_HOST" DOCKER_CONFIG "$DOCKER_CONFIG"
}

stop_dockerd() {
    local home=$HUTCH_TEST_DIR/docker
    export DOCKER_HOST=unix://$home/socket DOCKER_CONFIG=$home/client
    docker ps --all --quiet | xargs -r docker rm --force >/dev/null
    end_process "$home/pid"
    remove_cgroups "$cgroup_name"
}
