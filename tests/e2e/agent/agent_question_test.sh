#!/usr/bin/env bash
# The question at the end of `hutch agent`, with tmux as the user's terminal.
# shellcheck disable=SC2016,SC2119 # single quotes hold lines for the sandbox; options are optional
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"
# shellcheck source=tests/e2e/agent/stand_in.sh
. "$(dirname "$0")/stand_in.sh"
# shellcheck source=tests/support/tmux.sh
. "$(dirname "$0")/../../support/tmux.sh"

questions_are() { [ "$(user capture-pane -p | grep -c '^What now?')" = "$1" ]; }
has_stopped() { [ "$(hutch info --json box | jq -r .status)" = stopped ]; }
terminal_is_cooked() { stty -F "$(user display -p '#{pane_tty}')" -a | grep -E '(^| )icanon'; }

open_terminal() {
    set_up
    hutch list >/dev/null
    trap 'user kill-server' EXIT
    user new-session -d -x 120 -y 60 'PS1=outside: exec dash -i'
    eventually shows outside:
}

# start_agent LINE
start_agent() {
    echo "$1" >"$scratch/line"
    press "clear; hutch agent standin --id box -- \"\$(cat '$scratch/line')\"; echo \"left \$?\"" Enter
}

# answer TEXT: types it once the question has been asked, and waits until hutch has exited.
answer() {
    eventually shows '^What now.*: $|^What now.*:$'
    press "$1" Enter
    eventually shows '^left'
}

test_the_diff_is_shown_and_then_applied() {
    open_terminal
    start_agent 'test -t 0 && echo added-line >>src/b; exit 3'
    eventually questions_are 1
    shows '^modified +src/b +\+1 -0' >/dev/null
    press nonsense Enter
    eventually questions_are 2
    press d Enter
    eventually questions_are 3
    shows '^\+added-line' >/dev/null
    same "$(git status --short)" ""
    answer A
    shows '^left 3' >/dev/null
    same "$(git status --short)" " M src/b"
    hutch undo --apply box >/dev/null 2>&1
    same "$(git status --short)" ""
}

test_the_agents_terminal_modes_do_not_hide_the_list() {
    open_terminal
    start_agent 'touch one two three; printf "\033(0\033[1;2r\033[?7l\033[8m"'
    eventually questions_are 1
    same "$(user capture-pane -p -e | grep -cE '^added +(one|two|three) *$')" 3
    answer k
}

test_closing_the_terminal_stops_the_sandbox_and_keeps_the_changes() {
    open_terminal
    user new-window 'exec bash --norc -i'
    start_agent 'touch new; trap "" TERM HUP; setsid sleep 600 & echo ready; sleep 600'
    eventually shows '^ready'
    user kill-window
    eventually has_stopped
    same "$(changes)" "added new"
}

test_keep_and_ctrl_c_keep_the_changes_and_a_discard_can_be_undone() {
    open_terminal
    start_agent 'touch new'
    answer k
    shows '^  hutch apply box' >/dev/null
    start_agent 'echo second run'
    eventually shows 'second run$'
    eventually questions_are 1
    press C-c
    eventually shows '^  hutch apply box'
    same "$(changes)" "added new"
    start_agent 'echo third run'
    eventually shows 'third run$'
    answer discard
    same "$(changes)" ""
    hutch undo box >/dev/null 2>&1
    same "$(changes) $(git status --short)" "added new "
}

test_keys_that_were_meant_for_the_agent_do_not_answer() {
    open_terminal
    # The stop takes two seconds, since a process ignores TERM. The keys arrive meanwhile.
    start_agent 'touch new; trap "" TERM HUP; sleep 600 & echo ready; read -r _'
    eventually shows '^ready'
    press Enter
    eventually terminal_is_cooked
    press discard Enter
    answer k
    same "$(changes)" "added new"
}

test_a_conflict_or_an_unseen_change_is_not_applied_and_the_question_stays() {
    open_terminal
    start_agent 'echo agent >src/b'
    eventually questions_are 1
    hutch exec box -- touch unseen
    press a Enter
    eventually questions_are 2
    same "$(git status --short)" ""
    press d Enter
    eventually questions_are 3
    echo user >src/b
    press a Enter
    eventually questions_are 4
    same "$(git status --short) $(cat src/b)" " M src/b user"
    git checkout -q src/b
    answer a
    same "$(cat src/b unseen)" agent
}

test_commits_come_back_as_a_branch_and_the_next_run_follows_the_user() {
    open_terminal
    start_agent 'echo one >new; git add new; git commit -qm "by the agent"'
    answer a
    same "$(git status --short) $(git log -1 --format=%s --branches='hutch/standin-*')" "?? new by the agent"
    git add new
    git commit -qm "by the user"
    git branch --list 'hutch/*' --format='%(refname:short)' | xargs -I {} git branch -m {} earlier

    start_agent 'git log -1 --format=%s >log; git add log; git commit -qm again; echo second run'
    eventually shows 'second run$'
    answer b
    same "$(git status --short)" ""
    git merge -q "$(git branch --list 'hutch/*' --format='%(refname:short)')"
    same "$(cat log)" "by the user"
}

run_tests "$@"
