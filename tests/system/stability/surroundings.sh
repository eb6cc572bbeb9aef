# shellcheck shell=bash
# What a recorded state refers to outside itself. record.sh and promises_test.sh both set it up, in the private
# mounts of own_network.sh. The states of past releases depend on it, and on the agent's file in config/, so only
# add to them.

# The agent "stand-in" is bash, and its argument is a shell line.
XDG_CONFIG_HOME=$(cd "$(dirname "${BASH_SOURCE[0]}")/config" && pwd)
export XDG_CONFIG_HOME STAND_IN_KEY=made-up-key-of-the-agent

# mount_surroundings DIRECTORY: makes the directory, with an empty state and the projects in it, and mounts it at
# /srv. The state needs a fixed path, because an agent's sandbox has volumes inside it.
mount_surroundings() {
    local name
    mkdir -p "$1"/{state,history,agent}
    for name in history agent; do echo host >"$1/$name/file"; done
    mount --bind "$1" /srv
    export HUTCH_HOME=/srv/state
}
