#!/usr/bin/env bash
# Tests that what each release offered and stored still works.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"
# shellcheck source=tests/support/users.sh
. "$(dirname "$0")/../../support/users.sh"
# shellcheck source=tests/system/stability/surroundings.sh
. "$(dirname "$0")/surroundings.sh"

here=$(cd "$(dirname "$0")" && pwd)
project=$here/../../..
# The tests of an upgrade build 0.1.0, because they are about what that release did differently.
commit_of_0_1_0=3d44fa1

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

# The functions up to the next test each open one thing that releases have stored since 0.2.0, and then remove it.
with_shell=(-v /bin/busybox:/bin/sh:ro --network none)

open_layers() {
    same "$(jq '.sealed | length' "$HUTCH_HOME/embedded/containers/stack/container.json")" 2
    same "$(hutch exec stack -- 'cat file; ls /etc/kept /etc/deleted 2>&-; :' | xargs)" "own first second unsealed"
    hutch reset stack
    same "$(hutch exec stack -- cat file /etc/kept | xargs)" "own image"
    hutch destroy stack
    same "$(hutch run --from second "${with_shell[@]}" -- cat file | xargs)" "own first second"
    hutch checkpoints rm second
    same "$(hutch exec fork -- cat file | xargs)" "own first second fork"
    hutch destroy fork
    same "$(hutch run --from chain "${with_shell[@]}" -- cat file /etc/kept | xargs)" "own first second fork image"
    hutch checkpoints rm chain
}

open_built_image() {
    hutch prune >/dev/null
    same "$(hutch run --image built "${with_shell[@]}" -- 'cat /built; echo $B' | xargs)" "copied built"
    hutch images rm built
}

open_history() {
    same "$(hutch exec history -- cat file new | xargs)" "host first second new"
    has "$(hutch history history)" "echo first"
    hutch undo history >/dev/null 2>&1
    same "$(hutch exec history -- 'ls; cat file' | xargs)" "file host first"
    hutch undo --to 0 history >/dev/null 2>&1
    same "$(hutch exec history -- cat file)" host
    hutch destroy history
}

open_checkpoint_with_review_changes() {
    hutch start --id heir --from reviewed "${with_shell[@]}" --review /srv/history:/workspace >/dev/null
    hutch apply heir >/dev/null
    same "$(cat /srv/history/{file,new} | xargs)" "host first second new"
    hutch destroy heir
    hutch checkpoints rm reviewed
}

# The placeholder that the sandbox saved in a file must still stand for the secret.
open_sandbox_with_secret() {
    printf 'HTTP/1.0 200 OK\r\n\r\n' >reply
    socat TCP-LISTEN:8078,bind=127.0.0.1,fork,reuseaddr 'SYSTEM:sed /^.$/q >>head; cat reply' &
    # shellcheck disable=SC2064 # the pid as it is now
    trap "kill $!" EXIT
    eventually socat /dev/null TCP:127.0.0.1:8078
    TOKEN=todays-value hutch start secret --secret-value TOKEN >/dev/null
    same "$(hutch exec secret -- 'id -u; stat -c %u:%g placeholder' | xargs)" "1234 1234:1235"
    has "$(hutch exec secret -- cat placeholder)" hutch-secret-
    has "$(hutch exec secret -- cat /.hutch-trust/bundle.pem)" "BEGIN CERTIFICATE"
    hutch exec secret -- 'wget -qO- --header "Authorization: Bearer $(cat placeholder)" http://127.0.0.1:8078'
    has "$(cat head)" "Bearer todays-value"
    hutch destroy secret
    kill $!
    trap - EXIT
    rm head
}

# A later release may make the sandbox anew, so only a plain restart has to keep the file in /tmp.
open_sandbox_of_agent() {
    local id
    id=$(hutch list --json | jq -r '.[].id | select(startswith("stand-in-"))')
    hutch exec "$id" -- test -e /tmp/left
    run env -C /srv/agent hutch agent stand-in --json -- 'cat file ~/conversation ~/.settings; echo resumed >>file'
    lacks "$err" installing
    same "$status $(jq -r '.sandboxId, .stdout, .changes[].path' <<<"$out" | xargs)" "0 $id host agent said own file"
    same "$(cat /srv/agent/file)" host
    hutch apply "$id" >/dev/null
    same "$(xargs </srv/agent/file)" "host agent resumed"
    hutch destroy "$id"
}

