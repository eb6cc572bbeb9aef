#!/usr/bin/env bash
# What `hutch agent` gives an agent, and what it keeps between runs.
# shellcheck disable=SC2016,SC2119 # single quotes hold lines for the sandbox; options are optional
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"
# shellcheck source=tests/e2e/agent/stand_in.sh
. "$(dirname "$0")/stand_in.sh"

status_of() { hutch info --json "$1" | jq -r .status; }

# serve PORT: starts a server on the host's loopback, which answers with the request's key.
serve() {
    python3 -c '
import http.server, sys
class Echo(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        print(self.headers["x-api-key"], flush=True)
        self.send_response(204)
        self.end_headers()
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Echo).serve_forever()' "$1" >"$scratch/keys-$1" 2>/dev/null &
    servers+=($!)
    trap 'kill "${servers[@]}"' EXIT
    eventually nc -z 127.0.0.1 "$1"
}
nc() { busybox nc -w 1 "$2" "$3" </dev/null; }

test_the_agent_edits_a_copy_as_a_normal_user_and_its_output_is_its_own() {
    set_up
    run hutch agent standin -- 'id -u; cat; echo new >new; rm a; touch ignored; exit 7' <<<piped
    same "$status $out" $'7 1000\npiped'
    local id
    id=$(hutch list -q --label hutch.agent=standin)
    [[ $id == standin-project-?????? ]]
    has "$err" "2 changes in sandbox $id"
    has "$err" "because git ignores them: ignored"
    has "$err" "hutch apply $id"
    same "$(git status --short --ignored) $(status_of "$id")" " stopped"
    apply "$id"
    same "$(git status --short)" $' D a\n?? new'
}

test_the_key_goes_only_to_the_api_and_other_hosts_are_refused_and_listed() {
    set_up
    serve 7001
    serve 7002
    export STANDIN_URL=http://127.0.0.1:7001/v1 HOST_ONLY=private
    local ask='curl -sf -H "x-api-key: $STANDIN_KEY"'
    agent "$ask \$STANDIN_URL; curl -sf http://127.0.0.1:7002; curl -s https://a.example; curl -s http://b.example:81; env"
    same "$(cat "$scratch/keys-7001") $(cat "$scratch/keys-7002")" "$key "
    has "$out" STANDIN_KEY=hutch-secret-
    lacks "$out$err" $key
    lacks "$out" HOST_ONLY
    has "$err" "a.example, b.example:81; to allow one, add --allow-host"
    same "$(or_none grep -rlF $key "$HUTCH_HOME")" ""

    agent --allow-host 127.0.0.1:7002 "$ask http://127.0.0.1:7002"
    has "$(cat "$scratch/keys-7002")" hutch-secret-
    lacks "$err" a.example
}

test_the_network_has_the_registries_and_what_the_user_adds() {
    set_up
    hosts() { hutch info --json box | jq -r '.config.allowHosts // [] | join(" ")'; }
    agent true
    has "$(hosts)" "api.example:443 registry.npmjs.org"
    define_agent '{"registries": false, "hosts": ["more.example"]}'
    TOKEN=another agent --allow-host mine.example --secret TOKEN@one.example,two.example:8443 true
    same "$(hosts)" "mine.example api.example:443 more.example one.example two.example:8443"
    agent --network default true
    same "$(hosts)" ""
}

test_a_missing_key_and_an_unsafe_url_are_refused() {
    set_up
    define_agent '{"keys": ["FIRST", "SECOND", "STANDIN_KEY"]}'
    STANDIN_KEY='' refused "export FIRST, SECOND or STANDIN_KEY" hutch agent standin
    refused "Claude Code needs a key; export ANTHROPIC_AUTH_TOKEN, ANTHROPIC_API_KEY" env -i HOME="$scratch" "$(command -v hutch)" agent claude
    STANDIN_URL=http://lan.example refused "STANDIN_URL would send STANDIN_KEY to lan.example without encryption" hutch agent standin
    STANDIN_URL=api.example refused "STANDIN_URL must begin with https://" hutch agent standin
    STANDIN_URL=https://me:password@api.example refused "STANDIN_URL holds a login" hutch agent standin
    lacks "$err" password
    echo '{"secrets": ["STANDIN_KEY@other.example"]}' >config.json
    refused "STANDIN_KEY is the agent's key, which goes only to its API" hutch agent standin --config config.json
    refused "STANDIN_KEY is a secret" hutch agent standin -e STANDIN_KEY
    same "$(hutch list -q)" ""
}

