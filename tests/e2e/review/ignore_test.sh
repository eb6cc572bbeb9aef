#!/usr/bin/env bash
# Tests which paths a review leaves out. tests/unit/ignore_rules_test.c has the rules themselves.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck disable=SC2119 # review_with_git needs no options
# shellcheck source=tests/support/reviews.sh
. "$(dirname "$0")/../../support/reviews.sh"

paths() { hutch diff --json box "$@" | jq -r '[.changes[].path] | sort | join(" ")'; }
left_out() { hutch diff --json box "$@" | jq -r '[.leftOut[] | "\(.path):\(.reason)"] | sort | join(" ")'; }

make_ignoring_project() {
    make_project
    printf '%s\n' '*.log' node_modules/ /dist >"$project/.gitignore"
    echo '!keep.log' >"$project/src/.gitignore"
}

test_diff_lists_what_git_status_lists() {
    make_ignoring_project
    mkdir "$project/dist"
    echo 1 | tee "$project"/{tracked.log,dist/tracked} >/dev/null
    git -C "$project" init --quiet
    git -C "$project" add --force .
    make_repository 2>/dev/null
    echo private >"$project/.git/info/exclude"
    review_with_git
    inside 'mkdir -p node_modules/x src/dist
        for file in a tracked.log new.log forced.log private src/keep.log src/new.log src/dist/f \
            dist/tracked dist/new node_modules/x/index.js; do echo "$file" >>$file; done
        git add --force forced.log'
    same "$(paths)" "a dist/tracked forced.log src/dist/f src/keep.log tracked.log"
    same "$(paths)" "$(inside git status --porcelain --untracked-files=all | cut -c4- | LC_ALL=C sort | xargs)"
    same "$(left_out)" ".git/:git dist/new:ignored new.log:ignored node_modules/:ignored private:ignored src/new.log:ignored"
}

test_ignored_paths_are_applied_only_when_asked_for() {
    make_ignoring_project
    review
    inside 'mkdir -p node_modules/x; echo x >node_modules/x/index.js; echo log >a.log; echo edit >>a'
    run hutch diff box
    lacks "$out" node_modules
    same "$(grep -c 'a.log, node_modules/.*--ignored' <<<"$err")" 1
    apply box
    same "$(tail -n 1 "$project/a") $(cd "$project" && echo *)" "edit a src"
    same "$(paths --ignored)" "a.log node_modules/x/index.js"
    apply box a.log
    same "$(cd "$project" && echo *)" "a a.log src"
    apply --ignored box
    same "$(cat "$project/node_modules/x/index.js")" x
}

test_sandbox_cannot_hide_a_file() {
    make_ignoring_project
    echo 1 >"$project/tracked.log"
    git -C "$project" init --quiet
    git -C "$project" add --force .
    make_repository 2>/dev/null
    review_with_git
    inside 'echo one >>.gitignore; echo two >>.git/info/exclude; echo three >/tmp/global
        git config core.excludesFile /tmp/global
        mkdir new; echo "*" >new/.gitignore
        git rm --quiet --cached tracked.log
        for file in one two three new/four tracked.log; do echo "$file" >>$file; done'
    same "$(paths)" ".gitignore new/.gitignore new/four one three tracked.log two"
}

test_rules_are_the_hosts_present_ones() {
    make_project
    review
    inside 'echo 1 >a.tmp'
    same "$(paths)" a.tmp
    echo '*.tmp' >"$project/.gitignore"
    same "$(paths)" ""
    rm "$project/.gitignore"
    same "$(paths)" a.tmp
}

test_exclude_leaves_out_more() {
    make_project
    review
    inside 'for file in a src/b src/deep/c notes.md; do echo "$file" >>$file; done'
    same "$(paths --exclude '*.md' --exclude deep/)" "a src/b"
    same "$(left_out --exclude '*.md' --exclude deep/)" "notes.md:excluded src/deep/:excluded"
    refused "can exclude nothing" hutch apply --exclude ./a box
    apply --exclude '*.md' --exclude deep/ box
    same "$(paths)" "notes.md src/deep/c"
}

test_damaged_index_hides_nothing() {
    make_ignoring_project
    make_repository
    review
    inside 'echo 1 >a.log'
    echo damaged >"$project/.git/index"
    same "$(paths 2>warning)" a.log
    has "$(cat warning)" "git's index is damaged"
}

test_sandbox_with_only_ignored_changes_is_clean() {
    make_ignoring_project
    make_repository
    review_with_git
    inside 'mkdir node_modules; echo x >node_modules/x; echo 1 >a.log; touch a; git status' >/dev/null
    hutch destroy box >/dev/null
}

run_tests "$@"
