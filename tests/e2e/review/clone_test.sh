#!/usr/bin/env bash
# The private copy of a project that a review volume mounts: its place, its owners and its lifetime.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/reviews.sh
. "$(dirname "$0")/../../support/reviews.sh"

hash_of() { hutch config "$@" | jq -r .configHash; }

test_a_project_without_a_path_is_mounted_at_the_working_directory() {
    make_project
    cd "$project"
    box --network none --review . -w /srv/app
    same "$(inside 'pwd; cat src/b; echo new >made')" $'/srv/app\nb'
    same "$(changes)" "added made"
    has "$(hutch instructions box)" "/srv/app is a copy of the host's $PWD"
    same "$(hash_of --review .)" "$(hash_of --review .:/workspace)"
    same "$(hash_of --review "$PWD:." -w /w)" "$(hash_of --review .:/w -w /w)"
    echo '{"reviewVolumes": {"src": "."}, "workingDir": "/from-file"}' >../config.json
    same "$(hash_of --config ../config.json -w /w)" "$(hash_of --review src:/w -w /w)"
    refused "with an absolute PATH" hutch config --review .:relative
    refused "with an absolute PATH" hutch config -v .
    refused "with an absolute PATH" hutch config -v .:.
    refused "nothing can be mounted at \`workingDir\`" hutch config --review . -w /a:b
    refused "the container itself needs '/'" hutch start --image "$busybox" --review . -w /
}

test_a_fork_holds_nothing_of_a_review_volume_and_mounts_at_its_inherited_directory() {
    needs checkpoints
    make_project
    cd "$project"
    box --network none --review . -w /srv/app
    inside 'echo new >made; echo own >/own'
    hutch checkpoint box saved >/dev/null
    same "$(hutch run --from saved -- 'cat /own; ls -A /srv/app')" own
    same "$(hutch run --from saved --review . -- 'pwd; ls' | xargs)" "/srv/app a src"
    hutch checkpoints rm saved
}

# ---- Owners ----

needs_root() { [ "$(id -u)" = 0 ] || not_applicable "needs root"; }
not_on_the_double() { [ "$HUTCH_ENGINE" != apple ] || not_applicable "the double's mounts have owners, and a Mac's have none"; }
kept() { or_none find "$HUTCH_HOME/reviews" -mindepth 2 ! -name .drafts -prune -printf '%f\n' 2>/dev/null; }

# From here on, hutch runs as a normal user, who may use the rig's root daemon and owns the project.
become_user_of_root_daemon() {
    [ "$HUTCH_ENGINE" = docker ] || not_applicable "only Docker's daemon serves other users"
    hutch pull "$busybox" >/dev/null
    chmod 711 "$HUTCH_TEST_DIR" "$scratch"
    chmod 666 "${DOCKER_HOST#unix://}"
    mkdir bin
    cp "$(command -v hutch)" bin/real-hutch
    printf '#!/bin/sh\nexec setpriv --reuid 54321 --regid 54321 --clear-groups %q "$@"\n' "$PWD/bin/real-hutch" >bin/hutch
    chmod +x bin/hutch
    chown -R 54321:54321 .
    export PATH=$PWD/bin:$PATH HOME=$PWD HUTCH_HOME=$PWD/state
    trap destroy_all EXIT
}

# work_as_the_sandboxs_user [OPTION...]: it must be able to write all that hutch has put in the copy.
work_as_the_sandboxs_user() {
    review_with_git "$@"
    inside 'echo own >>src/b; git mv src/deep moved; git commit -qam work; mkdir -p new/below; umask 077; echo private >new/below/file'
    has "$(hutch diff box 2>&1)" +private
    echo later >"$project/src/later"
    apply box 2>/dev/null
    same "$(cat "$project"/{src/b,moved/c,new/below/file} | xargs)" "b own c private"
    same "$(find "$project" ! -uid "$(stat -c %u "$project")" ! -name later)" ""
    inside 'echo more >>src/later; rm -r new; git status >/dev/null'
    discard box new
    inside 'echo more >>new/below/file; touch new/below/other'
    hutch stop box
    echo stopped >"$project/at-start"
    same "$(inside 'echo more >>at-start; cat src/later new/below/file at-start' | xargs)" "later more private more stopped more"
}

test_a_user_other_than_root_can_write_the_copy_and_use_git() {
    needs many-users
    not_on_the_double
    make_project
    make_repository
    work_as_the_sandboxs_user --user 1234:1235
}

