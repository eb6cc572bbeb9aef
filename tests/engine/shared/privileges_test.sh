#!/usr/bin/env bash
# The options `sudo` and `nested` on each engine, and what the embedded engine's filter does to debuggers and 32-bit programs.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"
# shellcheck source=tests/support/shapes.sh
. "$(dirname "$0")/../../support/shapes.sh"
# shellcheck source=tests/support/mcp.sh
. "$(dirname "$0")/../../support/mcp.sh"
support=$(cd "$(dirname "$0")/../../support" && pwd)

why_32_bit="hutch: exit32: 32-bit programs cannot run on the embedded engine"
net_admin_and_net_raw=$((1 << 12 | 1 << 13))

is_embedded() { [ "$HUTCH_ENGINE" = embedded ]; }

# The image's user is not root. It has a setuid program, and on x86-64 a 32-bit one that exits with 32.
build_image() {
    derive privileges --config.user agent
    mkdir -p layer/bin
    musl-gcc -static -o layer/bin/privileges "$support/privileges.c"
    chmod 4755 layer/bin/privileges
    if [ "$(uname -m)" = x86_64 ]; then
        echo '.globl _start; _start: mov $1, %eax; mov $32, %ebx; int $0x80' | as --32 -o exit32.o
        ld -m elf_i386 -o layer/bin/exit32 exit32.o
        cp layer/bin/exit32 "$shapes/exit32"
    fi
    add_layer "$shapes:privileges" layer
}

start_privileges() {
    [ -e "$shapes/privileges.served" ] || build_image
    box --image "$(shape privileges)" "$@"
}

start_for_32_bit_programs() {
    start_privileges "$@"
    run "$shapes/exit32"
    [ "$status" = 32 ] || not_applicable "this machine runs no 32-bit x86 program"
}

test_without_sudo_a_setuid_program_gains_nothing() {
    needs guest-is-init
    start_privileges
    run inside privileges root id -u
    same "$status $err" "1 root: Operation not permitted"
    has "$(hutch instructions box)" "cannot gain any, even by sudo"
}

test_an_engine_with_its_own_defaults_keeps_them() {
    ! is_embedded || not_applicable "hutch chooses every setting of this engine"
    start_privileges
    same "$(inside privileges root id -u)" 0
    lacks "$(hutch instructions box)" "Privileges:"
    lacks "$(hutch instructions box)" "Nested sandboxes:"
}

test_sudo_gives_root_to_commands_and_to_the_main_process() {
    start_privileges --sudo --command sh --command -c \
        --command 'echo "$(id -u) $(privileges root id -u) $HOME $PWD" >/tmp/main; exec sleep infinity'
    eventually inside grep . /tmp/main
    same "$(inside cat /tmp/main)" "1000 0 /home/agent /workspace"
    same "$(inside 'touch mine; id -u; privileges root sh -c "touch /etc/new; stat -c %u /etc/new"' | xargs)" "1000 0"
    has "$(hutch instructions box)" "setuid programs work"
    lacks "$(hutch instructions box)" "cannot gain"
}

# A command can trace any process of its own user, and so could use that one's bounding set.
check_that_the_fence_is_out_of_reach() {
    local sets set
    sets=$(inside 'privileges root cat /proc/self/status; cat $(grep -l "^Uid:.1000" /proc/[0-9]*/status) 2>/dev/null; :' |
        awk '/^Cap(Prm|Bnd)/ { print "0x" $2 }')
    has "$sets" 0x
    for set in $sets; do same $((set & net_admin_and_net_raw)) 0; done
    hutch destroy box
}

test_sudo_gives_no_capability_that_passes_the_fence() {
    start_privileges --sudo
    check_that_the_fence_is_out_of_reach
    start_privileges --sudo --read-only --workdir /tmp
    check_that_the_fence_is_out_of_reach
}

test_with_a_user_the_engines_own_setuid_does_not_pass_the_fence() {
    ! is_embedded || not_applicable "setuid programs are off on this engine"
    start_privileges --user agent
    check_that_the_fence_is_out_of_reach
}

test_sudo_is_refused_without_the_capabilities_that_it_needs() {
    local start=(hutch start --id box --image "$busybox" --sudo)
    refused 'remove those from `capDrop`' "${start[@]}" --cap-drop SETUID
    refused 'give those two in `capAdd`' "${start[@]}" --cap-drop ALL --cap-add SETUID
    start_privileges --sudo --cap-drop ALL --cap-add SETUID --cap-add SETGID --workdir /tmp
    same "$(inside privileges root id -u)" 0
}