test_a_project_whose_files_hold_the_key_is_refused() {
    set_up
    echo "STANDIN_KEY=$key" >.env
    refused "could read the secret STANDIN_KEY, because '$PWD/.env' holds its value" hutch agent standin
    same "$(hutch list -q)" ""
    echo PORT=3000 >"$scratch/without-key"
    agent -v "$scratch/without-key:/workspace/.env:ro" 'cat .env'
    same "$out $(changes)" "PORT=3000 "
    same "$(or_none grep -rlF $key "$HUTCH_HOME")" ""
}

test_a_second_run_resumes_with_the_changes_the_home_and_the_users_edits() {
    set_up
    agent 'echo one >new; echo talk >~/conversation; echo built >ignored'
    echo mine >mine
    hutch exec box -- true
    echo later >>mine
    agent 'cat new ~/conversation ignored mine'
    same "$out" $'one\ntalk\nbuilt\nmine\nlater'
    lacks "$err" recreated

    agent --allow-host a.example -e A=1 'cat new ~/conversation ignored; echo $A'
    same "$out" $'one\ntalk\nbuilt\n1'
    has "$err" "the sandbox is recreated"
    same "$(changes)" "added new"
    has "$(hutch history box)" "standin 'echo one >new"

    hutch destroy --force box
    agent 'cat ~/conversation; ls'
    same "$out" $'talk\na\nmine\nsrc'
}

test_options_that_would_lose_the_copy_are_refused_and_bad_ones_lose_nothing() {
    set_up
    agent --tmpfs /workspace/cache 'echo built >ignored'
    local options
    for options in "" "--tmpfs /workspace/cache --tmpfs /workspace/src" "--tmpfs /app/cache --workdir /app"; do
        # shellcheck disable=SC2086 # several words
        refused "its copy of the project cannot be kept" hutch agent standin --id box $options -- true
    done
    agent --tmpfs /workspace/cache 'echo one >src/new'
    refused "no-such-layout" hutch agent standin --id box --tmpfs /workspace/cache --image oci:no-such-layout:1 -- true
    same "$(changes)" "added src/new"
    run hutch agent standin --id box --tmpfs /workspace/cache --user nobody-has-this-name -- true
    same $status 125
    has "$err" "the agent's work is safe"
    agent --tmpfs /workspace/cache 'cat ignored src/new'
    same "$out" $'built\none'
}

test_the_agent_gets_the_users_commit_of_what_it_had_staged() {
    set_up
    agent 'git checkout -qb work; echo one >new; git add new; git init -q ignored'
    apply box
    git add new
    git commit -qm "by the user"
    echo two >>new
    agent 'git log -1 --format=%s; cat new; test -d ignored/.git'
    same "$out" $'by the user\none\ntwo'
    has "$err" "it now has a copy of your .git"
    lacks "$err" warning
}

