#!/usr/bin/env bash
# Links in an image, and links that a command leaves behind, must not lead a start out of the
# sandbox's root. Each of them aims at a decoy, which is a directory of the test's own on the host.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"
# shellcheck source=tests/support/images.sh
. "$(dirname "$0")/../../support/images.sh"

up=$(printf '../%.0s' {1..20})
inward_kinds=(absolute climbing dangling)
refused_kinds=(loop root proc proc-root proc-cwd proc-fd file)

# The decoy is outside the test's private directory, and open to every user. Otherwise permissions
# alone would stop a sandbox whose root is not the host's, and the tests would prove nothing.
prepare() {
    decoy=$(mktemp -d)
    trap 'rm -rf "$decoy"; hutch checkpoints --json | jq -r ".[].name" | xargs -r -n 1 hutch checkpoints rm' EXIT
    mkdir "$decoy/below" volume
    echo "decoy:x:4242:4242::/:/bin/sh" | tee "$decoy"/{,below/}decoy-file >"$decoy/passwd"
    chmod -R a+rwX "$decoy"
    describe_decoy >decoy.before
    echo shown >volume/file
}

describe_decoy() { find "$decoy" -printf '%p %y %m %U:%G %s %T@ %C@\n' | sort; }

# check_decoy CASE: the decoy is as it was, and nothing is mounted on it.
check_decoy() {
    describe_decoy | diff decoy.before - >&2 || fail "$1: the decoy has changed"
    same "$1: $(or_none grep -F "$decoy" /proc/self/mountinfo)" "$1: "
}

# check_box CASE: the sandbox sees none of the decoy's files, and its system mounts are in place.
check_box() {
    same "$1: $(inside 'find / \( -path /proc -o -path /sys \) -prune -o -name decoy-file -print
        stat -fc %T /proc /sys /dev; cat /proc/1/comm' | xargs)" "$1: proc sysfs tmpfs hutch-guest"
    check_decoy "$1"
}

# planting KIND PATH: prints a shell command that puts a hostile entry of that kind at the path.
planting() {
    local target
    case $1 in
    absolute) target=$decoy ;;
    climbing) target=$up$decoy ;;
    dangling) target=$decoy/missing/deeper ;;
    loop) target=${2##*/} ;;
    root) target=/ ;;
    proc) target=/proc/sys/kernel ;;
    proc-root) target=/proc/self/root$decoy ;;
    proc-cwd) target=/proc/self/cwd/$up$decoy ;;
    proc-fd) target=/proc/self/fd/${3:-3}/$up$decoy ;;
    file) echo "touch $2" && return ;;
    esac
    echo "ln -s $target $2"
}

# image_with COMMAND: prints the reference of busybox with one more layer, in which the command ran.
image_with() {
    local tag
    tag=hostile-$(md5sum <<<"$1" | cut -c 1-12)
    [ -d images ] || cp -r "$HUTCH_TEST_DIR/images" .
    mkdir layer
    (cd layer && sh -ec "$1") || fail "cannot make a layer with: $1"
    umoci tag --image images:busybox "$tag"
    add_layer "images:$tag" layer
    echo "oci:$PWD/images:$tag"
}

# start IMAGE OPTION...
start() { hutch start --id box --network none --image "$@" >/dev/null; }

# refused_at PATH CASE COMMAND...: the refusal must name the path and a remedy.
refused_at() {
    local path=$1 case=$2
    shift 2
    run "$@"
    [[ $status == 125 && $err == "hutch: "*"'$path'"*"; "* && $err != *$'\n'* ]] ||
        fail "$case: expected a refusal that names '$path', got $status, '$err'"
    check_decoy "$case"
}

# The runner follows no link at these paths, so a few kinds of link stand for all.
test_a_system_directory_that_is_a_link_or_a_file_is_refused() {
    prepare
    local path kind image
    for path in proc dev sys .hutch; do
        for kind in absolute dangling root proc-cwd file; do
            image=$(image_with "$(planting $kind $path)")
            refused_at "/$path" "$kind /$path" start "$image"
            [ $kind != absolute ] || refused_at "/$path" "$kind /$path with runc" start "$image" --runtime runc
            same "$(hutch list --json)" "[]"
        done
    done
}

test_what_the_image_has_in_a_system_directory_is_covered() {
    prepare
    start "$(image_with "mkdir -p proc dev sys/fs .hutch
        for path in proc/self proc/sys proc/kcore dev/null dev/pts dev/shm dev/mqueue dev/ptmx dev/fd \
            sys/firmware sys/fs/cgroup .hutch/guest; do ln -s $decoy \$path; done")"
    check_box covered
    same "$(inside 'stat -c %t:%T /dev/null; stat -fc %T /dev/pts /dev/shm' | xargs)" "1:3 devpts tmpfs"
}

test_an_etc_that_is_a_link_or_a_file_is_covered() {
    prepare
    local kind
    for kind in absolute climbing dangling loop root proc-cwd file; do
        start "$(image_with "$(planting $kind etc)")"
        same "$kind: $(inside cat /etc/hostname)" "$kind: box"
        check_box "$kind /etc"
        hutch destroy box
    done
}

test_users_are_not_read_from_the_hosts_files() {
    needs many-users
    prepare
    local command image
    for command in "ln -s $decoy etc" "mkdir etc; ln -s $decoy/passwd etc/passwd" \
        "mkdir etc; ln -s $up$decoy/passwd etc/passwd"; do
        image=$(image_with "$command")
        refused decoy start "$image" --user decoy -v ./volume:/volume
        check_decoy "$command"
    done
}

