#!/usr/bin/env bash
# Drives real interactive programs through the tools, as a model would.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"
# shellcheck source=tests/support/mcp.sh
. "$(dirname "$0")/../../support/mcp.sh"

# begin ARGUMENTS: starts a process, and sets $answer and $pid.
begin() {
    answer=$(tool execute_command "$1")
    [[ $answer =~ with\ pid\ ([0-9]+) ]] || fail "there is no pid in '$answer'"
    pid=${BASH_REMATCH[1]}
}

# typed TEXT: types the text, and prints what follows up to the next prompt.
typed() { tool send_input "{pid: $pid, input: \"$1\", timeout: 40}"; }

test_python_repl_answers_each_input_and_survives_an_interrupt() {
    start_mcp --image host --network none
    begin '{command: "python3 -q", terminal: true}'
    has "$answer" ">>> "
    has "$(typed 'def double(x):\n    return x * 2\n\ndouble(21)\n')" $'\n42\n>>> '
    # The echo of a later line, and of one that is wider than the terminal, has the awaited text too.
    local line='__import__(\"time\").sleep(0.5); print(\"done\")'
    has "$(tool send_input "{pid: $pid, input: \"x = 1\\n$line\\ny = 2\\n\", wait_for: \"done\"}")" $'\ndone\n'
    has "$(tool send_input "{pid: $pid, input: \"x = $(printf %250s 1); $line\\n\", wait_for: \"done\"}")" $'\ndone\n'
    has "$(typed 'help(len)\n')" "number of items"
    tool send_input "{pid: $pid, input: \"print('asleep'); __import__('time').sleep(600)\\n\", wait_for: \"asleep\"}" >/dev/null
    has "$(typed '\u0003')" KeyboardInterrupt
    has "$(typed 'double(4)\n')" $'\n8\n'
    has "$(tool send_input "{pid: $pid, close: true, wait_for: \"never\"}")" "[Exit code 0]"
    stop_mcp
}

test_gdb_stops_at_a_breakpoint_and_at_a_crash() {
    start_mcp --image host --network none
    tool write_file '{path: "a.c", content: "int get(int *p) { return *p; }\nint main(void) { return get(0); }\n"}' >/dev/null
    has "$(tool execute_command '{command: "cc -g a.c && ./a.out"}')" "Segmentation fault"
    begin '{command: "gdb -q ./a.out", terminal: true}'
    typed 'break get\n' >/dev/null
    has "$(typed 'run\n')" "Breakpoint 1, get (p=0x0)"
    has "$(typed 'continue\n')" SIGSEGV
    has "$(typed 'backtrace\n')" "in main () at a.c:2"
    has "$(tool kill_process "{pid: $pid}")" SIGKILL
    stop_mcp
}

test_python_server_says_when_it_is_ready_in_an_activated_environment() {
    start_mcp --image host --network none
    tool execute_command '{command: "python3 -m venv --without-pip env && source env/bin/activate"}' >/dev/null
    begin '{command: "echo $VIRTUAL_ENV; python -m http.server 8000", wait_for: "Serving"}'
    has "$answer" $'/workspace/env\nServing HTTP'
    has "$(tool execute_command '{command: "python -m http.server 8000", wait_for: "Serving"}')" "It has already ended"
    tool kill_process "{pid: $pid, signal: \"INT\"}" >/dev/null
    has "$(tool get_process_output "{pid: $pid, offset: 0, wait: true}")" "Keyboard interrupt received"
    stop_mcp
}

run_tests "$@"
