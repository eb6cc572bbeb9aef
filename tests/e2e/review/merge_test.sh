#!/usr/bin/env bash
# How an apply merges with the host's edits, and how those reach the sandbox.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck disable=SC2119 # the helpers of reviews.sh need no arguments
# shellcheck source=tests/support/reviews.sh
. "$(dirname "$0")/../../support/reviews.sh"

host() { (cd "$project" && eval "$1"); }
lines() { sed -n "$2" "$project/$1" | xargs; }
flagged() { hutch diff --json box | jq -r "[.changes[] | select(.$1).path] | join(\" \")"; }

test_edits_that_do_not_overlap_are_merged() {
    make_project
    review
    inside 'sed -i s/^2$/agent/ a; chmod +x a; echo same | tee src/b new >/dev/null; rm src/deep/c'
    host 'sed -i s/^19$/user/ a; chmod g+w a; echo same | tee src/b new >/dev/null; rm src/deep/c'
    same "$(changes); $(flagged merges); $(flagged conflict)" "modified a; a; "
    lacks "$(hutch diff box 2>&-)" user
    apply --expect "$(digest)" box
    same "$(lines a '2p;19p') $(stat -c %a "$project/a")" "agent user 775"
    same "$(inside "$listing")$(changes)" "$(on_host)"
}

test_a_conflict_is_refused_or_resolved_as_asked() {
    local choice expected
    make_project
    review
    inside 'sed -i "s/^2$/agent/; s/^10$/AGENT/" a; echo agent >src/b'
    host 'sed -i "s/^10$/USER/; s/^19$/user/" a'
    same "$(flagged conflict)" a
    refused "--on-conflict" hutch apply box
    same "$(cat "$project/src/b")" b
    for choice in host sandbox markers; do
        apply --on-conflict $choice box 2>/dev/null
        case $choice in
        host) expected=USER ;;
        sandbox) expected=AGENT ;;
        markers) expected='<<<<<<< host USER ======= AGENT >>>>>>> sandbox' ;;
        esac
        same "$(grep -v '^[0-9]*$' "$project/a" | xargs) $(cat "$project/src/b")" "agent $expected user agent"
        same "$(inside cat a)$(changes)" "$(cat "$project/a")"
        hutch undo box >/dev/null 2>&1
        same "$(flagged conflict) $(lines a '2p;10p')" "a 2 USER"
    done
}

test_what_has_no_lines_takes_one_side() {
    make_project
    printf '\0' >"$project/binary"
    review
    inside 'printf "\0agent" >binary; echo agent >src/b; rm a; ln -s agent link'
    host 'printf "\0user" >binary; rm src/b; echo user >>a; ln -s user link'
    same "$(flagged conflict)" "a binary link src/b"
    refused "markers only fit" hutch apply --on-conflict markers box
    apply --on-conflict sandbox box a link 2>/dev/null
    apply --on-conflict host box 2>/dev/null
    same "$(cd "$project" && echo * src/* "$(readlink link)" "$(tail -c 4 binary)")" "binary link src src/deep agent user"
    same "$(inside "$listing")$(changes)" "$(on_host)"
}

test_an_edit_follows_a_rename_on_either_side() {
    make_project
    seq 100 130 >"$project/src/deep/c"
    seq 200 230 >"$project/d"
    review
    inside 'mv src lib; echo agent >>lib/deep/c; echo agent >>a; mv d moved'
    host 'sed -i s/^101$/user/ src/deep/c; mv a z; sed -i s/^1$/user/ z; echo user >src/added; rm d'
    same "$(changes)" "modified a, renamed lib/b, renamed lib/deep/c, renamed moved"
    same "$(flagged merges); $(flagged conflict)" "a lib/deep/c; moved"
    has "$(hutch diff box 2>&-)" "# the host has renamed it to z"
    has "$(hutch diff --stat box 2>&-)" "on the host as z"
    refused "'a' to 'z', which is excluded" hutch apply --exclude z box
    apply --on-conflict host box 2>/dev/null
    same "$(cd "$project" && find . -type f | sort | xargs)" "./lib/b ./lib/deep/c ./src/added ./z"
    same "$(lines lib/deep/c '2p;$p') $(lines z '1p;$p')" "user agent user agent"
    same "$(inside "$listing")$(changes)" "$(on_host)"
}

