#!/usr/bin/env bash
# What a command can and cannot see of the host, on the embedded engine.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

inside() { hutch run --image host "${options[@]}" -- "$@"; }
options=()

test_host_files_are_out_of_sight() {
    echo secret >marker
    same "$(inside 'find /home /root /run /tmp /var -mindepth 1')" /var/tmp
    local path
    for path in /etc/shadow "$PWD/marker" "$HUTCH_HOME" /etc/ssh /etc/ssl/private; do
        run inside ls "$path"
        has "$err" "No such file"
    done
    run inside touch /usr/new
    has "$err" Read-only
}

test_host_tools_work() {
    same "$(inside 'echo "int main(){return 42;}" >a.c && cc a.c && ./a.out; echo $?')" 42
}

test_host_processes_and_environment_are_out_of_sight() {
    export HOST_SECRET=hunter2
    same "$(inside ps -e -o comm= | xargs)" "hutch-guest hutch-keeper ps"
    run inside 'cat /proc/*/environ'
    has "$out" PATH=
    lacks "$out" hunter2
}

test_host_loopback_is_out_of_reach() {
    local port=$((20000 + $$ % 10000))
    echo page >index.html
    busybox httpd -f -p 127.0.0.1:$port &
    # shellcheck disable=SC2064 # the pid as it is now
    trap "kill $!" EXIT
    eventually busybox wget -qO- http://127.0.0.1:$port
    run hutch run --image "${HUTCH_TEST_IMAGES}busybox" -- wget -qO- http://127.0.0.1:$port
    has "$err" "Connection refused"
    options=(--network none)
    same "$(inside ls /sys/class/net | grep -vE '^(tunl|sit|gre|erspan|ip6|ip_vti|bonding)')" lo
}

test_sandbox_variables_do_not_steer_the_host() {
    options=(-e PATH=/nowhere -e LD_PRELOAD=/nowhere.so -e "HUTCH_HOME=/nowhere")
    same "$(inside 'echo $PATH' 2>/dev/null)" /nowhere
}

test_defaults_are_tight() {
    same "$(inside grep -E '^(CapPrm|CapBnd|NoNewPrivs|Seccomp):' /proc/self/status | xargs)" \
        "CapPrm: 00000000a00405fb CapBnd: 00000000a00405fb NoNewPrivs: 1 Seccomp: 2"
    local line
    for line in 'unshare -U true' 'mount -t tmpfs none /tmp' 'mknod n c 1 3' 'echo x >/proc/sys/kernel/hostname' \
        'touch /.hutch/x' 'cat /proc/1/environ' 'readlink /proc/1/fd/3' 'head -c 70000000 /dev/zero >/dev/shm/x'; do
        run inside "$line"
        [[ $status == [12] || $status == 32 ]] || fail "'$line' gave $status: $err"
    done
    same "$(inside 'cat /proc/kcore /proc/keys /proc/timer_list 2>/dev/null; ls /sys/firmware; echo end')" end
}

test_nothing_is_mounted_on_the_host() {
    hutch start --id box --image host -v .:/v >/dev/null
    lacks "$(cat /proc/self/mountinfo)" "$HUTCH_TEST_DIR"
    has "$(leftovers)" /mountinfo
}

test_writable_volume_gets_the_callers_files() {
    options=(-v .:/workspace)
    inside touch made
    same "$(stat -c %u made)" "$(id -u)"
}

run_tests "$@"
