# shellcheck shell=bash
# What the virtual machine's main scripts share. Each of them runs as root, in a service.
export PATH=/hutch/build:$PATH LD_LIBRARY_PATH=/hutch/build HOME=/root
failures=/var/failures

# as USER TITLE LINE runs the line in a login session, as a person would. A failure is noted, and the
# run goes on. The output goes through a pipe, since hutch would show its progress on a terminal.
as() {
    local began=$SECONDS
    echo "== $1: $2"
    su --login "$1" --command "set -e; export PATH=/hutch/build:\$PATH LD_LIBRARY_PATH=/hutch/build
        export HUTCH_ENGINE_TIMEOUT=2m; $3" > >(cat) 2>&1 || echo "Failed as $1: $2" >>$failures
    echo "   $((SECONDS - began)) s"
}

describe_machine() {
    echo "$(uname -r), $(systemctl --version | sed -n 1p), $(stat -fc %T /sys/fs/cgroup)"
}

# Moves runc and crun to /var/runtimes, which is not on PATH.
hide_runtimes() {
    mkdir /var/runtimes
    mv /usr/bin/crun /usr/sbin/runc /var/runtimes
    ! command -v runc crun
}

finish() {
    cat $failures 2>/dev/null || echo 'All passed in the virtual machine'
    systemctl poweroff --force --force
}
