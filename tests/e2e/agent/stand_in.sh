# shellcheck shell=bash
# A stand-in for a coding agent, which runs its arguments as a shell line. tests/clients has the real ones.
# shellcheck disable=SC2016,SC2154 # single quotes hold lines for the sandbox; check.sh sets $scratch
# shellcheck source=tests/support/reviews.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../support/reviews.sh"

key=made-up-key-of-the-stand-in
stand_in_program='#!/bin/sh
[ "$1" != --version ] || exec echo 1.0
shift
exec sh -c "$@"'

# define_agent JSON: writes the file of the agent "standin", with these members added.
define_agent() {
    jq -n --argjson more "$1" '{program: "standin", arguments: ["--no-prompts"], keys: ["STANDIN_KEY"],
        url: "https://api.example", urlVariable: "STANDIN_URL"} + $more' >"$XDG_CONFIG_HOME/hutch/agents/standin.json"
}

# Puts the agent on PATH, and changes to a new project.
set_up() {
    export XDG_CONFIG_HOME=$scratch/config STANDIN_KEY=$key PATH=$scratch/bin:$PATH
    mkdir -p "$XDG_CONFIG_HOME/hutch/agents" "$scratch/bin"
    define_agent '{}'
    echo "$stand_in_program" >"$scratch/bin/standin"
    chmod +x "$scratch/bin/standin"
    make_project
    echo ignored >"$project/.gitignore"
    make_repository
    cd "$project" || return
}

# agent [OPTION...] LINE: has the agent run that line in the sandbox "box". It must succeed.
agent() {
    run hutch agent standin --id box "${@:1:$#-1}" -- "${!#}"
    [ "$status" = 0 ] || fail "line ${BASH_LINENO[0]}: the agent failed with $status: $out $err"
}