test_root_without_capabilities_can_write_another_users_project() {
    needs_root
    not_on_the_double
    make_project
    chown -R 1234:1235 "$project"
    review --cap-drop ALL
    inside 'echo own >>src/b; rm a'
    same "$(changes)" "deleted a, modified src/b"
}

test_a_root_daemons_normal_user_shares_the_copy_with_the_sandboxs_user() {
    make_project
    make_repository
    (cd "$scratch" && shape git >/dev/null)
    become_user_of_root_daemon
    work_as_the_sandboxs_user --user 1234:1235
    hutch destroy --force box
    same "$(kept)" ""
}

test_a_root_daemons_normal_user_takes_over_roots_files_and_no_others() {
    make_project
    become_user_of_root_daemon
    mkdir -m 755 outside
    install -m 600 /dev/null outside/file
    review
    local make="umask 077; mkdir -p made/below; echo root >made/below/file; ln -s '$PWD/outside' made/link"
    inside "$make"
    hutch spawn box -- sleep 600 >/dev/null
    has "$(hutch diff box 2>&1)" +root
    inside "mkdir dropped; touch dropped/file"
    discard box dropped
    same "$(inside ls | xargs) $(hutch ps --json box | jq '.[0].running')" "a made src true"
    inside "rm -r made; $make"
    hutch stop box
    apply box
    same "$(cat "$project/made/below/file") $(find "$project" ! -uid 54321)" "root "
    inside "mkdir -p closed/below; touch closed/below/file; chmod 0 closed/below closed"
    hutch destroy --force box
    same "$(kept) $(stat -c %u outside outside/file | xargs)" " 0 0"
}

test_a_root_daemons_normal_user_gets_commits_that_only_root_could_read() {
    make_project
    make_repository
    (cd "$scratch" && shape git >/dev/null)
    become_user_of_root_daemon
    review_with_git
    inside 'umask 077; git commit -q --allow-empty -m private'
    hutch apply --branch work box >/dev/null 2>&1
    same "$(git -c safe.directory='*' -C "$project" log -1 --format=%s work)" private
    inside 'umask 077; git commit -q --allow-empty -m later'
    refused "commits that the host lacks" hutch destroy box
    inside 'umask 077; git reset -q HEAD~'
    hutch destroy box
}

test_a_root_daemons_normal_user_prunes_roots_files_when_container_and_image_are_gone() {
    make_project
    echo built >"$project/.gitignore"
    local image
    image=$(cd "$scratch" && shape no-tmp)
    become_user_of_root_daemon
    review --image "$image"
    inside 'mkdir -p built/below; touch built/below/file'
    "$HUTCH_TEST_RIG" remove box
    hutch images rm "$image" >/dev/null
    hutch prune >/dev/null
    same "$(kept)" ""
}

# ---- Mounts ----

test_mounts_inside_the_volume_are_no_changes_and_the_root_may_be_read_only() {
    make_project
    mkdir shared
    echo secret >"$project/.env"
    echo other >other
    review --read-only -v shared:/workspace/src/deep -v other:/workspace/.env:ro --tmpfs /workspace/new/er/tmp
    same "$(inside 'cat .env; ls src/deep; touch src/deep/shared new/er/tmp/scratch; touch /top 2>/dev/null || echo read-only' | xargs)" "other read-only"
    same "$(changes) $(ls shared)" " shared"
    inside 'echo own >>src/b'
    hutch stop box
    inside true
    apply box
    same "$(cd "$project" && find . -type f -o -name new | sort | xargs) $(cat "$project/.env")" "./.env ./a ./src/b ./src/deep/c secret"
    hutch destroy box
}

test_a_volume_that_holds_the_state_hides_the_copy_and_its_history() {
    make_project
    mkdir home
    export HUTCH_HOME=$PWD/home/state
    trap destroy_all EXIT
    review -v home:/h:ro
    same "$(inside 'echo new >made; ls -A /h/state')" ""
    same "$(changes)" "added made"
}

test_a_program_named_guest_in_the_copy_keeps_a_fenced_sandbox_from_starting() {
    [ "$HUTCH_ENGINE" != embedded ] || not_applicable "hutch makes the mounts itself"
    make_project
    box --review "$project:/workspace"
    inside 'cp /bin/busybox guest'
    hutch stop box
    refused "a program or link named 'guest'" inside true
    discard box guest
    inside true
}

