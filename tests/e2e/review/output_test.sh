#!/usr/bin/env bash
# The flags of the verbs for review volumes, and what those verbs tell a person or a script.
# shellcheck source=tests/support/reviews.sh
. "$(dirname "$0")/../../support/reviews.sh"

on_terminal() { script -qec "$1" /dev/null | tr -d '\r'; }

test_flags_that_do_not_go_together_are_refused() {
    make_project
    review
    inside 'echo new >new'
    local flag
    for flag in --ignored --git --exclude=a --expect="$(digest new)" --on-conflict=host; do
        refused "does not go with ${flag%=*}" hutch apply --branch fix "$flag" box
    done
    refused "at most one path" hutch apply --branch fix box a src
    refused "host, sandbox or markers, not 'ours'" hutch apply --on-conflict ours box
    refused "only one of them" hutch undo --to 0 --apply box
    refused "--to takes the number of a step" hutch undo --to '' box
    refused "--step takes the number of a step" hutch diff --step -1 box
    refused "discard has no flag --git" hutch discard --git box
    same "$(changes)" "added new"
    [ ! -e "$project/new" ]
}

test_left_out_paths_take_one_line_and_are_a_list_in_json() {
    make_project
    printf '*.log\nbuild/\n' >"$project/.gitignore"
    review
    inside 'mkdir build .git; touch build/x .git/HEAD 1.log 2.log 3.log 4.log notes.md new'
    run hutch diff --stat --exclude '*.md' box
    same "$(xargs <<<"$out")" "added new"
    same "$(sed '$d' <<<"$err")" "hutch: left out: 1.log, 2.log, 3.log and 2 more (ignored; add --ignored to include); .git/ (add --git to include); notes.md (matched by --exclude)"
    has "$(tail -n 1 <<<"$err")" "hutch: 1 change, digest "
    run hutch diff --stat --ignored --git box
    lacks "$err" "left out"
    has "$out" "build/x"

    local left_out='[.leftOut[] | "\(.reason) \(.path)"] | sort | join(", ")'
    run hutch apply --json --exclude '*.md' --exclude '[234].log' box
    has "$(jq -r "$left_out" <<<"$out")" "excluded notes.md, git .git/, ignored 1.log"
    same "$err" ""
    run hutch discard box
    has "$err" "hutch: left out: 1.log, 2.log, 3.log and 2 more (ignored"
    hutch discard --ignored box >/dev/null
    same "$(hutch diff --json box | jq -c '[.changes, .leftOut]')" "[[],[]]"
}

test_terminal_gets_colours_and_none_of_the_sandboxs_own() {
    make_project
    printf 'same\n-- old\n' >"$project/a"
    review
    inside 'printf "same\n++ \033[5mnew\n" >a'
    local bold=$'\e[1m' reset=$'\e[m'
    run on_terminal 'env -u NO_COLOR TERM=xterm hutch diff box'
    has "$out" "$bold--- a/a$reset"$'\n'"$bold+++ b/a$reset"$'\n\e[36m@@ '
    has "$out" $'\n same\n\e[31m--- old\e[m\n\e[32m+++ \\x1b[5mnew\e[m\n'
    run on_terminal 'NO_COLOR=1 TERM=xterm hutch diff box; TERM=dumb hutch diff box'
    has "$out" '+++ \x1b[5mnew'
    lacks "$out" $'\e'
    run env TERM=xterm hutch diff box
    has "$out" $'\n--- old\n+++ \e[5mnew'
}

test_merges_and_conflicts_are_marked_and_files_with_markers_are_named() {
    make_project
    review
    inside 'sed -i s/^1$/one/ a; echo sandbox >src/b'
    sed -i 's/^20$/twenty/' "$project/a"
    echo host >"$project/src/b"
    same "$(hutch diff --json box | jq -c '[.changes[] | [.merges, .conflict]]')" "[[true,false],[false,true]]"
    run hutch diff --stat box
    same "$(xargs <<<"$out")" "modified a +1 -1, merges modified src/b +1 -1, CONFLICT"
    run hutch apply --on-conflict markers box
    same "$status $err" "0 hutch: src/b has conflict markers"
    has "$(cat "$project/src/b")" "<<<<<<<"
}

test_history_has_a_line_for_each_step_and_undo_says_how_to_take_it_back() {
    make_project
    review
    inside $'touch one two\n: \e[2J'
    hutch shell box <<<'rm a'
    run hutch history box
    same "$(sed -E 's/[0-9-]{10}T[0-9:.]+Z/TIME/; s/ +/ /g' <<<"$out")" 'STEP TIME KIND FILES COMMAND
1 TIME command 2 touch one two\n: \x1b[2J
2 TIME command 1 hutch shell'
    same "$(hutch history --json box | jq -c '.steps[0] | [.number, .kind, .changeCount, .command]')" \
        '[1,"command",2,"touch one two\n: \u001b[2J"]'
    same "$(hutch diff --json --step 2 box | jq -r '.changes[].path')" a

    run hutch undo box
    same "$(xargs <<<"$out")" "added a"
    has "$err" "\`hutch undo box\` takes this back"
    same "$(hutch undo --json --to 0 box | jq -r '[.changes[] | "\(.status) \(.path)"] | join(", ")')" "deleted one, deleted two"
    inside 'touch three'
    apply box
    inside 'touch four'
    hutch undo --apply box >/dev/null 2>&1
    [ ! -e "$project/three" ]
}

test_branch_says_what_it_made_and_what_is_left() {
    make_project
    make_repository
    review_with_git --workdir /workspace
    inside 'echo one >one; git add one; git commit -qm one'
    run hutch apply --branch 'fix#1' box
    same "$out" "branch fix#1 is at $(git -C "$project" rev-parse --short=12 'fix#1'), with 1 commit that your HEAD lacks"
    same "$err" "hutch: to merge it, run \`git merge 'fix#1'\` in the project"
    inside 'echo two >two'
    run hutch apply --branch second box
    has "$err" "also has uncommitted work"
    same "$(hutch apply --json --branch third box | jq -c '.branch | [.name, .commitCount, .hasUncommittedWork]')" '["third",1,true]'
}

run_tests "$@"
