#!/usr/bin/env bash
# Runs the manual's blocks about `hutch agent` as they stand, with stand-ins for the agents, npm and an image.
# shellcheck disable=SC2016,SC2119 # single quotes hold lines for the sandbox; options are optional
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"
# shellcheck source=tests/e2e/agent/stand_in.sh
. "$(dirname "$0")/stand_in.sh"

source_directory=$(cd "$(dirname "$0")/../../.." && pwd)
# shellcheck source=tests/support/manual.sh
. "$source_directory/tests/support/manual.sh"

follow() { eval "$(project=$source_directory block "$@" | sed "s|python:3.13|${HUTCH_TEST_IMAGES}busybox|")"; }

# Its claude notes each run in its home, and makes a file for each prompt.
set_up_claude() {
    set_up
    export ANTHROPIC_API_KEY=$key
    cat >"$scratch/bin/claude" <<'END'
#!/bin/sh
[ "$1" != --version ] || exit 0
echo "$*" >>~/runs
cat ~/runs ~/.claude/*
[ "$2" != -p ] || echo done >"$3"
END
    chmod +x "$scratch/bin/claude"
}

test_the_guide() {
    set_up_claude
    local guide=docs/guides/coding-agent.md number
    follow README.md 2 >/dev/null 2>&1
    for number in 1 2 3 4; do follow $guide $number >"$scratch/printed" 2>/dev/null; done
    same "$(grep -c -e --dangerously-skip-permissions "$scratch/printed")" 5
    has "$(cat "$scratch/printed")" "--dangerously-skip-permissions --continue"
    has "$(follow $guide 5 2>/dev/null)" "+++ b/Make the tests pass"
    same "$(cat 'Make the tests pass' 'Update the docs')" $'done\ndone'
    same "$(hutch list -q | wc -l)" 3
    follow $guide 6
    same "$(hutch list -q)" ""
}

test_the_files_of_agents() {
    set_up_claude
    project=$source_directory block docs/agents.md 1 >"$XDG_CONFIG_HOME/hutch/agents/claude.json"
    run hutch agent claude --id box
    has "$out" "--model opus"
    has "$out" "Run the tests before you finish."
    has "$(hutch info box)" github.com

    project=$source_directory block docs/agents.md 2 >"$XDG_CONFIG_HOME/hutch/agents/helper.json"
    printf '%s\n' '#!/bin/sh' 'mkdir "$4/bin"; printf "#!/bin/sh\necho $5 \"\$@\"" >"$4/bin/helper"; chmod +x "$4/bin/helper"' >"$scratch/npm"
    chmod 755 "$scratch/npm"
    hutch start --id tools --image "${HUTCH_TEST_IMAGES}busybox" --network none >/dev/null
    hutch cp "$scratch/npm" tools:/bin/npm
    hutch checkpoint tools with-npm >/dev/null
    HELPER_API_KEY=$key run hutch agent helper --from with-npm
    same "$status $out" "0 helper-cli --yes --api https://api.helper.example"
}

run_tests "$@"
