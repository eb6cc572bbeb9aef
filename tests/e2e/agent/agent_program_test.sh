#!/usr/bin/env bash
# Where `hutch agent` gets the agent's program: from the host, or by installing it once.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"
# shellcheck source=tests/e2e/agent/stand_in.sh
. "$(dirname "$0")/stand_in.sh"

busybox=${HUTCH_TEST_IMAGES}busybox

# define_installable [LINE]: the agent is installed from the variable PROGRAM, after that line has run.
# The test's name in the command keeps each test's installation apart.
define_installable() {
    local install="${1-:}"'; mkdir $PREFIX/bin; echo "$PROGRAM" >$PREFIX/bin/standin; chmod +x $PREFIX/bin/standin; echo $MARK >$PREFIX/mark'
    define_agent "$(jq -n --arg install "$install # ${FUNCNAME[1]}" --arg image "$busybox" '{$install, $image, installEnv: ["PROGRAM", "MARK"]}')"
    export PROGRAM=$stand_in_program
}

test_only_the_package_and_its_companions_come_from_the_host() {
    set_up
    mkdir -p "$scratch"/prefix/node_modules/{agent,dependency}
    echo private | tee "$scratch/prefix/private" >"$scratch/bin/private"
    echo dependency >"$scratch/prefix/node_modules/dependency/file"
    mv "$scratch/bin/standin" "$scratch/prefix/node_modules/agent/cli"
    ln -s ../prefix/node_modules/agent/cli "$scratch/bin/standin"
    printf '#!/bin/sh\necho helper' >"$scratch/bin/helper"
    printf '#!/bin/sh\nexec a-version-manager git' >"$scratch/bin/git"
    chmod +x "$scratch"/bin/{helper,git}
    define_agent '{"companions": ["helper", "git", "absent"]}'
    agent 'helper; git --version; cat "$(dirname "$(readlink -f "$(command -v standin)")")/../dependency/file"
        find /opt -name private; ! touch "$(command -v standin)" 2>/dev/null'
    [[ $out == $'helper\ngit version '*$'\ndependency' ]] || fail "$out"
    same "$(hutch info --json box | jq -r .config.image)" host
    refused "the sandbox runs this machine's own copy of standin" hutch agent standin --update
}

test_a_package_outside_npm_comes_whole_and_a_new_version_keeps_the_work() {
    set_up
    local version
    define_agent '{"packageFile": "package.info"}'
    for version in 1 2; do
        rm -rf "$scratch"/release-*
        mkdir -p "$scratch/release-$version/bin"
        echo $version >"$scratch/release-$version/package.info"
        echo "$stand_in_program" >"$scratch/release-$version/bin/standin"
        chmod +x "$scratch/release-$version/bin/standin"
        ln -sf "../release-$version/bin/standin" "$scratch/bin/standin"
        [ $version = 1 ] || same "$(changes)" "added versions"
        agent 'cat "$(dirname "$(readlink -f "$(command -v standin)")")/../package.info" >>versions'
    done
    rm -r "$scratch"/release-*
    apply box
    same "$(cat versions)" $'1\n2'
}

test_the_agent_is_installed_once_without_the_project_its_variables_or_the_key() {
    set_up
    rm "$scratch/bin/standin"
    refused "this machine has no copy of 'standin' that runs in the sandbox" hutch agent standin
    define_installable '{ ls -A /workspace; env; } >$PREFIX/seen'
    MARK=1 agent -e OF_THIS_PROJECT=1 'cat /opt/agent/current/mark /opt/agent/current/seen; ! touch /opt/agent/current/x 2>/dev/null'
    has "$err" "installing standin"
    [[ $out == 1$'\n'* ]]
    lacks "$out" STANDIN_KEY
    lacks "$out" OF_THIS_PROJECT
    has "$out" SSL_CERT_FILE=/.hutch-trust/
    lacks "$out" .gitignore
    same "$(hutch list -q)" box

    cd src
    MARK=2 run hutch agent standin -- 'cat /opt/agent/current/mark'
    same "$out" 1
    lacks "$err" installing
}

test_an_update_that_fails_keeps_the_version_that_works() {
    set_up
    rm "$scratch/bin/standin"
    define_installable '[ $MARK != broken ] || { wget -q http://mirror.example/; echo no such package; exit 1; }'
    MARK=1 agent true
    MARK=broken run hutch agent standin --id box --update
    same $status 125
    has "$err" "refused hosts: mirror.example"
    has "$err" "no such package"
    MARK=2 PROGRAM='echo no libc; exit 1' run hutch agent standin --id box --update
    same $status 125
    has "$err" "it does not run in this one: no libc"
    agent 'cat /opt/agent/current/mark'
    same "$out" 1
    local mark
    for mark in 3 4; do
        MARK=$mark agent --update 'cat /opt/agent/version-*/mark | sort'
    done
    same "$out" $'3\n4'
}

test_a_host_copy_that_does_not_run_inside_is_tried_once_and_then_installed() {
    set_up
    printf '#!/bin/sh\necho needs the home of its user; exit 1' >"$scratch/bin/standin"
    define_installable
    agent 'echo installed'
    has "$err" "own copy of standin does not run in the sandbox (needs the home of its user)"
    same "$out $(hutch info --json box | jq -r .config.image)" "installed $busybox"
    agent true
    lacks "$err" "own copy"
}

test_an_image_without_the_installer_gets_the_agent_from_the_agents_image() {
    set_up
    rm "$scratch/bin/standin"
    define_installable '[ -n "$FROM_IMAGE" ] || exec no-such-installer'
    agent --image host 'git --version'
    has "$err" "the sandbox's image lacks a program that installs standin"
    has "$out" "git version"
}

run_tests "$@"
