#!/usr/bin/env bash
# Usage: runners.sh before_reboot|after_reboot
# A short check of the native runner, crun and runc. It leaves a sandbox of each running, in the user's
# own state directory, and finds it again after the reboot. inside.sh runs this as each user.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
set -eEu -o pipefail
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"
trap 'echo "    line $LINENO failed: $BASH_COMMAND" >&2' ERR

field() { hutch info --json "$runner" | jq -r "$1"; }
inside() { hutch exec "${options[@]}" "$runner" -- "$@"; }

# The sandbox must run on the runner that was asked for, with its limits as the host's kernel has them.
check_boot() {
    local container=$HOME/.local/state/hutch/embedded/containers/$runner pid cgroup
    same "$(jq -r '.runtime // "native" | sub(".*/"; "")' "$container/launch.json")" "$runner"
    pid=$(cat "$container/pid")
    cgroup=/sys/fs/cgroup$(cut -d: -f3- "/proc/$pid/cgroup")
    # Root's sandboxes belong to the system's systemd, so that they outlast a logout.
    local slice=/user.slice/user-$UID.slice/user@$UID.service/user.slice
    if [ $UID = 0 ]; then slice=/system.slice; fi
    has "$cgroup" "/sys/fs/cgroup$slice/hutch-"
    same "$(cat "$cgroup"/{memory.max,pids.max,cpu.max} | xargs)" "134217728 100 50000 100000"
    same "$(field .resources.memoryMB)" 128
}

# The project is the normal user's, whoever starts the sandbox, and the image's user is not root.
check_volume() {
    same "$(inside "echo written >/project/$1; id -un; stat -c %U /project" | xargs)" "agent agent"
    same "$(stat -c %U:%G "$project/$1")" tester:tester
}

before_reboot() {
    install -d -o tester -g tester "$project"
    hutch start "${options[@]}" --id "$runner" --image oci:/var/images:user -v "$project:/project" \
        -m 128M --pids-limit 100 --cpus 0.5 >/dev/null
    check_boot
    check_volume before
    inside 'echo precious >file'
    hutch stop "$runner"
    same "$(field .status)" stopped
    same "$(inside cat file)" precious
}

after_reboot() {
    same "$(field .status)" stopped
    same "$(inside cat file)" precious
    check_boot
    check_volume after
    hutch destroy "$runner"
}

for runner in native crun runc; do
    project=$HOME/project-$runner
    options=()
    if [ $runner != native ]; then options=(--runtime "/var/runtimes/$runner"); fi
    "$1"
    echo "ok    $runner"
done