test_stored_state_opens_whole() {
    local release
    for release in "$here"/releases/*; do
        mount_surroundings "${release##*/}"
        tar -C "$HUTCH_HOME" --xattrs --xattrs-include='*' --numeric-owner -xzf "$release/state.tar.gz"
        if [ "${release##*/}" != 0.1.0 ]; then
            same "$(cat "$HUTCH_HOME/format")" 2
            open_built_image
            open_layers
            open_history
            open_checkpoint_with_review_changes
            open_sandbox_with_secret
            open_sandbox_of_agent
        fi
        same "$(hutch list --json | jq -c 'map([.id, .status])')" '[["from an image","stopped"],["on host","stopped"],["in review","stopped"]]'
        same "$(hutch exec 'from an image' -- 'cat file /etc/kept; echo $A; ls /etc/deleted 2>&-; :' | xargs)" "own image stored"
        same "$(hutch info --json 'from an image' | jq .config.timeout) $(hutch images --json | jq length)" "7000 1"
        same "$(hutch start --json --id 'on host' --image host -w /work --network none | jq -r .outcome)" connected
        same "$(hutch exec 'on host' -- cat /work/file)" own
        mount -t tmpfs project /mnt
        same "$(hutch exec 'in review' -- 'cat file /project/new; ls /etc/deleted 2>&-; :' | xargs)" "own held"
        same "$(hutch info --json 'in review' | jq -c '.config | [.allowHosts, .idleTimeout]')" '[["a.example"],3600000]'
        same "$(hutch info 'in review' | grep '^--' | xargs)" \
            "--volume /bin/busybox:/bin/sh:ro --idle-timeout 1h --allow-host a.example --review /mnt:/project"
        hutch apply 'in review' >/dev/null
        same "$(cat /mnt/new) $(hutch run --from saved -v /bin/busybox:/bin/sh:ro --network none -- cat file)" "held own"
        destroy_all
        umount /mnt
        umount --lazy /srv
    done
}

# Unpacks the source of 0.1.0, or today's source if this checkout has no history. One
# message is then changed, so that the two guests always differ.
unpack_0_1_0() {
    local parts=(CMakeLists.txt Makefile cmake include src packaging)
    if git -C "$project" cat-file -e "$commit_of_0_1_0" 2>/dev/null; then
        git -C "$project" archive "$commit_of_0_1_0" "${parts[@]}" | tar -x
    else
        tar -C "$project" -c "${parts[@]}" | tar -x
    fi
    grep -rl 'not for direct use' src | xargs sed -i 's/not for direct use/not for any use/'
}

# Puts the program of 0.1.0 at build/hutch. It is built once for all tests.
install_0_1_0() {
    local source=$HUTCH_TEST_DIR/release
    hutch --version | sed 's/^/      upgrading to /'
    if [ ! -d "$source" ]; then
        mkdir "$source"
        cd "$source"
        unpack_0_1_0
        make CMAKE_FLAGS=-DCMAKE_BUILD_TYPE=Debug >/dev/null
        cd "$OLDPWD"
    fi
    mkdir build
    cp "$source/build/hutch" build
}

# Prints the guest's process and the cgroups of its own, as paths that must go when the sandbox stops.
traces_of() {
    local pid controllers path
    pid=$(cut -d ' ' -f 1 "$HUTCH_HOME/embedded/containers/$1/pid")
    echo "/proc/$pid/ns/mnt"
    while IFS=: read -r _ controllers path; do
        if [[ $path == */hutch-* ]]; then
            find /sys/fs/cgroup/{,unified,"${controllers#name=}"}"$path" -maxdepth 0 2>/dev/null || true
        fi
    done <"/proc/$pid/cgroup"
}

# all_gone FILE: none of the paths in the file exists.
all_gone() {
    local path
    while read -r path; do
        [ ! -e "$path" ] || fail "$path is left"
    done <"$1"
}