test_false_is_the_same_as_unset() {
    echo '{"sudo": false, "nested": false}' >off.json
    box --config off.json
    box
    refused "other options" box --sudo
}

test_nested_is_refused_where_it_would_weaken_the_engine() {
    ! is_embedded || not_applicable "this engine honours it"
    refused "only the embedded engine has it" box --nested
    same "$(hutch list --json)" "[]"
}

test_only_nested_allows_namespaces() {
    needs guest-is-init
    local line='unshare -Urmpfu --mount-proc sh -ec "hostname inner; mount -t tmpfs none /tmp; echo \$\$ \$(hostname)"'
    box -u agent
    run inside "$line"
    has "$err" "Operation not permitted"
    has "$(hutch instructions box)" "unless the user gives --nested"
    hutch destroy box
    box -u agent --nested
    same "$(inside "$line")" "1 inner"
    has "$(hutch instructions box)" "Chromium work"
}

test_nested_leaves_a_read_only_volume_read_only() {
    needs guest-is-init
    mkdir data
    box --nested -v data:/data:ro
    same "$(inside 'unshare -Urm sh -c "mount -o remount,bind,rw /data; touch /data/new; echo tried" 2>/dev/null')" tried
    same "$(ls data)" ""
}

test_nested_is_refused_with_a_volume_that_holds_the_state() {
    needs guest-is-init
    mkdir home
    refused 'remove `nested`' env HUTCH_HOME="$PWD/home/state" hutch start --image "$busybox" --nested -v home:/h
}

test_a_fork_inherits_neither_option() {
    [ "$HUTCH_ENGINE" = embedded ] || not_applicable "only the embedded engine has nested sandboxes"
    start_privileges --sudo --nested
    hutch checkpoint box granted
    run hutch run --from granted -- 'privileges root true || unshare -U true || echo neither'
    same "$out" neither
    hutch checkpoints rm granted
}

test_a_debugger_can_turn_address_randomisation_off() {
    needs guest-is-init
    start_privileges
    same "$(inside privileges fixed-addresses cat /proc/self/personality)" 00040000
    hutch destroy box
    start_privileges --user root --read-only --workdir /tmp
    same "$(inside privileges fixed-addresses cat /proc/self/personality)" 00040000
}

# Where rename(2) fails, mv makes a copy, which has another inode.
test_a_model_is_told_where_a_directory_cannot_be_renamed() {
    needs guest-is-init
    box
    local inodes
    inodes=$(inside 'touch /home/new; stat -c %i /home/new; mv /home /moved; stat -c %i /moved/new' | uniq | wc -l)
    same "$(hutch instructions box | or_none grep -c EXDEV)" $((inodes - 1))
}

test_a_32_bit_program_is_killed_and_told_why() {
    needs guest-is-init
    start_for_32_bit_programs
    run hutch exec box --json --argv -- exit32
    same "$(jq -r '"\(.signal) \(.exitCode)"' <<<"$out")" "SIGSYS 159"
    has "$(jq -r .stderr <<<"$out")" "$why_32_bit"

    # A build tool hides its child's status, and may read its input meanwhile.
    run hutch exec -i box -- 'sh -c "exit32; exit 2" | cat' </dev/zero
    same "$status" 0
    has "$err" "$why_32_bit"
    lacks "$err" "Segmentation fault"

    local pid
    pid=$(hutch spawn box -- 'exit32; sleep 100')
    eventually sh -c "hutch logs box $pid 2>&1 | grep -F '$why_32_bit'"

    start_mcp --id box --image "$(shape privileges)"
    has "$(tool execute_command '{command: "export KEPT=yes; exit32 2>/dev/null"}')" "$why_32_bit"
    has "$(tool execute_command '{command: "exec exit32"}')" "$why_32_bit"
    same "$(tool execute_command '{command: "echo $KEPT"}')" $'yes\n[Exit code 0]'
    stop_mcp
}

test_another_sigsys_is_not_blamed_on_32_bits() {
    needs guest-is-init
    start_privileges
    local line
    for line in 'privileges own-filter' 'kill -SYS $$' 'exit 159'; do
        run inside "$line"
        same "$status" 159
        lacks "$err" 32-bit
    done
}

test_with_nested_a_32_bit_program_is_killed_too() {
    needs guest-is-init
    start_for_32_bit_programs --nested
    run hutch exec box --json --argv -- exit32
    same "$(jq -r .signal <<<"$out")" SIGSYS
    has "$(hutch instructions box)" "32-bit programs do not"
}

run_tests "$@"