test_another_state_directory_does_not_take_the_sandbox_for_unchanged() {
    [ "$HUTCH_ENGINE" != embedded ] || not_applicable "another state directory has other containers"
    make_project
    review
    inside 'echo new >made'
    HUTCH_HOME=$PWD/other refused "set HUTCH_HOME" hutch diff box
    HUTCH_HOME=$PWD/other refused "may have unapplied changes" hutch destroy box
    hutch stop box
    HUTCH_HOME=$PWD/other refused "set HUTCH_HOME" inside true
    same "$(changes)" "added made"
}

# ---- Lifetime ----

test_destroy_and_a_failed_start_leave_no_copy() {
    make_project
    run review --image "${HUTCH_TEST_IMAGES}missing"
    same "$status $(kept)" "125 "
    run review -- false
    same "$status $(kept)" "125 "
    review
    same "$(kept)" box
    inside 'mkdir -p locked/below; touch locked/below/file; chmod 0 locked/below; chmod 555 locked'
    hutch destroy --force box
    same "$(kept)" ""
    hutch run --image "$busybox" --network none --review "$project:/workspace" -- true
    same "$(kept)" ""
}

test_changes_outlast_a_container_that_was_deleted_without_hutch() {
    make_project
    mkdir other
    review
    inside 'echo new >made'
    "$HUTCH_TEST_RIG" remove box
    local remedy="hutch start --id box --engine $HUTCH_ENGINE --review $PWD/$project:/workspace"
    run hutch prune
    has "$status ${err//\'/}" "125 hutch: sandbox box has unapplied changes"
    has "${err//\'/}" "$remedy"
    run hutch diff box
    has "${err//\'/}" "$remedy"
    refused "unapplied changes" box --network none
    refused "unapplied changes" box --network none --review other:/workspace
    refused "unapplied changes" box --network none --review "$project:/elsewhere"
    run review -- false
    same $status 125
    review
    same "$(inside cat made), $(changes)" "new, added made"
    apply box
    "$HUTCH_TEST_RIG" remove box
    box --network none --review other:/workspace
    same "$(inside ls)$(changes)" ""
}

test_prune_removes_and_measures_the_copies_that_nobody_needs() {
    make_project
    head -c 3000000 /dev/urandom >"$project/large"
    review
    hutch start --id gone --image "$busybox" --network none --review "$project:/workspace" >/dev/null
    "$HUTCH_TEST_RIG" remove gone
    hutch run --id abandoned --image "$busybox" --network none --review "$project:/workspace" -- 'echo up; sleep 600' >up &
    eventually grep up up
    kill -KILL $!
    wait $! 2>/dev/null || true
    eventually eval '! "$HUTCH_TEST_RIG" is_running abandoned'
    same "$(hutch prune --json | jq -c '[.removed[] | select(.kind != "image" and .sizeBytes >= 3000000) | .kind] | sort')" '["leftover","sandbox"]'
    same "$(kept) $(inside cat src/b)" "box b"
    refused "there is no sandbox 'gone' on the $HUTCH_ENGINE engine;" hutch diff gone
}

test_a_start_that_is_killed_while_it_copies_leaves_nothing_that_counts() {
    make_project
    mkdir "$project/many"
    (cd "$project/many" && touch {1..50})
    local start=(hutch start --id box --image "$busybox" --network none --review "$project:/workspace")
    local killed=(strace -f -o /dev/null -e trace=openat -e inject=openat:signal=KILL -P 30)
    run "${killed[@]}" "${start[@]}" 2>/dev/null
    same "$status $(kept)" "137 box"
    hutch prune >/dev/null
    same "$(kept)" ""
    run "${killed[@]}" "${start[@]}" 2>/dev/null
    same "$status $(kept)" "137 box"
    review
    same "$(inside "$listing")$(changes)" "$(on_host)"
}

test_a_full_disk_fails_the_start_and_does_not_keep_a_sandbox_from_going() {
    needs_root
    make_project
    mkdir small
    export HUTCH_HOME=$PWD/small/state
    mount -t tmpfs -o size=48m small small
    trap 'destroy_all; await_deletions; umount --lazy small' EXIT
    head -c 50000000 /dev/zero >"$project/large"
    refused "has no room" review
    same "$(kept)" ""
    rm "$project/large"
    review
    local fill='cat /dev/zero >filler 2>/dev/null; :'
    inside "echo new >made; $fill" 2>/dev/null
    hutch stop box
    echo later >"$project/later"
    same "$(inside 'rm filler; cat made' 2>warnings)" new
    inside "$fill" 2>/dev/null
    run hutch destroy box
    has "$status $err" "unapplied changes"
    hutch destroy --force box
    same "$(kept)" ""
}

