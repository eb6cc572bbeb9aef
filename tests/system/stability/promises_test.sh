#!/usr/bin/env bash
# Tests that what each release offered and stored still works.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

here=$(cd "$(dirname "$0")" && pwd)
project=$here/../../..
newest_release=3d44fa1

# required_arguments SURFACE: prints a JSON object with the list of each tool.
required_arguments() {
    sed -n 's/^tool \([a-z_]*\) requires \(.*\)/{"\1": \2}/p' "$1" | tr "'" '"' | jq -s add
}

test_nothing_that_was_offered_has_gone_or_changed() {
    local release
    python3 "$here/surface.py" "$project/include/hutch.h" >now
    for release in "$here"/releases/*; do
        same "$(grep -v '^tool [a-z_]* requires' "$release/surface.txt" | or_none grep -vxFf now)" ""
        # A tool may come to require fewer arguments, but never another.
        same "$(jq -nc --argjson old "$(required_arguments "$release/surface.txt")" --argjson new "$(required_arguments now)" \
            '[$old | keys[] as $tool | $new[$tool] - $old[$tool]] | add')" "[]"
    done
}

test_stored_state_opens_whole() {
    local release
    for release in "$here"/releases/*; do
        export HUTCH_HOME=$PWD/${release##*/}
        mkdir "$HUTCH_HOME"
        tar -C "$HUTCH_HOME" --xattrs --xattrs-include='*' --numeric-owner -xzf "$release/state.tar.gz"
        same "$(hutch list --json | jq -c 'map([.id, .status])')" '[["from an image","stopped"],["on host","stopped"],["in review","stopped"]]'
        same "$(hutch exec 'from an image' -- 'cat file /etc/kept; echo $A; ls /etc/deleted 2>&-; :' | xargs)" "own image stored"
        same "$(hutch info --json 'from an image' | jq .config.timeout) $(hutch images --json | jq length)" "7000 1"
        same "$(hutch start --json --id 'on host' --image host -w /work --network none | jq -r .outcome)" connected
        same "$(hutch exec 'on host' -- cat /work/file)" own
        mount -t tmpfs project /mnt
        same "$(hutch exec 'in review' -- 'cat file /project/new; ls /etc/deleted 2>&-; :' | xargs)" "own held"
        same "$(hutch info --json 'in review' | jq -c '.config | [.allowHosts, .idleTimeout]')" '[["a.example"],3600000]'
        hutch apply 'in review' >/dev/null
        same "$(cat /mnt/new) $(hutch run --from saved -v /bin/busybox:/bin/sh:ro --network none -- cat file)" "held own"
        destroy_all
        umount /mnt
    done
}

# Unpacks the source of the newest release, or today's source if this checkout has no history. One
# message is then changed, so that the two guests always differ.
get_release() {
    local parts=(CMakeLists.txt Makefile cmake include src packaging)
    if git -C "$project" cat-file -e "$newest_release" 2>/dev/null; then
        git -C "$project" archive "$newest_release" "${parts[@]}" | tar -x
    else
        tar -C "$project" -c "${parts[@]}" | tar -x
    fi
    grep -rl 'not for direct use' src | xargs sed -i 's/not for direct use/not for any use/'
}

test_running_sandbox_outlives_an_upgrade() {
    hutch --version | sed 's/^/      upgrading to /'
    get_release
    make CMAKE_FLAGS=-DCMAKE_BUILD_TYPE=Debug >/dev/null
    build/hutch start --id box --image host
    echo page >index.html
    busybox httpd -f -p 127.0.0.1:8077 &
    # shellcheck disable=SC2064 # the pid as it is now
    trap "kill $!" EXIT
    build/hutch start --id listed --image host --allow-host 127.0.0.1:8077
    local pid guest
    pid=$(build/hutch spawn box -- 'echo before; cat')
    guest=$(build/hutch exec box -- md5sum /.hutch/guest)
    rm -r build
    same "$(hutch start --json --id box --image host | jq -r .outcome)" connected
    same "$(echo after | hutch attach box "$pid")" $'before\nafter'
    has "$(hutch info box)" "outbound allowed, private addresses included"
    same "$(hutch exec listed -- 'for i in 1 2 3 4; do curl -sS http://127.0.0.1:8077; done' | xargs)" "page page page page"
    hutch stop listed
    same "$(hutch exec listed -- curl -sS http://127.0.0.1:8077)" page
    hutch cp Makefile box:copy
    same "$(hutch exec box -- md5sum /.hutch/guest)" "$guest"
    hutch stop box
    hutch exec box -- cat copy | cmp - Makefile
    lacks "$(hutch exec box -- md5sum /.hutch/guest)" "$guest"
}

run_tests "$@"
