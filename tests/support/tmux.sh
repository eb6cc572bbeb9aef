# shellcheck shell=bash
# tmux as the user's terminal, on a socket of the test's own.
# shellcheck disable=SC2154 # check.sh sets $scratch

user() { tmux -S "$scratch/tmux" -f /dev/null "$@"; }
press() { user send-keys "$@"; }
shows() { user capture-pane -p | grep -E -- "$1" || { user capture-pane -p && false; }; }
