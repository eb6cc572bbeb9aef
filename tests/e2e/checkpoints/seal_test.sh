#!/usr/bin/env bash
# Saving a stopped sandbox on the embedded engine, which shares its layers with the checkpoint.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"
# shellcheck source=tests/support/layers.sh
. "$(dirname "$0")/../../support/layers.sh"

# Suites can share a state directory, so each test removes its checkpoints.
seal() {
    trap 'hutch checkpoints --json | jq -r ".[].name" | xargs -r -n 1 hutch checkpoints rm' EXIT
    hutch stop "$1"
    hutch checkpoint "$@"
}

describe='cd /workspace; find . /bin/wc /bin/od 2>&- | sort | xargs stat -c "%n %F %a %u:%g"; find . -type f | sort | xargs cat'
lower_layers() { inside 'grep -m 1 " / / " /proc/self/mountinfo' | grep -o 'lowerdir=[^,]*' | tr : '\n' | wc -l; }

test_the_sandbox_and_its_checkpoint_go_separate_ways() {
    box --network none
    inside 'echo saved | tee changed deleted >/dev/null; mkdir directory; touch directory/old; rm /bin/wc'
    local saved
    saved=$(inside "$describe")
    seal box first
    same "$(inside "$describe")" "$saved"
    inside 'echo later >>changed; rm -r deleted directory; mkdir directory; touch /bin/wc'
    same "$(hutch run --from first -- "$describe")" "$saved"

    local later
    later=$(inside "$describe")
    hutch checkpoints rm first
    hutch prune >/dev/null
    hutch stop box
    same "$(inside "$describe") $(layer_count)" "$later 1"
    hutch destroy box
    same "$(ls "$HUTCH_HOME/embedded/layers")" ""
}

test_the_root_and_the_edited_system_files_stay_as_they_were() {
    needs many-users
    local view='stat -c "%a %u:%g" / /etc; cat /etc/hosts /etc/resolv.conf' expected
    box --network none
    seal box origin
    hutch start --id fork --from origin >/dev/null
    hutch exec fork -- 'echo own | tee /etc/hosts >/etc/resolv.conf; chmod 751 /etc; chown 5:6 /; chmod 1775 /'
    expected=$(hutch exec fork -- "$view")
    hutch checkpoint fork copied
    seal fork sealed
    same "$(hutch exec fork -- "$view")" "$expected"
    same "$(hutch run --name other --from sealed -- 'stat -c %a /etc; grep -c other /etc/hosts' | xargs)" "751 1"
    destroy_all
    for name in origin copied sealed; do hutch checkpoints rm "$name"; done
    same "$(layer_count)" 0
}

test_the_size_counts_shared_layers() {
    box --network none
    inside 'head -c 3000000 /dev/urandom >first'
    seal box first
    inside 'head -c 2000000 /dev/urandom >second'
    hutch stop box
    same "$(hutch checkpoint --json box second | jq '.sizeBytes / 1e6 | floor')" 5
    same "$(hutch checkpoints --json | jq -c 'map(.sizeBytes / 1e6 | floor)')" "[3,5]"
}

edit() { echo "echo $1 >>log; mkdir -p d$(($1 % 3))/$1; rm -rf d$((($1 + 1) % 3)); head -c 1000000 /dev/zero >/tmp/rewritten"; }

test_many_saves_of_one_sandbox_keep_few_layers() {
    box --network none
    local generation expected
    for generation in {1..14}; do
        inside "$(edit "$generation")"
        expected=$(inside "$describe")
        seal box saved
        same "$(inside "$describe")" "$expected"
        same "$(($(layer_count) <= 6)) $(($(lower_layers) <= 8))" "1 1"
    done
    same "$(hutch run --from saved -- "$describe")" "$expected"
    hutch reset box
    same "$(inside 'ls; ls /tmp')" ""
}

test_a_long_chain_of_forks_keeps_few_layers() {
    box --network none
    local generation expected
    for generation in {1..14}; do
        inside "$(edit "$generation")"
        expected=$(inside "$describe")
        # Some generations are sealed and some are copied, so that both kinds get merged.
        if ((generation % 3)); then seal box saved; else hutch checkpoint box saved; fi
        hutch destroy box
        hutch start --id box --from saved >/dev/null
        same "$(inside "$describe")" "$expected"
        same "$(($(layer_count) <= 6)) $(($(lower_layers) <= 9))" "1 1"
    done
}

# For a normal user, a sandbox with a volume stores its files with its user and root exchanged.
test_layers_of_different_users_are_merged_with_their_owners() {
    needs many-users
    mkdir project
    box --network none --user 1000:1000
    local generation expected options
    for generation in {1..8}; do
        hutch exec --user root box -- "mkdir -p /opt; cd /opt; touch root$generation user$generation; chown 1000:7 user$generation"
        expected=$(inside 'stat -c "%n %u:%g %a" /etc /opt/*')
        seal box saved
        hutch destroy box
        options=()
        if ((generation % 2)); then options=(-v ./project:/project); fi
        hutch start --id box --from saved "${options[@]}" >/dev/null
        same "$(inside 'stat -c "%n %u:%g %a" /etc /opt/*')" "$expected"
    done
}

test_a_sandbox_whose_merges_failed_is_saved_later() {
    mkdir tools
    printf '#!/bin/sh\necho "the disk is full" >&2\nexit 1\n' >tools/rm
    chmod +x tools/rm
    box --network none
    local generation
    for generation in {1..14}; do
        inside "echo $generation >>log"
        hutch stop box
        if ((generation <= 6)); then
            seal box saved
        else
            PATH=$PWD/tools:$PATH refused "the disk is full" hutch checkpoint box saved
        fi
    done
    same "$(hutch run --from saved -- cat log)" "$(seq 6)"
    seal box saved
    same "$(hutch run --from saved -- cat log) $(layer_count)" "$(seq 14) 3"
}

# ext4 allows a file 65,000 links, and all whiteouts of a layer are links to one file.
test_files_with_many_links_and_very_long_paths_are_merged() {
    hutch start --id box --image host --network none >/dev/null
    seal box saved
    local name
    name=$(printf %0200d 0)
    inside "echo text >first; chmod 640 first; rm /etc/nsswitch.conf
        for i in \$(seq 25); do mkdir $name; cd -P $name; done; echo deep >file"
    hutch stop box
    python3 - "$HUTCH_HOME/embedded/containers/box/upper" <<'END'
import os, sys
os.chdir(sys.argv[1])
os.mkdir("../links")
for name in ("workspace/first", "etc/nsswitch.conf"):
    for number in range(65000 - os.lstat(name).st_nlink):
        os.link(name, f"../links/{name[0]}{number}")
END
    save_until_merged
    same "$(hutch run --from saved -- 'cat first; stat -c %a first; ls /etc/nsswitch.conf 2>&-; find . -name file -execdir cat {} +' | xargs)" \
        "text 640 deep"
}

test_a_sandbox_does_not_start_without_one_of_its_layers() {
    box --network none
    seal box saved
    mv "$HUTCH_HOME/embedded/layers" away
    refused "a layer of the sandbox's files is missing" inside true
    mv away "$HUTCH_HOME/embedded/layers"
    inside true
}

run_tests "$@"
