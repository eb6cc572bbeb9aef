#!/usr/bin/env bash
# A project belongs to the sandbox's user inside, and to its own owner on the host.
# normal_user_test.sh runs this again, with and without subordinate ids.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"
# shellcheck source=tests/support/shapes.sh
. "$(dirname "$0")/../../support/shapes.sh"

needs_root() { [ "$(id -u)" = 0 ] || not_applicable "needs root"; }
as_root() { hutch exec -u root box -- "$@"; }
owners() { stat -c %u:%g "$@" | xargs; }

# Makes a project that only its owner may use, and sets $owner. Root gives it to another user.
make_project() {
    (umask 077 && mkdir -p project/src && echo old >project/src/file)
    if [ "$(id -u)" = 0 ]; then chown -R "${1-2345:3456}" project; fi
    owner=$(owners project)
}

work='echo new >>src/file; mkdir made; (umask 077; echo made >made/file); stat -c %u:%g . src/file made/file | xargs'

test_a_volume_belongs_to_root() {
    make_project
    box --network none -v ./project:/workspace
    same "$(inside "$work")" "0:0 0:0 0:0"
    same "$(owners project/{src/file,made,made/file})" "$owner $owner $owner"
}

test_a_volume_belongs_to_the_images_user() {
    make_project
    box --network none --image "$(shape named-user)" -v ./project:/workspace
    same "$(inside "id -un; $work" | xargs)" "agent 1000:1000 1000:1000 1000:1000"
    same "$(owners project/{src/file,made,made/file})" "$owner $owner $owner"
    same "$(inside 'touch ~/project/file && grep -E "^Cap(Prm|Amb)" /proc/self/status' | xargs)" \
        "CapPrm: 0000000000000000 CapAmb: 0000000000000000"
    hutch stop box
    same "$(inside 'echo again >>made/file; cat src/file' | xargs)" "old new"
}

test_a_volume_belongs_to_a_user_that_the_image_lacks() {
    make_project
    box --network none --image host --user 777:888 -v ./project:/workspace
    same "$(inside "$work")" "777:888 777:888 777:888"
    same "$(owners project/made/file)" "$owner"
    same "$(inside 'id -un; touch ~/file; git init -q; git status --short src' | xargs)" "user777 ?? src/"
}

# Without subordinate ids, the guest of this sandbox is not root either.
test_all_else_works_for_a_user_that_is_not_root() {
    make_project
    box --network none --image "$(shape named-user)" -v ./project:/workspace
    same "$(inside cat /proc/self/oom_score_adj)" 1000
    run inside 'cat /proc/1/environ || cat /proc/$PPID/environ'
    same "$status $out" "1 "
    run hutch exec --timeout 100ms box -- 'setsid sleep 100 & wait'
    same "$status $(inside 'ps -o comm | sed -n /sleep/p | wc -l')" "124 0"
    echo text >note
    hutch cp note box:/tmp/
    hutch checkpoint box saved >/dev/null
    same "$(hutch run --from saved -- 'cat /tmp/note; stat -c %u /tmp/note' | xargs)" "text 1000"
    hutch checkpoints rm saved
}

test_what_hutch_makes_in_a_volume_belongs_to_its_owner() {
    make_project 0:0
    mkdir other
    box --network none --image "$(shape named-user)" -v ./project:/w -v ./other:/w/vendor/lib -w /w/sub/dir
    same "$(owners project/{vendor,vendor/lib,sub,sub/dir})" "$owner $owner $owner $owner"
}

test_nested_is_refused_where_it_could_undo_a_read_only_volume() {
    make_project
    refused "could replace '/w/src'" box --nested --network none -v ./project:/w -v ./project/src:/w/src:ro
}

test_a_review_volume_belongs_to_the_images_user() {
    make_project
    box --network none --image "$(shape named-user)" --review ./project:/workspace
    same "$(inside "$work")" "1000:1000 1000:1000 1000:1000"
    same "$(cat project/src/file)" old
    has "$(hutch diff box)" +made
    hutch apply box >/dev/null
    same "$(cat project/src/file project/made/file | xargs)" "old new made"
    same "$(owners project/{src/file,made,made/file})" "$owner $owner $owner"
    same "$(inside 'echo more >>made/file; stat -c %u:%g made/file')" 1000:1000
}

test_what_root_made_in_a_review_volume_can_be_applied_or_discarded_by_itself() {
    needs many-users
    make_project
    box --network none --image "$(shape named-user)" --review ./project:/workspace
    as_root 'mkdir -p applied/below discarded/below; touch applied/below/file other'
    hutch discard box discarded >/dev/null
    as_root 'chown -R 0:0 applied'
    hutch apply box applied >/dev/null
    rm -r project/applied
    hutch apply box >/dev/null
    same "$(ls project)" $'other\nsrc'
}

test_a_fork_owns_the_place_of_its_parents_volume() {
    make_project
    box --network none --image "$(shape named-user)" -v ./project:/workspace -v ./project/src:/home/agent/.cache/tool
    inside 'mkdir ~/.cache/other'
    hutch checkpoint box saved >/dev/null
    same "$(hutch run --from saved -- 'touch file && ls')" file
    hutch checkpoints rm saved
}