test_a_copy_whose_base_is_missing_is_not_replaced() {
    make_project
    review
    inside 'echo new >made'
    hutch stop box
    local volume=("$HUTCH_HOME/reviews/$HUTCH_ENGINE"/box/*/files)
    rm "${volume[0]%/*}/base"
    refused "is damaged" inside true
    refused "may have unapplied changes" hutch destroy box
    same "$(cat "${volume[0]}/made")" new
}

# ---- File names that ignore case ----

# Mounts a ZFS at ./folded. Like a Mac's disk, it keeps the case of a name and ignores it, and has
# links, modes and inodes. Its daemon and its tools meet on a socket in a /run of their own.
mount_disk_that_ignores_case() {
    needs_root
    command -v zfs-fuse >/dev/null || not_applicable "needs zfs-fuse"
    truncate -s 128M disk
    mkdir folded
    mount --bind --make-shared folded folded
    unshare --mount --propagation unchanged sh -ec 'mount --make-private "$(findmnt -fno TARGET --target /run)"
        mount -t tmpfs run /run
        mkdir /run/lock
        exec zfs-fuse --no-daemon --no-kstat-mount' >zfs.log 2>&1 &
    zfs=$!
    trap 'destroy_all; unmount_that_disk' EXIT
    eventually test -S /proc/$zfs/root/run/zfs/zfs_socket
    nsenter --target $zfs --mount zpool create -o cachefile=none -O casesensitivity=insensitive -m "$PWD/folded" folded "$PWD/disk" >>zfs.log 2>&1
    touch folded/name
    rm folded/NAME
}

unmount_that_disk() {
    await_deletions
    while grep -qF " $PWD/folded " /proc/mounts; do umount --lazy folded; done
    kill -KILL "$zfs"
    wait "$zfs" 2>/dev/null || true
}

rename_by_case_only() {
    make_project
    review
    inside 'mv a x; mv x A; mv src x; mv x Src; echo own >>Src/b'
    apply box
    same "$(cd "$project" && find . -mindepth 1 | sort | xargs)" "./A ./Src ./Src/b ./Src/deep ./Src/deep/c"
    same "$(wc -l <"$project/A") $(xargs <"$project/Src/b")" "20 b own"
    mv "$project/A" "$project/x"
    mv "$project/x" "$project/a"
    hutch stop box
    same "$(inside ls | xargs), $(changes)" "Src a, "
}

test_a_project_that_ignores_case_takes_a_rename_of_case() {
    mount_disk_that_ignores_case
    project=folded/project
    rename_by_case_only
}

test_a_project_that_ignores_case_refuses_two_names_that_collide() {
    mount_disk_that_ignores_case
    project=folded/project
    make_project
    review
    local before line
    before=$(on_host)
    for line in 'echo upper >A' 'echo one >new; echo two >NEW' 'mkdir SRC; echo upper >SRC/b'; do
        inside "$line"
        run hutch apply box
        has "$status $err" "125 hutch: "
        has "$err" case
        same "$(on_host)" "$before"
        discard box
    done
}

keep_state_on_a_disk_that_ignores_case() {
    [ "$HUTCH_ENGINE" != embedded ] || not_applicable "its state needs a file system of Linux's own"
    mount_disk_that_ignores_case
    export HUTCH_HOME=$PWD/folded/state
}

test_a_project_and_a_copy_that_both_ignore_case_take_a_rename_of_case() {
    keep_state_on_a_disk_that_ignores_case
    project=folded/project
    rename_by_case_only
}

test_a_copy_that_ignores_case_takes_a_rename_of_case() {
    keep_state_on_a_disk_that_ignores_case
    rename_by_case_only
}

test_a_copy_that_ignores_case_keeps_both_of_the_hosts_later_names_that_collide() {
    keep_state_on_a_disk_that_ignores_case
    make_project
    review
    echo upper >"$project/A"
    hutch stop box
    inside 'echo own >>a' 2>/dev/null
    same "$(changes)" "modified a"
    apply box 2>/dev/null
    same "$(cat "$project/A") $(wc -l <"$project/a") $(changes)" "upper 21 "
}

test_a_copy_that_ignores_case_refuses_a_project_whose_names_collide() {
    keep_state_on_a_disk_that_ignores_case
    make_project
    echo upper >"$project/A"
    refused case review
    same "$(kept)" ""
}

run_tests "$@"
