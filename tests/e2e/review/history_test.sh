#!/usr/bin/env bash
# The history of a review volume: `hutch history`, `diff --step` and `undo`.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck disable=SC2119 # the helpers of reviews.sh need no arguments
# shellcheck source=tests/support/reviews.sh
. "$(dirname "$0")/../../support/reviews.sh"

steps() { hutch history --json box | jq -r '[.steps[] | "\(.number) \(.kind) \(.changeCount)"] | join(", ")'; }
undo() { hutch undo "$@" box >/dev/null 2>&1; }
view() { inside "$listing"; }
review_directory() { echo "$HUTCH_HOME"/reviews/*/box; }

test_each_command_that_changes_files_is_a_step() {
    make_project
    echo '*.log' >"$project/.gitignore"
    review
    refused "no step in the history" hutch undo box
    inside 'sed -i s/^2$/two/ a'
    inside 'cat a >x.log; touch a'
    inside 'mv src lib; echo new >new'
    same "$(steps)" "1 command 1, 2 command 5"
    has "$(hutch history box)" 'mv src lib; echo new >new'
    has "$(hutch diff --step 1 box 2>&-)" $'-2\n+two'
    same "$(hutch diff --step 2 --json box lib src/b | jq -r '[.changes[] | .status] | join(" ")')" "renamed added"
    refused "has the steps 1 to 2" hutch diff --step 3 box
    refused "has the steps 1 to 2" hutch undo --to 3 box
}

test_undo_goes_to_any_step_and_back() {
    make_project
    review
    local line step views=("$(view)")
    for line in 'echo 1 >>a; chmod 700 src' 'rm -r src/deep; ln -s a src/deep' 'rm a; mkdir -p a/b; echo 2 >a/b/c' 'mv src a/b'; do
        inside "$line"
        views+=("$(view)")
    done
    undo
    same "$(view)" "${views[3]}"
    undo
    same "$(view)" "${views[4]}"
    for step in 1 3 0 4 2; do
        undo --to $step
        same "$step $(view)" "$step ${views[step]}"
    done
    same "$(on_host)" "${views[0]}"
}

test_a_deleted_project_comes_back_with_its_repository() {
    make_project
    echo deps >"$project/.gitignore"
    mkdir "$project/deps" && touch "$project/deps/x"
    truncate -s 65M "$project/large"
    touch -d 2020-01-01 "$project/large"
    make_repository
    review_with_git
    inside 'echo work >>a'
    inside 'rm -rf ./* .git*'
    echo host >"$project/src/b"
    run hutch undo box
    has "$err" "had deleted its .git"
    same "$(inside 'git status --short; echo *; cat src/b' | xargs)" "M a a large src b"
    same "$(changes)" "modified a"
    inside 'echo more >new'
    inside rm -rf .git
    undo
    same "$(inside git status --short | xargs)" "M a ?? new"
}

test_a_discard_is_taken_back_with_its_commits() {
    make_project
    make_repository
    review_with_git
    inside 'echo work >>a; git commit -qam work; echo more >new'
    discard box
    same "$(inside 'git log --format=%s; git status --short')$(changes)" first
    undo
    same "$(inside 'git log --format=%s; git status --short; git fsck 2>&1' | xargs)" "work first ?? new"
    same "$(changes)" "modified a, added new"
}

test_an_undone_discard_does_not_make_the_next_commit_revert_the_hosts() {
    local work after
    for work in 'git add new' 'git add new; git stash -q' 'git checkout -qb side; git checkout -q main'; do
        for after in 'status --short' 'pack-refs --all' 'checkout -qb topic/next'; do
            rm -rf "$project"
            make_project
            make_repository
            review_with_git
            inside "echo new >new; $work"
            # shellcheck disable=SC2086 # several words
            git -C "$project" $after
            echo host >>"$project/a"
            git -C "$project" commit --quiet --all --message second
            discard box .git
            same "$work, $after: $(inside 'git log -1 --format=%s; git diff HEAD a')" "$work, $after: second"
            undo
            same "$work, $after: $(inside 'git log -1 --format=%s; git diff --cached a; git fsck --no-dangling 2>&1')" \
                "$work, $after: first"
            hutch destroy --force box
        done
    done
}

test_an_apply_is_taken_back_around_later_edits() {
    make_project
    review
    refused "no apply" hutch undo --apply box
    local before
    before=$(on_host)
    inside 'sed -i s/^2$/agent/ a; rm -r src/deep; echo new >new'
    apply box
    undo
    same "$(on_host) $(changes)" "$before modified a, added new, deleted src/deep/c"
    undo
    same "$(on_host)$(changes)" "$(view)"
    inside 'sed -i s/^5$/second/ a'
    apply box
    inside 'echo later >src/b'
    sed -i s/^second$/user/ "$project/a"
    refused "the host has changed 'a' again" hutch undo --apply box
    sed -i 's/^user$/second/; s/^19$/user/' "$project/a"
    undo --apply
    same "$(grep '[a-z]' "$project/a" | xargs) $(changes)" "agent user modified a, modified src/b"
}

test_an_apply_with_nothing_to_take_back_gives_its_reason() {
    make_project
    review
    inside 'echo agent >src/b'
    echo user >"$project/src/b"
    apply --on-conflict host box 2>/dev/null
    refused "step 2 kept the host's side of every conflict" hutch undo --apply box
    has "$err" '`hutch undo --to 1`'
    same "$(steps), $(inside cat src/b)" "1 command 1, 2 apply 0, 3 host 1, user"
    undo --to 1
    same "$(inside cat src/b) $(cat "$project/src/b"), $(changes)" "agent user, modified src/b"

    apply --on-conflict sandbox box 2>/dev/null
    echo user >"$project/src/b"
    hutch stop box
    inside true
    refused "step 5, because that was killed or has been reverted" hutch undo --apply box
}

test_going_back_never_reverts_the_host() {
    make_project
    review
    inside 'echo agent >src/b'
    echo user >>"$project/a"
    hutch stop box
    inside 'echo second >src/b'
    apply box
    same "$(steps)" "1 command 1, 2 host 1, 3 command 1, 4 apply 1"
    undo --to 1
    same "$(inside 'tail -qn 1 a src/b' | xargs), $(changes), $(cat "$project/src/b")" "20 agent, modified src/b, second"
    apply --on-conflict sandbox box 2>/dev/null
    same "$(tail -qn 1 "$project/a" "$project/src/b" | xargs) $(inside tail -n 1 a)" "user agent user"
}

test_going_back_past_an_apply_keeps_the_users_line() {
    make_project
    review
    sed -i s/^1$/user/ "$project/a"
    hutch stop box
    inside 'sed -i s/^20$/agent/ a'
    apply box
    undo --to 0
    same "$(inside cat a)$(changes)" "$(seq 20)"
}

test_an_apply_that_is_taken_back_late_stays_in_the_sandbox() {
    make_project
    review
    inside 'sed -i s/^20$/agent/ a'
    apply box
    sed -i s/^1$/user/ "$project/a"
    hutch stop box
    inside true
    undo --apply
    hutch stop box
    same "$(inside 'grep "[a-z]" a' | xargs), $(grep '[a-z]' "$project/a"), $(changes)" "user agent, user, modified a"
    lacks "$(hutch diff box 2>&-)" +user
}

test_no_order_of_undos_reverts_the_users_edit() {
    local undos one
    make_project
    for undos in '-' '- --apply' '- - --apply' '--apply --to=0' '--apply --to=1' '--apply --to=2' '- --to=3' '--to=0 -' '- - - -'; do
        seq 20 >"$project/a"
        review
        inside 'sed -i s/^1$/agent/ a'
        sed -i s/^20$/user/ "$project/a"
        apply box
        for one in $undos; do
            [ "$one" = - ] && one=--json
            run hutch undo "$one" box
            [ $status = 0 ] || has "$err" "has taken back the last apply already"
        done
        hutch stop box
        inside true
        run hutch apply box
        [ $status = 0 ] || has "$undos: $err" "--to=2: hutch: the host has changed 'a' too"
        same "$undos: $(tail -n 1 "$project/a")" "$undos: user"
        [ "$undos" = '--apply --to=0' ] || same "$undos: $(inside head -n 1 a)" "$undos: agent"
        hutch destroy --force box
    done
}

test_an_undo_keeps_the_hosts_edits_that_have_arrived() {
    make_project
    echo .env >"$project/.gitignore"
    seq 20 >"$project/.env"
    review
    inside 'sed -i s/^1$/agent/ .env'
    discard box .env
    sed -i s/^20$/user/ "$project/a" "$project/.env"
    hutch stop box
    inside true
    undo
    same "$(inside 'tail -n 1 a; head -n 1 .env' | xargs)" "user agent"
    refused "the edits conflict" hutch apply box .env
}

test_an_undo_never_puts_the_files_behind_the_sandboxs_head() {
    make_project
    make_repository
    review_with_git
    inside 'sed -i s/^1$/agent/ a'
    inside 'sed -i s/^5$/agent/ a'
    sed -i s/^20$/user/ "$project/a"
    echo user >"$project/src/b"
    git -C "$project" commit -qam user
    apply --exclude '*' box 2>/dev/null
    undo --to 1
    same "$(inside 'git log -1 --format=%s; git diff --numstat' | xargs)" "user 1 1 a"
    inside 'rm -rf .git a src'
    echo again >"$project/src/b"
    git -C "$project" commit -qam again
    undo
    same "$(inside 'git log -1 --format=%s; git diff --numstat' | xargs)" "again 1 1 a"
}

test_a_path_that_stops_being_ignored_is_no_step() {
    make_project
    echo logs >"$project/.gitignore"
    review
    inside 'mkdir logs; echo old >logs/x; : >.gitignore'
    apply box 2>/dev/null
    same "$(changes); $(steps)" "added logs/x; 1 command 1, 2 apply 1"
    undo
    same "$(inside cat logs/x) $(cat "$project/.gitignore")" "old logs"
}

test_a_version_that_is_too_large_is_named_and_not_lost() {
    make_project
    review
    inside 'truncate -s 65M large; echo one >>large'
    inside 'echo two >>large; echo 2 >a'
    run hutch undo box
    has "$err" "'large' cannot be restored"
    same "$(inside 'tail -c 4 large; wc -l <a' | xargs)" "two 20"
    undo --to 0
    same "$(inside 'echo *')" "a src"
    undo
    same "$(inside tail -c 4 large)" two
}

test_the_history_has_a_bound() {
    make_project
    review
    local i
    for i in $(seq 18); do inside "truncate -s 63M big; echo $i >>big"; done
    inside 'echo 1 >a'
    same "$(hutch history --json box | jq -c '[.steps[0, -1].number]')" "[5,19]"
    same "$(find "$(review_directory)/objects" -size +60M | wc -l)" 15
    refused "has the steps 5 to 19" hutch undo --to 3 box
    undo --to 4
    same "$(inside 'tail -c 2 big; wc -l <a' | xargs)" "4 20"
}

run_tests "$@"