# A new sandbox would see its volume's owner as its own user. One of 0.1.0 must not, or the
# files that it has made would change hands.
test_stopped_sandbox_keeps_the_owners_of_its_files_and_volumes() {
    install_0_1_0
    mkdir volume reviewed
    touch {volume,reviewed}/of-{root,1234}
    chown 1234:1235 {volume,reviewed}/{.,of-1234}
    local options=(--network none -v ./volume:/volume --review ./reviewed:/reviewed) image=${HUTCH_TEST_IMAGES}busybox
    local make='for place in /workspace /volume /reviewed; do
        touch $place/$0-root $place/$0-other; chown 1000:70000 $place/$0-other; chmod 6755 $place/$0-other; done'
    local list='stat -c "%n %u:%g %a" / /bin/busybox /volume /reviewed /workspace/old* /volume/o* /reviewed/o*'
    build/hutch start --id box --image "$image" "${options[@]}"
    build/hutch exec box -- sh -ec "$make" old
    build/hutch exec box -- "$list" >before
    build/hutch checkpoint box saved
    build/hutch stop box
    rm -r build
    same "$(hutch exec box -- "$list")" "$(cat before)"
    hutch exec box -- sh -ec "$make" new
    hutch apply box >/dev/null
    local place
    for place in volume reviewed "$HUTCH_HOME/embedded/containers/box/upper/workspace"; do
        same "$(stat -c '%u:%g %a' "$place"/new-*)" "$(stat -c '%u:%g %a' "$place"/old-*)"
    done
    same "$(hutch run --from saved --network none -- 'stat -c "%n %u:%g %a" /workspace/*')" "$(grep ^/workspace before)"
    hutch checkpoints rm saved
    hutch destroy box
    same "$(ls "$HUTCH_HOME/embedded/containers")" ""
}

test_a_fork_of_0_1_0_is_sealed_and_reset_and_0_1_0_then_keeps_away() {
    install_0_1_0
    export HUTCH_HOME=$PWD/state
    build/hutch start --id box --image "${HUTCH_TEST_IMAGES}busybox" --network none
    build/hutch exec box -- 'echo first >file'
    build/hutch checkpoint box old
    build/hutch start --id fork --from old --network none
    build/hutch exec fork -- 'echo second >>file'
    hutch destroy box
    same "$(hutch run --from old --network none -- cat file) $(build/hutch list --json | jq length)" "first 1"

    hutch stop fork
    hutch checkpoint fork new
    refused "has state format 2" build/hutch prune
    hutch checkpoints rm old
    same "$(hutch run --from new -- cat file | xargs), $(hutch exec fork -- cat file | xargs)" "first second, first second"
    hutch reset fork
    same "$(hutch exec fork -- cat file)" first
    destroy_all
}

# Starts "box" with 0.1.0. It changes ./project in each way that an overlay records, while
# the host edits it too. ./seen then describes what the sandbox sees of the paths that only it changed.
review_with_0_1_0() {
    install_0_1_0
    mkdir -p project/{deleted/below,replaced,to-file,closed,mode} second
    local file
    echo host-ignored >project/.gitignore
    for file in edited gone both host-ignored host-only host-deleted to-directory deleted/below/file replaced/{old,kept} to-file/file; do
        echo "$file" >"project/$file"
    done
    build/hutch start --id box --image "${HUTCH_TEST_IMAGES}busybox" --network none \
        --review project:/workspace --review second:/second
    build/hutch exec box -- 'set -e; echo own | tee -a edited both host-ignored host-deleted >/second/new; rm -r gone deleted replaced to-*
        mkdir -p replaced to-directory new/empty; echo new | tee replaced/new to-directory/file >to-file
        echo replaced/kept >replaced/kept; ln -s edited link; touch closed/file; chmod 555 closed; chmod 700 mode; chmod +x edited'
    build/hutch exec box -- "$describe" >seen
    echo host | tee -a project/both project/host-ignored >>project/host-only
    rm project/host-deleted
}
describe='find . -mindepth 1 ! -name "both" ! -name "host-*" -exec stat -c "%N %F %a" {} + | sort; cat edited to-file replaced/*'

conflicts() { hutch diff --json --ignored box | jq -r '[.changes[] | select(.conflict) | .path] | join(" ")'; }
old_layers() { find "$HUTCH_HOME/embedded/containers/box" -maxdepth 1 -name 'review-*' | wc -l; }

# apply_what_0_1_0_stored STATUS: a refused apply leaves the sandbox with that status.
apply_what_0_1_0_stored() {
    same "$(conflicts)" "workspace/both workspace/host-deleted workspace/host-ignored"
    refused "unapplied changes" hutch destroy box
    refused both hutch apply box
    same "$(hutch info --json box | jq -r .status)" "$1"
    hutch apply --on-conflict host box >/dev/null 2>&1
    same "$(cd project && busybox sh -c "$describe")" "$(cat seen)"
    same "$(cat project/both project/host-only second/new | xargs)" "both host host-only host own"
    test ! -e project/host-deleted
    same "$(hutch exec box -- "$describe") $(old_layers)" "$(cat seen) 0"
    hutch destroy box
    chmod -R u+w project
}

