#!/usr/bin/env bash
# Commits that come back as a branch, and linked worktrees as projects. tests/unit/commits_test.c has
# the many shapes of repositories, and the damaged ones.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/reviews.sh
. "$(dirname "$0")/../../support/reviews.sh"

host_git() { git -C "$project" -c protocol.file.allow=always "$@"; }
branch() { hutch apply --json --branch "$@" | jq -r '.branch | "\(.commitCount) \(.hasUncommittedWork)"'; }
# Describes the project, apart from the files that a branch adds.
all_but_the_branch() { on_host | grep -v 'objects/pack/pack-\|refs/heads/fix'; }

start_repository() {
    make_project
    make_repository
    review_with_git
}

# Makes $project a linked worktree of the repository "main", on the branch "work".
make_worktree() {
    make_project
    make_repository
    mv "$project" main
    git -C main worktree add --quiet -b work "../$project"
}

test_commits_come_back_as_a_branch_and_nothing_else_does() {
    start_repository
    local hook before
    for hook in reference-transaction post-update pre-auto-gc; do
        printf '#!/bin/sh\ntouch "%s/ran"\n' "$PWD" >"$project/.git/hooks/$hook"
        chmod +x "$project/.git/hooks/$hook"
    done
    inside 'git mv src/deep moved && git commit -qm move && echo 21 >>a && git commit -qam edit &&
        git config core.fsmonitor /bin/false && echo "exit 0" >.git/hooks/post-merge'
    echo mine >>"$project/src/b"
    before=$(all_but_the_branch)
    same "$(branch fix box)" "2 false"
    same "$(all_but_the_branch)" "$before"
    test ! -e ran
    same "$(host_git rev-parse fix)" "$(inside git rev-parse HEAD)"
    same "$(host_git fsck --strict --no-progress 2>&1)" ""

    inside 'echo new >new && git add new && git commit -qm new && echo later >later'
    same "$(branch fix box)" "3 true"
    refused "--force" hutch destroy box
    inside rm later
    hutch destroy box
    same "$(host_git show fix:new)" new
}

test_only_a_new_commit_keeps_a_sandbox() {
    start_repository
    inside 'git status --short && git tag -am first first && git branch other && git pack-refs --all'
    refused "no commit that the host's HEAD lacks" hutch apply --branch fix box
    hutch destroy box

    review_with_git
    inside 'git checkout -qb side && echo side >a && git commit -qam side && git checkout -q main'
    same "$(changes)" ""
    refused "the branch 'side'" hutch destroy box
    inside git checkout -q side
    refused "checked out on the host" hutch apply --branch main box
    refused "not a valid name" hutch apply --branch ../fix box
    hutch stop box
    same "$(branch fix box)" "1 false"
    hutch destroy box
}

test_sandbox_whose_commits_cannot_be_read_is_kept() {
    start_repository
    inside 'git commit -q --allow-empty -m empty && rm .git/HEAD && mkfifo .git/HEAD'
    refused "HEAD is damaged" hutch destroy box
    refused "HEAD is damaged" hutch apply --branch fix box
}

test_project_without_a_repository_gets_the_commits_once_it_has_one() {
    make_project
    review_with_git
    inside 'git init -q --template= -b main && git add . && git commit -qm first'
    refused "--force" hutch destroy box
    refused "run \`git init\` there first" hutch apply --branch fix box
    host_git init --quiet
    same "$(branch fix box)" "1 false"
    same "$(host_git show fix:src/b)" b
    hutch destroy box

    project=$project/src review_with_git
    refused "only a part of the repository" hutch apply --branch fix box
}

test_commits_of_a_submodule_keep_the_sandbox_until_they_are_brought_over() {
    git init --quiet library
    git -C library commit --quiet --allow-empty --message first
    make_project
    make_repository
    host_git submodule --quiet add ../library lib
    host_git commit --quiet --message library
    review_with_git
    inside 'cd lib && echo new >new && git add new && git commit -qm new && cd .. && git commit -qam update'
    run hutch apply --branch fix box
    has "$status $err" "the submodule 'lib'"
    refused "unapplied changes" hutch destroy box
    apply box 2>/dev/null
    refused "the submodule 'lib'" hutch destroy box
    same "$(branch fix box lib)" "1 false"
    same "$(git -C "$project/lib" rev-parse fix)" "$(host_git rev-parse fix:lib)"
    hutch destroy box
}

test_new_files_belong_to_the_owner_of_the_repository() {
    [ "$(id -u)" = 0 ] || not_applicable "only root can give files away"
    make_worktree
    chown -R 4321:4322 main "$project"
    review_with_git --user 4321:4322
    inside 'echo 21 >>a && git commit -qam edit'
    same "$(branch deep/fix box)" "1 false"
    same "$(find main ! -user 4321 -o ! -group 4322)" ""
}

test_linked_worktree_gets_a_repository_of_its_own() {
    make_worktree
    echo staged >"$project/src/b"
    host_git add src/b
    run review_with_git
    same "$status $err" "0 "
    same "$(inside 'git status -sb && git log --format=%s')" $'## work\nM  src/b\nfirst'
    same "$(changes)" ""

    inside 'git commit -qm staged && chmod -R u+w .git/objects && echo x | tee -a .git/objects/*/* .git/config >/dev/null'
    same "$(git -C main fsck --strict --no-dangling --no-progress 2>&1)" ""
    inside 'rm -rf .git/objects'
    discard box 2>/dev/null
    same "$(inside 'git status -sb && git log --format=%s')" $'## work\nM  src/b\nfirst'

    inside 'echo 21 >>a && git commit -qam edit'
    refused "in the worktree" hutch apply --branch work box
    same "$(branch fix box)" "1 false"
    same "$(git -C main log --format=%s fix | xargs)" "edit first"
    apply --git box
    test -f "$project/.git"
    same "$(host_git status --short)" $' M a\nM  src/b'
    hutch destroy box
}

test_linked_worktree_follows_the_host_at_a_restart() {
    make_worktree
    git init --quiet library
    git -C library commit --quiet --allow-empty --message library
    host_git submodule --quiet add "$PWD/library" lib
    review_with_git
    same "$(inside 'git status --short && git -C lib log --format=%s')" $'A  .gitmodules\nA  lib\nlibrary'
    hutch stop box
    echo 21 >>"$project/a"
    host_git commit --quiet --all --message second
    same "$(inside 'git status --short && git log --format=%s')" $'second\nfirst'
    hutch destroy box
}

test_repository_that_does_not_point_back_is_not_shown() {
    make_worktree
    cp -R "$project" copy
    project=copy
    run review_with_git
    has "$status $err" "0 hutch: warning: git will not work in '$PWD/copy'"
    inside test -f .git
    inside 'rm .git && git init -q --template= -b main && git commit -q --allow-empty -m forged'
    refused "points back" hutch apply --branch fix box
}

test_borrowed_objects_are_not_shown() {
    make_project
    make_repository
    mv "$project" lender
    git clone --quiet --shared lender "$project"
    run review_with_git
    has "$status $err" "0 hutch: warning: the repository of '$PWD/$project' borrows objects"
    hutch destroy box
    host_git repack -q -a -d
    rm "$project/.git/objects/info/alternates"
    run review_with_git
    same "$status $err $(inside git log --format=%s)" "0  first"
}

run_tests "$@"
