#!/usr/bin/env bash
# What edits, writes and copies keep, as the host sees it.
# shellcheck disable=SC2016 # single quotes hold lines for jq and for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

# tool NAME ARGUMENTS: calls a tool of the sandbox "box", which must succeed.
tool() {
    local answer
    answer=$(jq -cn --arg name "$1" --argjson arguments "$2" \
        '{jsonrpc: "2.0", id: 1, method: "tools/call", params: {name: $name, arguments: $arguments}}' |
        hutch mcp --id box "${options[@]}")
    jq -e '.result | . and (.isError | not)' <<<"$answer" >/dev/null || fail "$1 failed: $answer"
}

start_with() {
    options=(--image "${HUTCH_TEST_IMAGES}busybox" "$@")
    hutch start --id box "${options[@]}" >/dev/null
}

# set_acl KIND PATH: the owner and user 1234 may write, and the group may only read.
set_acl() {
    python3 - "$@" <<'END'
import os, struct, sys
entries = [(1, 6, -1), (2, 6, 1234), (4, 4, -1), (16, 6, -1), (32, 0, -1)]
acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
os.setxattr(sys.argv[2], "system.posix_acl_" + sys.argv[1], acl)
END
}

attributes() {
    python3 -c 'import os, sys
path = sys.argv[1]
print(oct(os.stat(path).st_mode), sorted((name, os.getxattr(path, name)) for name in os.listxattr(path)))' "$1"
}

# change_in_every_way NAME: after each change of volume/NAME, its attributes are as before.
change_in_every_way() {
    local file=volume/$1 before
    before=$(attributes "$file")
    tool write_file "{\"path\": \"/v/$1\", \"content\": \"written\"}"
    same "$(cat "$file") $(attributes "$file")" "written $before"
    tool edit_file "{\"path\": \"/v/$1\", \"old_string\": \"written\", \"new_string\": \"edited\"}"
    same "$(cat "$file") $(attributes "$file")" "edited $before"
    echo in >source
    chmod 660 source
    hutch cp source "box:/v/$1"
    same "$(cat "$file") $(attributes "$file")" "in $before"
    hutch exec box -- 'echo out >source; chmod 660 source'
    hutch cp box:source "$file"
    same "$(cat "$file") $(attributes "$file")" "out $before"
}

test_acl_and_extended_attributes_are_kept() {
    mkdir volume
    touch volume/{marked,plain}
    chmod 660 volume/plain
    set_acl access volume/marked
    python3 -c 'import os; os.setxattr("volume/marked", "user.note", b"kept")'
    # A file that has no ACL must not gain this one.
    set_acl default volume
    has "$(attributes volume/marked)" posix_acl_access
    start_with -v volume:/v
    change_in_every_way marked
    change_in_every_way plain
}

test_file_that_is_mounted_by_itself_is_written() {
    echo old >file
    start_with -v "$PWD/file:/etc/mounted"
    tool write_file '{"path": "/etc/mounted", "content": "one two"}'
    tool edit_file '{"path": "/etc/mounted", "old_string": "two", "new_string": "2"}'
    same "$(cat file)" "one 2"
    echo copied >source
    hutch cp source box:/etc/mounted
    same "$(cat file)" copied
    run hutch exec box -- ls -A /etc
    has "$out" mounted
    lacks "$out" .hutch-
}

test_a_running_script_keeps_the_text_that_it_began_with() {
    start_with
    # The comment is longer than what a shell reads at once.
    printf 'echo up; read _\n#%09000d\necho would run: touch ran\n' 0 >script.sh
    hutch cp script.sh box:script.sh
    local pid
    pid=$(hutch spawn box -- sh script.sh)
    eventually sh -c 'hutch logs box "$1" | grep up' sh "$pid"
    tool edit_file '{"path": "script.sh", "old_string": "echo up; read _\n", "new_string": ""}'
    same "$(echo | hutch attach box "$pid")" $'up\nwould run: touch ran'
    same "$(hutch exec box -- 'ls; wc -l <script.sh')" $'script.sh\n2'
}

test_copy_out_writes_through_no_hard_link() {
    start_with
    hutch exec box -- 'echo copied >file'
    echo old >file
    ln file backup
    hutch cp box:file file
    same "$(cat file backup)" $'copied\nold'
}

test_copy_out_keeps_the_later_output_of_a_process_of_the_host() {
    start_with
    hutch exec box -- 'echo copied >log'
    exec 3>>log
    hutch cp box:log log 3>&-
    echo later >&3
    same "$(cat log)" $'copied\nlater'
}

run_tests "$@"
