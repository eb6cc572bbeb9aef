#!/usr/bin/env bash
# Images that are shaped like the popular ones start, and a command finds an ordinary machine in them.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"
# shellcheck source=tests/support/shapes.sh
. "$(dirname "$0")/../../support/shapes.sh"

without_it='so the sandbox runs without it'
describe='touch "$HOME/mine" /tmp/mine && echo "$(id -un) $USER $HOME $SHELL $LANG $PWD"'
commit='git init -q --template= . && git commit -q --allow-empty -m first && git log --format="%an <%ae>"'

# The columns are the image's shape, what its start says, and what `describe` prints in it.
table="
shell       |$without_it|root root /root /bin/sh C.UTF-8 /workspace
shell-c     |$without_it|root root /root /bin/sh C.UTF-8 /workspace
tool        |can't stat 'infinity'|root root /root /bin/sh C.UTF-8 /workspace
slow-tool   |exited with 2, $without_it|root root /root /bin/sh C.UTF-8 /workspace
relative    ||root root /root /bin/sh C.UTF-8 /workspace
no-passwd   ||root root /root /bin/sh C.UTF-8 /workspace
no-tmp      ||root root /root /bin/sh C.UTF-8 /workspace"
named_user_table="named-user ||agent agent /home/agent /bin/sh C.UTF-8 /workspace"
zstd_table="zstd ||root root /root /bin/sh C.UTF-8 /workspace"

# start_shape SHAPE WARNING [OPTION...]: starts "box", which must warn in that way or not at all.
start_shape() {
    local image
    image=$(shape "$1")
    run hutch start --id box --image "$image" "${@:3}"
    [ "$status" = 0 ] || fail "$1 did not start: $err"
    if [ -n "$2" ]; then has "$1: $err" "$2"; else lacks "$1: $err" warning; fi
}

check_table() {
    local name warning expected
    while IFS='|' read -r -u 3 name warning expected; do
        name=${name%% *}
        [ -n "$name" ] || continue
        start_shape "$name" "$warning"
        same "$name: $(inside "$describe")" "$name: $expected"
        hutch destroy box
    done 3<<<"$1"
}

not_in_a_pod() { [ "$HUTCH_ENGINE" != kubernetes ] || not_applicable "$1"; }

test_each_shape_starts_as_an_ordinary_machine() { check_table "$table"; }

test_a_named_user_is_the_images() {
    needs many-users
    check_table "$named_user_table"
}

test_zstd_layers_are_read() {
    # The double of Apple's engine keeps its containers in Docker.
    [[ $HUTCH_ENGINE != @(docker|apple) || $(dockerd --version) != *" 20."* ]] ||
        not_applicable "Docker reads zstd only from its version 23"
    check_table "$zstd_table"
}

test_an_image_without_a_shell_or_sleep_starts() {
    start_shape no-shell ""
    same "$(inside echo hello)" hello
    lacks "$(hutch exec --json box -- env -u PATH | jq -r .stdout)" SHELL=
    hutch destroy box
    start_shape no-shell-tool "$without_it" --allow-private all
    same "$(inside echo hello)" hello
}