test_deleting_a_file_that_the_host_has_renamed_conflicts() {
    make_project
    review
    inside rm a
    host 'mv a z'
    same "$(flagged conflict)" a
    apply --on-conflict sandbox box 2>/dev/null
    same "$(cd "$project" && echo *) $(inside 'echo *')$(changes)" "src src"
}

test_no_edit_follows_an_empty_file() {
    make_project
    touch "$project/src/__init__.py"
    review
    inside 'rm src/__init__.py; mkdir lib; touch lib/__init__.py'
    host 'echo user >src/__init__.py'
    refused "'src/__init__.py'" hutch apply box
}

test_the_hosts_other_files_survive_a_deleted_directory() {
    make_project
    echo '*.log' >"$project/.gitignore"
    echo kept >"$project/src/deep/x.log"
    review
    inside 'rm -r src; echo file >src'
    refused "in the way of 'src'" hutch apply --on-conflict sandbox box
    refused "in the way of 'src'" hutch apply --on-conflict host box
    inside rm src
    apply box 2>/dev/null
    same "$(cd "$project" && find src -type f)$(changes)" src/deep/x.log
}

test_a_host_edit_that_the_sandbox_built_on_is_no_conflict() {
    make_project
    review
    host 'sed -i s/^10$/user/ a'
    hutch cp "./$project/a" box:a
    inside 'sed -i s/user/agent/ a'
    has "$(hutch diff box 2>&-)" $'-user\n+agent'
    apply box
    host 'sed -i s/agent/user/ a'
    hutch stop box
    inside 'sed -i s/user/again/ a'
    apply box
    same "$(lines a 10p)" again
}

test_the_hosts_edits_arrive_together_and_only_at_a_start_apply_or_discard() {
    make_project
    echo 'deps*' >"$project/.gitignore"
    host 'mkdir deps deps2; echo old | tee deps/x deps2/x >/dev/null'
    review
    local before
    before=$(inside "$listing")
    host 'sed -i s/^19$/user/ a; echo user | tee new src/b deps/x deps2/x >/dev/null; rm -r src/deep'
    same "$(inside "$listing")" "$before"
    inside 'sed -i s/^2$/agent/ a; echo agent | tee src/b deps2/y >/dev/null'
    hutch stop box
    same "$(inside 'echo $(grep "[a-z]" a; cat new src/b deps/x deps2/x) src/*')" "agent user user agent user old src/b"
    same "$(changes); $(flagged conflict)" "modified a, modified src/b; src/b"
    lacks "$(hutch diff box a 2>&-)" user
    host 'echo later >new'
    discard box src/b
    same "$(inside cat src/b new | xargs)" "user later"
}

# two_histories: the sandbox and the host each commit an edit of another file.
two_histories() {
    review_with_git
    inside 'echo agent >>a; git add a; git commit -qm agent'
    host 'echo user >>src/b; git commit -qam user'
}

test_a_sandbox_with_commits_of_its_own_keeps_its_snapshot() {
    local main=$project
    make_project
    make_repository
    git -C "$project" worktree add --quiet ../linked
    for project in "$main" linked; do
        two_histories
        hutch stop box
        run inside 'git status --short; git reset -q --hard; echo draft >new'
        same "$out" ""
        has "$err" "both have changed the git repository"
        apply box a 2>/dev/null
        same "$(host 'git status --short') $(changes)" " M a added new"
        host 'git commit -qam applied'
        discard box .git 2>/dev/null
        same "$(inside 'git log --format=%s; git status --short; git fsck --no-dangling 2>&1' | xargs)" "applied user first ?? new"
        hutch destroy --force box
    done
}

