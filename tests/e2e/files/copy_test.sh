#!/usr/bin/env bash
# hutch cp.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"


describe() { (cd "$1" && find . ! -type l -printf '%p %y %m %T@\n' -o -printf '%p -> %l\n' | sort); }

test_tree_goes_in_and_out_unchanged() {
    start_box
    mkdir -p tree/{empty,locked} tree/$'odd \n\xff: name'
    head -c 300000 /dev/urandom >tree/locked/data
    touch tree/-n "tree/$(printf 'n%.0s' {1..255})"
    ln -s /etc/passwd tree/absolute
    ln -s missing tree/dangling
    chmod 751 tree/-n
    chmod 400 tree/locked/data
    chmod 500 tree/locked
    trap 'chmod -R u+w .' EXIT
    same "$(hutch cp --json tree box:)" '{"bytes":300000,"skipped":[]}'
    hutch cp box:tree back
    same "$(describe back)" "$(describe tree)"
    cmp tree/locked/data back/locked/data
}

test_destination_is_found_as_cp_finds_it() {
    start_box
    mkdir d
    echo one >d/f
    hutch cp d/f box:renamed
    hutch cp d/f box:made/for/it/
    hutch cp d box:fresh
    hutch cp d/ box:fresh
    hutch cp d/. box:/workspace/made
    echo piped | hutch cp - box:a:b
    same "$(hutch exec box -- 'find . -type f | sort | xargs')" \
        "./a:b ./fresh/d/f ./fresh/f ./made/f ./made/for/it/f ./renamed"
    same "$(hutch cp box:a:b -)" piped
    hutch cp d/f box:~/at-home
    same "$(hutch exec box -- 'cat ~/at-home')" one
    hutch cp box:a:b ./c:d
    chmod 700 d
    hutch cp box:made/. d
    same "$(cat c:d d/for/it/f) $(stat -c %a d)" $'piped\none 700'

    refused "exactly one side" hutch cp d e
    refused "exactly one side" hutch cp box:a box:b
    refused "on the host: cannot read 'nope'" hutch cp nope box:
    refused "cannot read 'nope'" hutch cp box:nope new/place
    [ ! -e new ]
    refused "is not a directory" hutch cp d box:renamed
    refused "names a directory" hutch cp - box:fresh
    refused "no sandbox" hutch cp d other:
}

test_copy_out_follows_no_link_and_sets_no_setuid() {
    start_box
    mkdir outside
    echo safe >outside/victim
    hutch exec box -- "mkdir t && cd t && ln -s '$PWD/outside' door && ln -s '$PWD/outside/victim' file &&
        touch program && chmod 6755 program && mkfifo pipe"
    run hutch cp box:t .
    same "$status $(stat -c %a t/program)" "0 755"
    has "$err" "t/pipe' is a FIFO"
    [ ! -e t/pipe ]
    hutch exec box -- 'cd t && rm file pipe && echo evil >file'
    refused "symbolic link" hutch cp box:t/file t/file
    hutch cp box:t .
    hutch exec box -- 'cd t && rm door && mkdir door && echo evil >door/victim'
    refused "t/door' is a symbolic link" hutch cp box:t .
    same "$(cat outside/victim t/file)" $'safe\nevil'
}

test_tree_that_changes_is_copied_and_one_that_holds_the_copy_is_not() {
    mkdir -p project/a/project
    head -c 8000000 /dev/zero | tee project/{1,2,3} >project/a/project/4
    start_box -v project:/project
    hutch spawn box -- 'mkdir busy; cd busy; while :; do touch $(seq 50); rm *; done' >/dev/null
    eventually hutch cp box:busy .
    for _ in {1..10}; do hutch cp box:busy .; done
    refused "where the copy is going" hutch cp box:/project project/a/
    refused "where the copy is going" hutch cp project box:/project/a
    eventually hutch exec box -- '! find /project | grep -F .hutch-'
    hutch exec box -- rm -rf /project/a/project
}

test_interrupted_copy_leaves_the_old_file() {
    start_box
    echo old >f
    hutch exec box -- truncate -s 64G huge
    script -qec 'hutch cp box:huge f' /dev/null >shown &
    eventually grep -E 'f\.\.\. [0-9.]+ MB' shown
    kill -TERM "$(pgrep -P "$!,$(pgrep -P $!)" -x hutch)"
    wait $! || true
    same "$(cat f; ls -A)" $'old\nf\nshown'
}

run_tests "$@"