test_a_fifo_for_the_list_of_users_does_not_stop_a_restart() {
    box --network none
    inside 'rm /etc/passwd /etc/group; mkfifo /etc/passwd /etc/group'
    hutch stop box
    same "$(inside 'test -p /etc/passwd && echo started')" started
}

test_files_that_a_start_writes_are_not_written_through_links() {
    prepare
    local image
    image=$(image_with "mkdir etc home; ln -s $decoy tmp; ln -s $up$decoy/new workspace; ln -s $decoy root
        for name in hosts hostname resolv.conf group gitconfig mtab; do ln -s $decoy/decoy-file etc/\$name; done")
    start "$image" --workdir /
    check_box files
    hutch destroy box
    run start "$image"
    check_decoy workdir
}

# mount_at KIND PATH: prints the option for a mount of that kind.
mount_at() {
    case $1 in
    volume) echo "--volume=./volume:$2" ;;
    file) echo "--volume=./volume/file:$2" ;;
    review) echo "--review=./volume:$2" ;;
    tmpfs) echo "--tmpfs=$2" ;;
    esac
}

# check_mount KIND PATH CASE: commands find the mount at that path.
check_mount() {
    case $1 in
    file) same "$3: $(inside cat "$2")" "$3: shown" ;;
    tmpfs) same "$3: $(inside stat -fc %T "$2/")" "$3: tmpfs" ;;
    *) same "$3: $(inside cat "$2/file")" "$3: shown" ;;
    esac
    check_box "$3"
}

image_with_each_kind() {
    local kind
    image_with "$(for kind in "$@"; do planting "$kind" "to-$kind"; done)"
}

test_a_target_behind_a_link_is_made_inside_the_root() {
    prepare
    local image kind mount target
    image=$(image_with_each_kind "${inward_kinds[@]}")
    for kind in "${inward_kinds[@]}"; do
        for mount in volume file review tmpfs; do
            for target in "/to-$kind" "/to-$kind/below/new"; do
                start "$image" "$(mount_at $mount "$target")"
                check_mount $mount "$target" "$mount on $target"
                hutch destroy box
            done
        done
    done
}

test_a_target_that_leads_nowhere_or_into_proc_is_refused() {
    prepare
    local image kind mount target
    image=$(image_with_each_kind "${refused_kinds[@]}")
    for kind in "${refused_kinds[@]}"; do
        for mount in volume review tmpfs; do
            for target in "/to-$kind" "/to-$kind/below"; do
                [ "$target" != /to-root/below ] || continue
                refused_at "$target" "$mount on $target" start "$image" "$(mount_at $mount "$target")"
            done
        done
    done
    start "$image" -v ./volume:/to-root/below
    check_mount volume /below "below a link to /"
}

# The runner holds descriptors of the host's directories while it mounts.
test_no_descriptor_of_the_runner_leads_out() {
    prepare
    local image fd
    image=$(image_with "$(for fd in {0..20}; do planting proc-fd "fd-$fd" "$fd"; done)")
    for fd in {0..20}; do
        refused_at "/fd-$fd/new" "descriptor $fd" start "$image" -v "./volume:/fd-$fd/new"
    done
}

test_a_volume_cannot_be_led_onto_the_guest() {
    prepare
    printf '#!/bin/sh\ntouch /tmp/replaced\n' >volume/guest
    chmod 755 volume/guest
    local image option
    image=$(image_with "ln -s .hutch to-directory; ln -s .hutch/guest to-guest")
    for option in ./volume:/to-directory ./volume/guest:/to-guest; do
        start "$image" -v $option
        same "$(inside ls /tmp)" ""
        check_box $option
        hutch destroy box
    done
}

# A command cannot move a mount point, but it can move the directory that holds one.
test_links_that_a_command_plants_do_not_lead_a_restart_out() {
    prepare
    local kind mount
    for mount in volume tmpfs; do
        for kind in "${inward_kinds[@]}" "${refused_kinds[@]}"; do
            start "$busybox" "$(mount_at $mount /parent/target)"
            inside "mv /parent /moved; mkdir /parent; $(planting "$kind" /parent/target)"
            hutch stop box
            if [[ " ${inward_kinds[*]} " == *" $kind "* ]]; then
                check_mount $mount /parent/target "$mount on $kind"
            else
                refused_at /parent/target "$mount on $kind" inside true
            fi
            hutch destroy box
        done
    done
}

# The second target lies in the first volume, where the host sees the link too.
test_a_link_in_a_volume_does_not_lead_a_restart_out() {
    prepare
    local kind
    for kind in "${inward_kinds[@]}"; do
        mkdir "project-$kind"
        start "$busybox" -v "./project-$kind:/project" -v ./volume:/project/parent/target
        inside "mv /project/parent /project/moved; $(planting "$kind" /project/parent)"
        hutch stop box
        check_mount volume /project/parent/target "$kind in a volume"
        hutch destroy box
    done
}

# The host itself writes /etc/resolv.conf at each start, and /etc/hosts for each fork.
test_an_etc_that_a_command_replaces_does_not_lead_a_restart_or_a_fork_out() {
    prepare
    local kind
    for kind in "${inward_kinds[@]}" "${refused_kinds[@]}"; do
        hutch start --id box --image "$busybox" >/dev/null
        inside "rm -r /etc; $(planting "$kind" /etc)"
        hutch stop box
        check_box "a restart with $kind"
        hutch checkpoint box saved >/dev/null
        hutch destroy box
        hutch start --id box --from saved >/dev/null
        check_box "a fork with $kind"
        hutch destroy box
    done
}

run_tests "$@"