test_the_hosts_commits_wait_for_a_conflict_to_be_resolved() {
    make_project
    make_repository
    review_with_git
    inside 'sed -i s/^5$/agent/ a'
    host 'sed -i "s/^5$/user/; s/^18$/user/" a; echo user >src/b; git commit -qam user'
    hutch stop box
    run inside 'git log --format=%s; cat src/b'
    same "$(xargs <<<"$out")" "first b"
    has "$err" "while its edits conflict with them"
    apply --on-conflict sandbox box 2>/dev/null
    same "$(inside 'git log --format=%s; git diff --numstat' | xargs)" "user first 1 1 a"
    inside git add a
    host 'git branch other; echo draft >new'
    apply --exclude '*' box 2>/dev/null
    same "$(inside cat new)" draft
}

test_applying_and_undoing_git_leaves_the_hosts_repository_whole() {
    make_project
    make_repository
    git -C "$project" worktree add --quiet ../linked
    review_with_git
    inside 'echo agent >>a; git commit -qam agent; git worktree prune'
    apply --git box
    host 'git branch keep'
    hutch undo --apply box >/dev/null 2>&1
    same "$(host 'git fsck --no-dangling 2>&1; git log --format=%s main; git log --format=%s keep' | xargs)" "first agent first"
    same "$(git -C linked log --format=%s)" first
}

test_commits_in_an_ignored_repository_or_an_older_stash_keep_the_sandbox() {
    local project_top=$project
    make_project
    echo lib >"$project/.gitignore"
    make_repository
    project=$project_top/lib
    make_project
    make_repository
    project=$project_top
    review_with_git
    inside 'cd lib; echo agent >>a; git commit -qam agent'
    refused "in 'lib'" hutch destroy box
    apply --branch kept box lib 2>/dev/null
    inside 'echo 1 >>a; git stash -q; echo 2 >>a; git stash -q; git checkout -q stash@{0}'
    apply --branch newest box 2>/dev/null
    refused "an older stash" hutch destroy box
}

test_a_discard_gives_the_hosts_repository_whole() {
    make_project
    make_repository
    two_histories
    inside 'touch .git/config .git/HEAD'
    same "$(hutch discard box | xargs)" "modified .git directory modified a"
    same "$(inside 'git log --format=%s; git status --short; git fsck --no-dangling 2>&1' | xargs)" "user first"
    host 'echo again >>a; git commit -qam again'
    apply --exclude '*' box 2>/dev/null
    same "$(inside 'git log -1 --format=%s; git status --short')" again
}

test_a_running_process_goes_on_through_every_call() {
    make_project
    review
    hutch spawn box -- 'i=0; while :; do echo $((i += 1)) >>count; usleep 2000; done' >/dev/null
    eventually inside test -s count
    inside 'echo agent >a; echo agent >src/b'
    hutch diff box >/dev/null 2>&1
    discard box src/b
    apply box
    local applied
    applied=$(wc -l <"$project/count")
    same "$(cat "$project/count" "$project/a" "$project/src/b")" "$(seq "$applied"; echo agent; echo b)"
    eventually inside "test \$(wc -l <count) -gt $applied"
    same "$(inside "head -n $((applied + 1)) count")" "$(seq $((applied + 1)))"
}

test_a_diff_that_nobody_reads_holds_up_no_command() {
    make_project
    review
    inside 'seq 100000 >long'
    mkfifo pager
    hutch diff box >pager 2>/dev/null &
    exec 3<pager
    read -r _ <&3
    timeout 60 hutch exec box -- 'echo agent >a'
    same "$(tail -n 1 <&3)" +100000
    wait $!
}

test_an_edit_that_keeps_size_and_time_is_seen() {
    make_project
    touch -d 2020-01-01 "$project/src/b" "$project/src/deep/c"
    review
    inside 'cp -p src/b /tmp/old; echo B >src/b; touch -r /tmp/old src/b; echo agent >src/deep/c'
    host 'echo C >src/deep/c; touch -d 2020-01-01 src/deep/c'
    same "$(changes); $(flagged conflict)" "modified src/b, modified src/deep/c; src/deep/c"
}

run_tests "$@"