test_the_command_in_the_message_brings_the_sandboxs_own_repository_back() {
    set_up
    agent 'echo staged >draft; git add draft; rm draft; git remote add added /nowhere'
    echo edited >>a
    git commit -qam "by the user"
    agent 'git remote; echo later >new'
    same "$out" ""
    [[ $err =~ \`(hutch undo --to [0-9]+ box)\` ]] || fail "$err"
    local undo=${BASH_REMATCH[1]}
    apply box
    $undo >/dev/null 2>&1
    same "$(inside 'git remote; git show :draft' 2>/dev/null) $(cat new)" $'added\nstaged later'
    # The index and HEAD must both be the earlier ones, or the next commit would revert the user's.
    same "$(inside 'git log -1 --format=%s; git diff --cached --name-only')" $'first\ndraft'
}

test_the_agents_notes_keep_its_repository() {
    set_up
    agent 'git notes add -m remark'
    echo edited >>a
    git commit -qam "by the user"
    agent 'git notes show'
    same "$out" remark
    has "$err" "warning: the sandbox does not get the host's edits"
}

test_the_repository_of_a_linked_worktree_is_not_replaced_unasked() {
    set_up
    git worktree add -q "$scratch/linked"
    cd "$scratch/linked"
    agent 'git worktree add -q ignored; echo unsaved >ignored/a'
    echo edited >>a
    git commit -qam "by the user"
    agent 'git -C ignored status --short'
    same "$out" " M a"
    has "$err" "warning: the sandbox does not get the host's edits"
    lacks "$err" --branch
    discard box .git
    agent 'git log -1 --format=%s'
    same "$out" "by the user"
}

test_the_users_identity_replaces_no_git_config() {
    set_up
    export GIT_CONFIG_GLOBAL=$scratch/gitconfig
    git config --global user.name First
    agent 'git config --global alias.kept status'
    git config user.name Second
    mkdir "$scratch/git"
    git config --file "$scratch/git/config" alias.mine log
    agent -v "$scratch/git:/home/agent/.config/git" 'cd; git config user.name; git config alias.kept; git config alias.mine'
    same "$out $(git config --file "$scratch/git/config" --list)" $'Second\nstatus\nlog alias.mine=log'
    agent -v "$scratch/gitconfig:/home/agent/.gitconfig:ro" 'cd; git config user.name'
    same "$out" First
}

test_the_advice_after_an_apply_of_committed_work_brings_the_users_edits() {
    set_up
    git config --file "$scratch/gitconfig" user.name 'A "Real" User'
    git config --file "$scratch/gitconfig" user.email user@example.org
    GIT_CONFIG_GLOBAL=$scratch/gitconfig agent 'echo one >new; git add new; git commit -qm "by the agent"'
    run hutch apply box
    has "$err" "\`hutch apply --branch NAME box\` brings back"
    git add new
    git commit -qm "by the user"
    echo two >>new
    agent 'touch unapplied'
    has "$err" "\`hutch discard box .git\` gives it your edits"
    has "$err" "before that discard, save those of its HEAD with \`hutch apply --branch NAME box\`"
    hutch apply --branch saved box >/dev/null 2>&1
    discard box .git
    agent 'git log -1 --format=%s; cat new unapplied'
    same "$out" $'by the user\none\ntwo'
    same "$(git log -1 --format='%s, %an <%ae>' saved)" 'by the agent, A "Real" User <user@example.org>'
}

test_a_worktree_of_the_agents_keeps_its_repository() {
    set_up
    agent 'git worktree add -q ~/second; echo unsaved >~/second/a'
    echo edited >>a
    git commit -qam "by the user"
    agent 'git -C ~/second status --short'
    same "$out" " M a"
    has "$err" "warning: the sandbox does not get the host's edits"
}

test_a_commit_that_only_the_sandbox_has_is_never_dropped() {
    set_up
    agent 'git checkout -qb work; echo one >new; git add new; git commit -qm "by the agent"; git checkout -q main'
    has "$err" "the sandbox has commits that the host lacks, on the branch 'work'"
    has "$err" "hutch apply --branch NAME box"
    echo edited >>a
    git commit -qam "by the user"
    agent 'git log -1 --format=%s work'
    same "$out" "by the agent"
    has "$err" "warning: the sandbox does not get the host's edits"
    has "${err%%runs in sandbox*}" "on the branch 'work'"
}

test_ids_work_side_by_side_and_each_belongs_to_one_run_and_one_project() {
    set_up
    mkfifo "$scratch/input"
    exec 8<>"$scratch/input"
    hutch agent standin --id first -- 'echo 1 >one; echo ready; head -n 1' <&8 >"$scratch/first" 2>&1 &
    eventually grep -x ready "$scratch/first"
    refused "an agent is already at work in sandbox 'first'" hutch agent standin --id first -- true
    agent 'echo 2 >two; ls'
    same "$out" $'a\nsrc\ntwo'
    echo >&8
    wait $!
    apply first
    apply box
    same "$(cat one two)" $'1\n2'

    cd src
    run hutch agent standin -- true
    has "$err" "the agent gets only this directory, without git"
    rm -rf ../.git
    refused "sandbox 'box' belongs to the project in another directory" hutch agent standin --id box -- true
    hutch start --id other --image host --network none >/dev/null
    refused "\`hutch agent\` did not make it" hutch agent standin --id other -- true
    same "$(status_of other)" running
    HOME=$PWD/deep refused "holds your home directory" hutch agent standin -- true
}

test_a_dev_server_is_reached_and_nothing_outlives_the_agent() {
    set_up
    mkfifo "$scratch/input"
    exec 8<>"$scratch/input"
    hutch agent standin --id box -p 7003:3000 -- 'setsid python3 -m http.server -b 127.0.0.1 3000 & head -n 1' <&8 >/dev/null 2>&1 &
    eventually curl -sf http://127.0.0.1:7003/src/b
    refused "port 7003 of the host is taken; choose another HOST_PORT" hutch agent standin --id second -p 7003:3000 -- true
    same "$(status_of second)" stopped
    echo >&8
    wait $!
    same "$(status_of box)" stopped
    refused "an agent's port is one TCP port on 127.0.0.1" hutch agent standin -p 0.0.0.0:80:80
    refused "the agent's own -p goes after --" hutch agent standin -p 'Fix the tests'
    refused "put -- before the agent's own arguments" hutch agent standin --continue
    refused "put -- before the agent's own arguments" hutch agent standin 'Fix the tests'
}

test_the_work_is_kept_after_a_timeout_a_signal_or_a_kill() {
    set_up
    run hutch agent standin --id box --timeout 2s -- 'touch timed; sleep 600'
    same $status 124
    has "$err" "the agent timed out"
    local signal
    for signal in HUP KILL; do
        hutch agent standin --id box -- "touch $signal; echo ready; sleep 600" >"$scratch/$signal" 2>&1 &
        eventually grep -x ready "$scratch/$signal"
        kill -$signal $!
        wait $! 2>/dev/null || true
    done
    has "$(cat "$scratch/HUP")" "hutch apply box"
    agent true
    same "$(changes)" "added HUP, added KILL, added timed"
}

test_json_has_the_output_the_changes_and_the_refused_hosts() {
    set_up
    agent --json 'echo said; touch new; curl -s http://a.example >/dev/null; curl -s http://a.example >/dev/null'
    same "$(jq -c '[.stdout, .exitCode, .sandboxId, .changes[].path, .hasCommits, (.refusedHosts[] | .host, .count)]' <<<"$out")" \
        '["said\n",0,"box","new",false,"a.example",2]'
    apply --expect "$(jq -r .digest <<<"$out")" box
}

test_a_volume_at_the_working_directory_takes_the_place_of_the_copy() {
    set_up
    agent -v .:/workspace 'touch direct'
    [ -e direct ]
    lacks "$err" changes
}

test_no_other_part_of_the_state_can_be_a_volume() {
    set_up
    agent 'ln -s ../../../../../records ~/way-out'
    local path
    for path in "$HUTCH_HOME"/volumes{,/../records} "$(find "$HUTCH_HOME/volumes" -name way-out)"; do
        refused "lies in hutch's own state" hutch run --image host --network none -v "$path:/state" -- true
    done
}

test_the_agents_file_gives_its_settings_and_variables() {
    set_up
    define_agent '{"settings": {".a/once.json": {"at": "${workdir}", "own": "${OWN}"}}, "files": {"each": "key = \"${key}\""},
        "env": {"FIXED": "${url}", "MINE": "agent"}, "passEnv": ["MODEL", "UNSET"]}'
    MODEL=large agent -w '/my "app"' -e MINE=user 'echo $FIXED $MINE $MODEL ${UNSET-unset}; cat ~/.a/once.json >read; cat ~/each
        echo edited | tee ~/each >~/.a/once.json'
    has "$out" $'https://api.example user large unset\nkey = "hutch-secret-'
    same "$(hutch exec box -- cat read 2>/dev/null | jq -c .)" '{"at":"/my \"app\"","own":"${OWN}"}'
    agent -w '/my "app"' -e MINE=user 'cat ~/.a/once.json ~/each'
    has "$out" $'edited\nkey = '
}

test_a_users_file_extends_an_agent_and_a_faulty_one_is_explained() {
    set_up
    local file=$XDG_CONFIG_HOME/hutch/agents/mine.json
    printf '#!/bin/sh\necho "$@"; cat ~/.claude/settings.json 2>/dev/null || true' >"$scratch/bin/claude"
    chmod +x "$scratch/bin/claude"
    printf '\xef\xbb\xbf{"extends": "claude",\r\n"arguments": ["--more"], "settings": {".claude/settings.json": {"model": "m"}}}\r\n' >"$file"
    ANTHROPIC_API_KEY=$key run hutch agent mine -- last
    has "$out" "--dangerously-skip-permissions --more last"
    has "$out" '"model": "m"'
    has "$out" skipDangerousModePermissionPrompt
    refused "choose one of claude, codex, gemini, mine, standin, or add its file" hutch agent ../agents/mine
    local text words
    while IFS='|' read -r text words; do
        echo "$text" >"$file"
        refused "mine.json: $words" hutch agent mine
    done <<'END'
{"program": "a",}|invalid JSON at line 1
{"programme": "a"}|there is no parameter 'programme'
{"url": "https://a.example"}|'program' is missing
{"extends": "nobody"}|'extends' must name an agent that comes with hutch
{"extends": "claude", "arguments": "--more"}|'arguments' must be an array
{"extends": "claude", "program": "/bin/sh"}|'program' takes a file's name
{"extends": "claude", "keys": ["sk-pasted-here"]}|'keys' takes the names of variables
{"extends": "claude", "files": {"/etc/x": ""}}|'files' takes paths from the agent's home
END
}

run_tests "$@"