test_a_numeric_user_has_a_home() {
    needs many-users
    start_shape numeric-user ""
    same "$(inside 'touch "$HOME/mine" && echo "$USER ${HOME##*[a-z-]}"')" "user65532 65532"
}

test_a_numeric_user_is_listed_once() {
    needs many-users
    not_in_a_pod "nothing in a pod of that user can write to /etc/passwd"
    start_shape numeric-user ""
    same "$(inside "$describe")" "user65532 user65532 /home/user65532 /bin/sh C.UTF-8 /workspace"
    hutch stop box
    same "$(inside 'ls "$HOME"; id -gn; grep -c 65532 /etc/passwd')" $'mine\ngroup65532\n1'
}

test_a_commands_own_user_has_a_name_and_a_home() {
    needs many-users
    box
    same "$(hutch exec -u 4321 box -- 'touch "$HOME/mine" && id -un')" user4321
}

test_on_a_read_only_root_the_home_is_in_tmp_and_git_can_commit() {
    needs many-users
    start_shape git "" -u 4321 --read-only --tmpfs /tmp --tmpfs /workspace
    same "$(inside 'touch "$HOME/mine" && echo "$HOME"')" /tmp/home-4321
    same "$(inside "$commit")" "Sandbox <sandbox@hutch.invalid>"
}

test_the_image_and_the_caller_override_the_defaults() {
    box -e LANG=de_DE.UTF-8 -e USER=me -e HOME=/
    same "$(hutch exec -e SHELL=/bin/ash box -- 'echo $LANG $USER $HOME $SHELL')" "de_DE.UTF-8 me / /bin/ash"
}

test_an_entrypoint_runs_in_the_images_directory() {
    start_shape relative ""
    same "$(inside 'cat /tmp/entered')" /app
}

test_an_entrypoint_with_a_command_runs_in_the_images_directory() {
    start_shape relative "" -w /project --command sleep --command 999
    same "$(inside 'cat /tmp/entered; pwd')" $'/app\n/project'
}

test_a_command_starts_in_the_working_directory_if_the_image_names_none() {
    needs many-users
    hutch start --id box --image "${HUTCH_TEST_IMAGES}entrypoint" -u 1000 -w /deep/work \
        --command sh --command -c --command 'pwd >/tmp/began; exec sleep infinity' >/dev/null
    same "$(inside 'cat /tmp/began')" /deep/work
}

test_the_option_replaces_or_removes_the_entrypoint() {
    start_shape relative "" --entrypoint ''
    same "$(inside 'ls /tmp')" ""
    refused "other options (entrypoint)" hutch start --id box --image "$(shape relative)"
    hutch destroy box
    start_shape tool "" --entrypoint /bin/sh --command -c --command 'echo replaced >/tmp/entered; exec sleep infinity'
    same "$(inside 'cat /tmp/entered')" replaced
    refused "its arguments belong in" hutch config --entrypoint '["sh", "-c"]'
}

test_an_entrypoint_of_the_callers_that_is_missing_fails_the_start() {
    refused /nope box --entrypoint /nope
    start_shape tool "$without_it" --entrypoint /bin/sh
}

test_an_entrypoint_that_exits_with_the_callers_command_fails_the_start() {
    refused "can't stat 'nothing'" hutch start --id box --image "$(shape tool)" --command nothing
}

test_a_sandbox_without_its_entrypoint_keeps_mastras_hash_and_restarts() {
    start_shape tool "$without_it"
    same "$(hutch info --json box | jq -c '.config | has("entrypoint")')" false
    inside 'echo kept >file'
    hutch stop box
    start_shape tool ""
    same "$(inside 'cat file')" kept
}

test_an_entrypoint_that_exits_late_ends_no_command() {
    not_in_a_pod "a pod ends with its entrypoint, and is restarted"
    start_shape late-tool ""
    same "$(inside 'touch /tmp/quit; while ps -o comm | grep -qx tool; do sleep 0.1; done; sleep 0.3; echo alive')" alive
}

test_the_exec_transport_gives_the_same_machine() {
    [[ $HUTCH_ENGINE == @(apple|docker|podman) ]] || not_applicable "the engine has no such transport"
    start_shape tool "$without_it" --transport exec --allow-private all -u 4321
    same "$(inside "$describe")" "user4321 user4321 /home/user4321 /bin/sh C.UTF-8 /workspace"
    has "$(inside 'cat /etc/gitconfig')" 'directory = *'
    hutch destroy box
    # Without capabilities, root cannot reach this directory, and need not.
    start_shape named-user "" --transport exec --allow-private all --cap-drop ALL -w /home/agent/project
    inside 'touch mine'
}

test_git_has_an_identity_that_gives_way_to_any_other() {
    start_shape git ""
    same "$(inside "$commit")" "Sandbox <sandbox@hutch.invalid>"
    inside 'git config --system user.name System && git config --global user.email me@example.com'
    same "$(inside "rm -r .git; $commit")" "System <me@example.com>"
}

test_git_accepts_a_project_that_another_user_owns() {
    not_in_a_pod "a pod has no volumes of this machine"
    needs many-users
    git init -q project
    touch project/new
    chmod -R a+rwX project
    start_shape git "" -u 4321 -v project:/workspace
    same "$(inside 'git status --short')" "?? new"
}

test_git_keeps_the_worktrees_that_it_cannot_see() {
    not_in_a_pod "a pod has no volumes of this machine"
    git init -q project
    git -C project -c user.name=a -c user.email=a@b commit -q --allow-empty -m first
    git -C project worktree add -q ../other
    touch -d '1 year ago' project/.git/worktrees/other/{index,gitdir}
    start_shape git "" -v project:/workspace
    inside 'GIT_EXEC_PATH=/usr/bin git gc -q'
    git -C other status --short
}

test_a_volume_at_etc_or_home_is_left_as_it_is() {
    not_in_a_pod "a pod has no volumes of this machine"
    needs many-users
    mkdir home
    echo 'root:x:0:0::/root:/bin/sh' >passwd
    printf '[core]\n\tabbrev = 9\n' >gitconfig
    start_shape git "" -u 4321 -v home:/home -v passwd:/etc/passwd -v gitconfig:/etc/gitconfig
    same "$(inside 'touch "$HOME/mine"; git config core.abbrev; git config user.name')" $'9\nSandbox'
    same "$(ls -A home)$(cat passwd gitconfig | wc -l)" 3
}

test_nothing_is_made_or_changed_in_any_other_volume() {
    not_in_a_pod "a pod has no volumes of this machine"
    needs many-users
    mkdir -m 1777 project tmp
    cp /usr/bin/ping ping
    setcap cap_net_raw=ep ping
    start_shape nested "" -v project:/workspace -v ping:/usr/bin/ping
    inside true
    hutch destroy box
    start_shape nested "" -u 4321 --read-only -v project:/workspace:ro -v tmp:/tmp
    same "$(find project tmp -mindepth 1)$(getcap ping)" "ping cap_net_raw=ep"
}

test_a_listed_user_gets_its_missing_home_and_no_more_rights() {
    not_in_a_pod "nothing in a pod of that user can write to /home"
    needs many-users
    local transport
    for transport in link exec; do
        [[ $transport == link || $HUTCH_ENGINE != embedded ]] || continue
        start_shape private-git "" -u 777 --transport $transport
        same "$(inside 'touch "$HOME/mine"; echo "$HOME"; stat -c %a /etc/gitconfig')" $'/home/app\n600'
        hutch destroy box
    done
}

test_ping_and_port_80_work_for_every_user() {
    needs many-users
    local options
    for options in "-u 0" "-u 1000" "-u 1000 --network none"; do
        # shellcheck disable=SC2086 # a list of words
        start_shape ping "" $options
        has "$(inside '/usr/bin/ping -c 1 127.0.0.1')" "1 received"
        same "$(inside 'echo page >index.html; httpd -p 80 && wget -qO- http://127.0.0.1')" page
        hutch destroy box
    done
}

test_ping_works_on_a_read_only_root() {
    [ "$HUTCH_ENGINE" = embedded ] || not_applicable "the other engines would have to grant raw sockets"
    start_shape ping "" --read-only --tmpfs /workspace
    has "$(inside '/usr/bin/ping -c 1 127.0.0.1')" "1 received"
}

test_the_hosts_ping_runs_and_gains_no_capability() {
    [ "$HUTCH_ENGINE" = embedded ] || not_applicable "only the embedded engine has the image host"
    hutch start --id box --image host >/dev/null
    has "$(inside 'ping -c 1 127.0.0.1')" "1 received"
    local net_raw=$((1 << 13))
    same "$(($(inside 'cp /bin/cat . && setcap cap_net_raw=ep cat && ./cat /proc/self/status' |
        awk '/^CapPrm/ { print "0x" $2 }') & net_raw))" 0
}

test_a_model_is_told_where_sudo_cannot_work() {
    box
    local has_no_new_privileges
    has_no_new_privileges=$(inside 'grep -c "NoNewPrivs:.*1" /proc/self/status; :')
    same "$(hutch instructions box | or_none grep -c sudo)" "$has_no_new_privileges"
}

run_tests "$@"