test_unapplied_changes_of_a_stopped_sandbox_still_apply() {
    review_with_0_1_0
    build/hutch stop box
    same "$(hutch exec box -- "$describe") $(old_layers)" "$(cat seen) 0"
    apply_what_0_1_0_stored running
}

test_unapplied_changes_of_a_running_sandbox_show_without_a_stop_and_still_apply() {
    review_with_0_1_0
    build/hutch spawn box -- sleep 600
    has "$(hutch diff box 2>&1)" +own
    hutch exec box -- 'echo late >late'
    has "$(hutch diff box 2>&1)" +late
    hutch exec box -- 'rm late'
    lacks "$(hutch diff box 2>&1)" +late
    hutch history box >/dev/null
    refused "unapplied changes" hutch destroy box
    same "$(hutch ps --json box | jq '.[0].running') $(old_layers)" "true 2"
    apply_what_0_1_0_stored running
}

test_a_running_sandbox_without_changes_is_destroyed_and_one_with_changes_by_force() {
    install_0_1_0
    mkdir project
    build/hutch start --id box --image host --review project:/workspace
    hutch destroy box
    build/hutch start --id box --image host --review project:/workspace
    build/hutch exec box -- touch new
    hutch destroy --force box
    same "$(find "$HUTCH_HOME/reviews/embedded" project -mindepth 1)" ""
}

# Each attempt is killed one such call later than the last, and begins with what that one left.
test_a_kill_at_any_step_of_the_conversion_loses_nothing() {
    review_with_0_1_0
    build/hutch stop box
    local calls=rename,renameat,renameat2,linkat,syncfs count=0
    while [ "$(old_layers)" != 0 ]; do
        count=$((count + 1))
        run strace -o /dev/null -e trace=$calls -e inject=$calls:signal=KILL:when=$count hutch diff box 2>/dev/null
        [ "$status" = 137 ] || break
    done
    [ $count -gt 3 ] || fail "only $count attempts were killed"
    apply_what_0_1_0_stored stopped
}

test_unapplied_changes_of_a_normal_user_still_apply() {
    install_0_1_0
    local stage
    stage=$(mktemp -d)
    # shellcheck disable=SC2064 # the path as it is now
    trap "rm -r '$stage'" EXIT
    chmod 755 "$stage"
    cp build/hutch "$stage/release"
    run as_user tester:700000:65536 sh -ec 'mkdir -p project/replaced project/deleted
        echo old | tee project/replaced/old project/deleted/old >project/both
        "$0" start --id box --image "${HUTCH_TEST_IMAGES}busybox" --network none --review project:/workspace >/dev/null
        "$0" exec box -- "rm -r replaced deleted; mkdir -m 700 replaced other; echo own | tee replaced/new other/file >both
            chown -R 1000:1000 other; chmod 600 other/file"
        echo host >project/both
        hutch diff --json box | jq -r ".changes[] | select(.conflict) | .path"
        hutch apply --on-conflict host box >/dev/null 2>said || cat said >&2
        cd project
        find . -type f | sort
        cat both other/file
        hutch destroy box' "$stage/release"
    same "$status $(xargs <<<"$out")$err" "0 both ./both ./other/file ./replaced/new host own"
}

# hutch 0.1.0 ran every sandbox with a runtime, which later calls must find without being told.
test_sandbox_of_a_runtime_is_stopped_and_destroyed_without_that_option() {
    local verb
    for verb in stop destroy; do
        hutch start --id box --image host --memory 64M --runtime runc
        hutch spawn box -- sleep 1000
        traces_of box >traces
        has "$(cat traces)" /sys/fs/cgroup/
        hutch $verb box
        all_gone traces
    done
}

test_running_sandbox_outlives_an_upgrade() {
    install_0_1_0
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
    hutch cp "$project/Makefile" box:copy
    same "$(hutch exec box -- md5sum /.hutch/guest)" "$guest"
    traces_of box >traces
    hutch stop box
    all_gone traces
    hutch exec box -- cat copy | cmp - "$project/Makefile"
    lacks "$(hutch exec box -- md5sum /.hutch/guest)" "$guest"
}

run_tests "$@"
