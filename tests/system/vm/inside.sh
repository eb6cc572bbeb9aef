#!/bin/bash
# The virtual machine runs this as a service. It runs the suites, reboots, and checks that the
# sandboxes survived.
# shellcheck disable=SC2016 # lines for other shells
set -eu
export PATH=$PATH:/hutch/build LD_LIBRARY_PATH=/hutch/build HOME=/root
failures=/var/failures
suites="'lifecycle_*' 'command_*' 'limit_*' 'info_*' 'tree_ends_*' 'filesystem_*'"

# as USER LINE runs the line in a login session, as a person would.
as() {
    su --login "$1" --command "set -e; export PATH=/var/runtime:/hutch/build:\$PATH LD_LIBRARY_PATH=/hutch/build
        export HUTCH_ENGINE_TIMEOUT=2m; $2" || echo "Failed as $1, with $(ls /var/runtime)" >>$failures
}

# use_runtime NAME leaves that OCI runtime as the only one on PATH.
use_runtime() {
    rm -f /var/runtime/*
    ln -s "/var/runtimes/$1" /var/runtime
}

before_reboot() {
    echo "$(uname -r), $(systemctl --version | head -n 1), $(stat -fc %T /sys/fs/cgroup)"
    mkdir /var/runtime /var/runtimes
    echo "== $(apparmor_parser --version | sed -n 1p)"
    /hutch/tests/with_rig.sh embedded /hutch/build /hutch/tests/system/vm/apparmor.sh 2>&1 ||
        echo "Failed with AppArmor" >>$failures
    echo "== tester, rootless $(podman --version)"
    as tester "/hutch/tests/with_rig.sh rootless_podman /hutch/build /hutch/tests/system/vm/podman.sh 2>&1"
    mv /usr/bin/crun /usr/sbin/runc /var/runtimes
    for runtime in crun runc; do
        use_runtime $runtime
        for user in root tester; do
            echo "== $user, $(/var/runtimes/$runtime --version | head -n 1)"
            as $user "hutch doctor
                /hutch/tests/with_rig.sh embedded /hutch/build sh -c '[ -z \"\${HUTCH_TEST_TRAITS##*limits*}\" ] && exec contract \"\$@\"' sh $suites 2>&1
                hutch start --id $runtime --image host -m 128M
                hutch exec $runtime -- 'echo precious >file'"
        done
        [ "$(systemctl list-units --plain --no-legend '*hutch*' | wc -l)" -le 2 ] || echo "scopes were left" >>$failures
    done
    touch /var/rebooted
    sync
    systemctl reboot --force --force
}

after_reboot() {
    for user in root tester; do
        for runtime in crun runc; do
            use_runtime $runtime
            echo "== $user, $runtime, after a reboot"
            as $user "[ \$(hutch info --json $runtime | jq -r .status) = stopped ]
                [ \$(hutch exec $runtime -- cat file) = precious ]
                [ \$(hutch info --json $runtime | jq .resources.memoryMB) = 128 ]
                hutch destroy $runtime"
        done
    done
    cat $failures 2>/dev/null || echo 'All passed in the virtual machine'
    systemctl poweroff --force --force
}

if [ -e /var/rebooted ]; then after_reboot; else before_reboot; fi
