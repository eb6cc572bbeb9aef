#!/usr/bin/env bash
# Terminals, with tmux as the user's.
# shellcheck disable=SC2016,SC2119 # single quotes hold lines for the sandbox; options are optional
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"
# shellcheck source=tests/support/tmux.sh
. "$(dirname "$0")/../../support/tmux.sh"

row_has() { user capture-pane -p | sed -n "$1p" | grep "$2"; }
on_alternate_screen() { [ "$(user display -p '#{alternate_on}')" = "$1" ]; }
modes_are() { [ "$(stty -F "$(user display -p '#{pane_tty}')" -g)" = "$1" ]; }

# dash, because it leaves a terminal's modes as a program left them.
open_terminal() {
    start_box
    trap 'user kill-server' EXIT
    user new-session -d -x 80 -y 24 'PS1=outside: exec dash -i'
    eventually shows outside:
    modes=$(stty -F "$(user display -p '#{pane_tty}')" -g)
}

open_shell() {
    press 'clear; hutch shell box; echo "left $?"' Enter
    eventually shows '/workspace #'
}

# runs_inside STATE COMMAND: ps adds flags after the state, such as N if the tests run under nice.
runs_inside() { hutch exec box -- ps -o stat,args | grep -E "^$1[^ ]* +$2"; }

test_shell_runs_an_editor_follows_a_resize_and_passes_keys() {
    open_terminal
    open_shell
    press 'vi note' Enter
    eventually shows '^- note'
    press i 'written inside' Escape
    eventually shows '^- note .Modified'
    user resize-window -x 100 -y 30
    eventually row_has 30 note
    press :wq Enter
    eventually on_alternate_screen 0
    press 'stty size' Enter
    eventually shows '^30 100$'
    same "$(hutch exec box -- cat note)" "written inside"

    press 'sleep 797' Enter
    eventually runs_inside S 'sleep 797'
    press C-z
    eventually runs_inside T 'sleep 797'
    press fg Enter
    eventually runs_inside S 'sleep 797'
    press C-c
    press 'echo "code $?"; exit 9' Enter
    eventually shows 'code 130'
    eventually shows 'left 9'
    modes_are "$modes"
}

test_terminal_is_restored_however_hutch_ends() {
    open_terminal
    for ending in TERM KILL QUIT stop; do
        open_shell
        press vi Enter
        eventually on_alternate_screen 1
        if modes_are "$modes"; then fail "the terminal is not raw"; fi
        if [ $ending = stop ]; then
            hutch stop box
        else
            kill -$ending "$(pgrep -P "$(user display -p '#{pane_pid}')" -x hutch)"
        fi
        eventually modes_are "$modes"
        eventually on_alternate_screen 0
        eventually hutch exec box -- '! pidof vi'
    done
    press 'clear; hutch exec -it -w /missing box -- sh; echo "left $?"' Enter
    eventually shows '^left 125'
    modes_are "$modes"
}

test_attach_leaves_a_terminal_running() {
    open_terminal
    pid=$(hutch spawn -t box -- sh)
    press "hutch attach box $pid" Enter
    eventually shows '/workspace #'
    press 'kept=$((6 * 7))' Enter C-]
    eventually shows detached
    eventually modes_are "$modes"
    press "clear; hutch attach box $pid; "'echo "left $?"' Enter
    eventually shows '/workspace # kept'
    press 'exit $kept' Enter
    eventually shows 'left 42'
}

test_terminal_needs_none_of_the_caller() {
    start_box
    same "$(hutch exec -t box -- stty size)" $'24 80\r'
    has "$(printf 'a\nb' | hutch exec -it box -- 'echo "[$(wc -c)]"')" '[3]'
    same "$(echo 'echo $((1 + 2))' | hutch shell box)" 3
    run hutch exec -t --argv box -- no-such-program
    same "$status $out" "127 "
    has "$err" no-such-program
    refused "leave --json out" sh -c 'hutch shell --json box >/dev/null'
}

run_tests "$@"