test_the_image_still_belongs_to_root() {
    needs many-users
    make_project
    box --network none --image "$(shape named-user)" -v ./project:/workspace
    local paths='/ /bin /bin/busybox /etc /etc/hosts /etc/passwd /home/agent'
    same "$(inside "stat -c %u $paths" | xargs)" "0 0 0 0 0 0 1000"
    run inside 'touch /etc/new || touch /new || echo >>/etc/hosts'
    same "$status $(grep -c 'Permission denied' <<<"$err")" "1 3"
    as_root 'touch /etc/new'
    hutch stop box
    same "$(inside "stat -c %u /etc/new $paths" | xargs)" "0 0 0 0 0 0 0 1000"
}

# For a normal user, the sandboxes with a volume store their files in another form than the rest.
test_checkpoints_keep_their_owners_with_and_without_a_volume() {
    needs many-users
    make_project
    local image list='cd /opt; stat -c "%n %u:%g %a" *' expected
    image=$(shape named-user)
    box --network none --image "$image" -v ./project:/workspace
    as_root 'mkdir /opt; cd /opt; touch root user other; ln root link; chown 1000:1000 user; chown 5:1000 other
        chmod 4755 root; chmod 2755 user'
    expected=$(inside "$list")
    has "$expected" "link 0:0 4755"
    hutch checkpoint box first >/dev/null
    hutch start --id plain --from first >/dev/null
    same "$(hutch exec plain -- "$list")" "$expected"
    hutch checkpoint plain second >/dev/null
    hutch start --id third --from second -v ./project:/workspace >/dev/null
    same "$(hutch exec third -- "$list")" "$expected"
    same "$(hutch exec third -- "$work")" "1000:1000 1000:1000 1000:1000"
    hutch checkpoint third third >/dev/null
    same "$(hutch run --from third --user root -v ./project:/workspace -- "$list")" "$expected"
    hutch checkpoints rm first
    hutch checkpoints rm second
    hutch checkpoints rm third
    hutch stop third
    same "$(hutch exec third -- "$list")" "$expected"
    destroy_all
    same "$(ls "$HUTCH_HOME/embedded/layers")" ""
}

test_files_of_other_owners_stay_usable() {
    needs_root
    make_project
    touch project/roots project/others
    chown 99999:7 project/others
    box --network none -v ./project:/workspace
    same "$(inside 'echo x >>roots; echo x >>others; stat -c %u:%g roots others' | xargs)" "2345:3456 99999:7"
    same "$(owners project/{roots,others})" "0:0 99999:7"
}

test_an_owner_may_have_any_id() {
    needs_root
    make_project 2000100000:4000000000
    box --network none --review ./project:/review -v ./project:/workspace
    same "$(inside "cd /review; $work")" "0:0 0:0 0:0"
    hutch discard box >/dev/null
    same "$(inside "$work")" "0:0 0:0 0:0"
    same "$(owners project/made/file)" "$owner"
}

# A database's entrypoint does this.
test_a_volume_that_a_command_gave_away_is_the_same_after_a_restart() {
    needs_root
    make_project 0:0
    box --network none -v ./project:/workspace
    inside chown -R 999:999 .
    hutch stop box
    same "$(inside stat -c %u:%g . src/file | xargs)" "999:999 999:999"
}

test_a_file_system_without_idmapped_mounts_is_refused_unless_it_is_only_read() {
    needs_root
    mkdir ram
    local run_on_ramfs=(unshare --mount sh -ec 'mount -t ramfs -o mode=755 none ram; echo text >ram/file; exec "$@"' sh
        hutch run --image "$busybox" --network none)
    refused "has no idmapped mounts (Invalid argument); move it" "${run_on_ramfs[@]}" -v ./ram:/v -- true
    same "$("${run_on_ramfs[@]}" --review ./ram:/v -- cat /v/file)" text
    same "$("${run_on_ramfs[@]}" -v ./ram:/v:ro -- cat /v/file)" text
}

test_dev_null_can_hide_a_file() {
    make_project
    box --network none -v ./project:/workspace -v /dev/null:/workspace/src/file
    inside test -c src/file
}

test_root_of_a_user_namespace_can_start_sandboxes() {
    needs_root
    same "$(HUTCH_HOME=$PWD/state unshare --map-root-user hutch run --image host --network none -- 'rm -r /var; id -u')" 0
}

test_a_read_only_volume_stays_so_even_with_sys_admin() {
    make_project
    box --network none --cap-add SYS_ADMIN -v ./project:/workspace:ro
    run inside 'mount -t tmpfs none /tmp && echo mounted; mount -o remount,bind,rw /workspace; touch made'
    same "$out" mounted
    has "$err" Read-only
}

test_the_real_ssh_agent_answers_every_user() {
    make_project
    ssh-agent -D -a "$HUTCH_TEST_DIR/agent" >/dev/null &
    # shellcheck disable=SC2064 # the pid as it is now
    trap "kill $!" EXIT
    export SSH_AUTH_SOCK=$HUTCH_TEST_DIR/agent
    ssh-keygen -q -t ed25519 -N '' -C the-key -f key
    eventually ssh-add key
    local user
    for user in 0 777; do
        has "$(hutch run --image host --network none --ssh --user $user -v ./project:/workspace -- ssh-add -l)" the-key
    done
}

run_tests "$@"
