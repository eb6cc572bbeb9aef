#!/usr/bin/env bash
# Apply and discard lose nothing, whatever goes wrong. tests/e2e/review/model tries the same at random.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/reviews.sh
. "$(dirname "$0")/../../support/reviews.sh"

status_of() { hutch list --json | jq -r --arg id "$1" '.[] | select(.id == $id).status'; }

# small_disk DIRECTORY OPTIONS: mounts a small file system, which only this suite sees.
small_disk() {
    [ "$(id -u)" = 0 ] || not_applicable "only root can mount a small disk"
    mkdir -p "$1"
    mount -t tmpfs -o "$2" small "$1"
    disk=$PWD/$1
    trap 'destroy_all; umount -l "$disk"' EXIT
}

# traced ARGUMENT...: runs strace on the calls that concern the projects' directories and journals, and not hutch's own
# state.
traced() {
    local paths=("$PWD/$project"{,/src,/src/deep,/.hutch-apply} "$PWD"/other{,/.hutch-apply})
    strace -qqq "${paths[@]/#/--trace-path=}" "$@"
}

# tampered INJECTION ARGUMENT...: runs hutch, while strace tampers with one kind of system call.
tampered() { run traced -o /dev/null -e "trace=${1%%:*}" -e "inject=$1" hutch "${@:2}" 2>/dev/null; }

# Makes one change of each kind, which an apply makes with five renames.
edit_everything() {
    ln "$project/src/deep/c" "$project/linked"
    echo gone >"$project/gone"
    review
    inside 'echo new >a; chmod 750 src; rm gone; echo longer >src/deep/c; rm src/b; mkdir -p src/b/in made; echo x >src/b/in/x'
}

test_a_full_project_is_left_as_it_was() {
    small_disk "$project" size=2m
    make_project
    local before
    before=$(on_host)
    review
    inside 'mv src zsrc; head -c 3000000 /dev/urandom >big'
    refused "No space left on device" hutch apply box
    same "$(on_host)" "$before"
    discard box big
    apply box
    same "$(cat "$project/zsrc/b") $(cd "$project" && echo .h* *)" "b .h* a zsrc"
}

test_ctrl_c_leaves_the_project_as_it_was() {
    make_project
    edit_everything
    local before step
    before=$(on_host)
    for step in 1 2 3 4 5; do
        tampered "renameat2,renameat:signal=INT:when=$step" apply box
        same "$step $status $(on_host)" "$step 130 $before"
    done
    apply box
    same "$(cat "$project/linked")" longer
}

test_a_killed_apply_finishes_after_the_sandbox_has_run() {
    make_project
    edit_everything
    tampered renameat2,renameat:signal=KILL:when=2 apply box
    same "$status" 137
    hutch stop box
    local view
    view=$(inside "echo longer >linked; $listing")
    apply box
    same "$(on_host)" "$view"
}

test_a_killed_apply_is_put_right_by_any_verb() {
    local verb before sum
    for verb in 'exec box -- true' 'diff box' 'undo --to 1 box' 'destroy box' 'destroy --force box' 'start --id other'; do
        rm -rf "$project"
        make_project
        edit_everything
        before=$(on_host) sum=$(digest)
        tampered renameat2,renameat:signal=KILL:when=5 apply --expect "$sum" box
        same "$status" 137
        [ "$(on_host)" != "$before" ] || fail "the kill came too early"
        # shellcheck disable=SC2086 # several words
        case $verb in
        exec*) hutch stop box && hutch $verb ;;
        start*) hutch $verb --image "$busybox" --network none --review "$project:/workspace" >/dev/null ;;
        'destroy box') refused "unapplied changes" hutch $verb ;;
        *) hutch $verb >/dev/null 2>&1 ;;
        esac
        same "$verb $(on_host)" "$verb $before"
        if [ "$(status_of box)" ]; then
            apply --expect "$sum" box
            same "$verb $(cd "$project" && cat a linked src/b/in/x | xargs) $(changes)" "$verb new longer x "
        fi
        destroy_all
    done
}

test_an_apply_killed_after_its_commit_can_be_repeated() {
    make_project
    review
    inside 'echo new >a; rm -r src/deep'
    local sum view
    sum=$(digest) view=$(inside "$listing")
    tampered unlinkat:signal=KILL:when=2 apply --expect "$sum" box a src/deep
    same "$status" 137
    apply --expect "$sum" box a src/deep
    same "$(on_host)" "$view"
    inside 'echo newer >a'
    apply box
    same "$(cat "$project/a")" newer
}

test_a_rollback_keeps_what_was_edited_since_the_kill() {
    make_project
    edit_everything
    tampered renameat2:signal=KILL:when=5 apply box
    same "$status $(cat "$project/a")" "137 new"
    echo mine >>"$project/a"
    refused "'a.before-apply-" hutch diff box
    same "$(xargs <"$project/a") $(wc -l "$project"/a.before-apply-* | cut -d' ' -f1) $(cat "$project/gone")" "new mine 20 gone"
    refused "the host has changed 'a'" hutch apply box
}

test_a_journal_from_elsewhere_is_not_obeyed() {
    make_project
    edit_everything
    tampered renameat2:signal=KILL:when=2 apply box
    same "$status" 137
    cp -a "$project" copy
    project=copy
    local before
    before=$(on_host)
    hutch start --id other --image "$busybox" --network none --review copy:/workspace >/dev/null
    hutch exec other -- 'touch src/.Hutch-apply new'
    same "$(on_host)" "$before"
    refused "keeps for its own files" hutch apply other
    refused "is in the way" hutch apply other new
}

test_a_file_system_that_cannot_swap_names_is_served() {
    make_project
    edit_everything
    inside 'echo longer >linked'
    local view
    view=$(inside "$listing")
    tampered renameat2:error=EINVAL apply box
    same "$status $(on_host)" "0 $view"
}

# held_up DELAY: starts an apply in the background, and returns while it waits before its first rename. It goes on
# after that delay, or at `release`. With -D, strace is not the apply's parent, so its end leaves the exit status whole.
held_up() {
    rm -f trace
    traced -D -o trace -e trace=renameat,renameat2 -e "inject=renameat,renameat2:delay_enter=$1:when=1" \
        sh -c 'echo $$ >held.pid; exec hutch apply box' >held.out 2>&1 &
    held=$!
    eventually grep -q '^rename' trace
}

release() {
    local tracer
    tracer=$(awk '/^TracerPid/ && $2 { print $2 }' "/proc/$(cat held.pid)/status")
    kill -KILL "$tracer"
}

test_an_edit_during_the_apply_is_kept() {
    local link
    for link in '' twin; do
        rm -rf "$project"
        make_project
        [ ! $link ] || ln "$project/src/b" "$project/$link"
        review
        inside 'echo agent >src/b'
        held_up 60s
        echo host >>"$project/src/b"
        release
        run wait $held
        same "$status $(xargs <"$project/src/b") $(cd "$project/src" && echo .h* *)" "125 b host .h* b deep"
        has "$(cat held.out)" "the host changed 'src/b' during the apply"
        destroy_all
    done
}

# A power cut can stop the disk between any two of the calls that this test lists.
test_each_step_is_on_the_disk_before_the_next() {
    make_project
    review
    inside 'echo agent >a'
    strace -qq -o trace -e trace=syncfs,pwrite64,fsync,renameat2,unlinkat,rename hutch apply box >/dev/null
    # The base may take the sandbox's version only once the host has it for good.
    same "$(sed -n '/^syncfs/,${/^rename(.*\/view")/d; s/^rename(.*\/base").*/base/p; T other; q; :other s/(.*//p}' trace | uniq | xargs)" \
        "syncfs pwrite64 fsync renameat2 syncfs pwrite64 fsync unlinkat base"
}

test_several_volumes_are_applied_together() {
    local step expected
    for step in 3 4; do
        rm -rf "$project" other
        make_project
        mkdir other
        review --review other:/other
        inside 'mv a /other'
        tampered "pwrite64:signal=KILL:when=$step" apply box
        same "$status" 137
        changes >/dev/null
        expected=$project/a
        [ $step = 3 ] || expected=other/a
        same "$(find "$project" other -name a -o -name '.hutch*')" "$expected"
        destroy_all
    done
}

test_a_rollback_says_what_it_could_not_reach() {
    make_project
    edit_everything
    tampered renameat2:signal=KILL:when=5 apply box
    mv "$project/src" "$project/lib"
    run hutch destroy --force box
    same "$status" 0
    has "$err" "except where a directory has been moved"
}

test_what_is_mounted_in_the_project_is_not_deleted() {
    [ "$(id -u)" = 0 ] || not_applicable "only root can mount in a project"
    make_project
    mkdir outside
    touch outside/kept
    mount --bind outside "$project/src/deep"
    trap 'umount "$project/src/deep"' EXIT
    review
    inside 'rm -r src'
    apply box
    same "$(ls outside) $(ls "$project/src")" "kept deep"
}

# The first apply is held up just before it replaces the file, and the second begins meanwhile. On a machine that is too
# slow for that, the result is the same.
test_applies_take_turns() {
    local inner
    for inner in '' /src; do
        rm -rf "$project"
        make_project
        review
        hutch start --id other --image "$busybox" --network none --review "$project$inner:/workspace$inner" >/dev/null
        inside 'echo first >src/b'
        hutch exec other -- 'echo second >src/b'
        hutch stop other
        held_up 1s
        run hutch apply other
        wait $held
        same "$status $(cat "$project/src/b")" "125 first"
        has "$err" "the host has changed"
        same "$(hutch exec other -- cat src/b)" second
        destroy_all
    done
}

test_a_directory_conflicts_only_if_both_sides_changed_it() {
    make_project
    review
    inside 'echo agent >src/b; mkdir both; touch both/new'
    chmod 775 "$project/src"
    mkdir -m 700 "$project/both"
    apply box
    same "$(stat -c %a "$project"/{src,both} | xargs) $(cat "$project/src/b")" "775 700 agent"
    inside 'chmod 750 src; echo again >src/b'
    chmod 700 "$project/src"
    refused "the host has changed 'src' too" hutch apply box
    lacks "$err" discard
    chmod 750 "$project/src"
    apply box
    same "$(cat "$project/src/b")" again
    mkdir -m 755 "$project/later"
    hutch stop box
    inside 'chmod 700 later'
    same "$(changes)" "modified later"
}

test_the_sandboxs_edit_follows_a_file_that_the_host_renamed() {
    make_project
    review
    inside 'echo agent >>src/b'
    hutch stop box
    mv "$project/src/b" "$project/src/renamed"
    same "$(inside 'ls src; cat src/renamed' | xargs) $(changes)" "deep renamed b agent modified src/renamed"
    same "$(cat "$project/src/renamed")" b
}

test_relative_paths_start_at_the_current_directory() {
    make_project
    review
    inside 'echo 1 | tee a src/a src/b src/deep/c >/dev/null'
    refused "is in no review volume" hutch discard box .
    cd "$project/src/deep"
    same "$(hutch discard box . | xargs)" "modified src/deep/c"
    same "$(changes)" "modified a, added src/a, modified src/b"
    refused "starts at the current directory" hutch discard box src/b
    refused "no review volume has '../../..'" hutch discard box ../../..
    same "$(hutch diff --stat box ../a ../../a 2>&- | xargs)" "modified a +0 -19 added src/a +1 -0"
    same "$(hutch apply box ../b | xargs)" "modified src/b"
    same "$(hutch discard --json box | jq -c '[.changes[].path]')" '["a","src/a"]'
    run hutch discard box c
    same "$status $err" "0 hutch: there was nothing to discard"
    ln -s "$PWD" "$scratch/link"
    inside 'echo 2 >src/deep/c'
    same "$(hutch discard box "$scratch/link/c" | xargs)" "modified src/deep/c"
}

# Unreadable files matter for a normal user, since root can read anything.
test_unreadable_changes_are_listed_and_discarded() {
    make_project
    review
    inside 'mkdir closed; touch secret closed/file; chmod 0 secret closed'
    run hutch discard box secret closed
    has "$status $out" "0 added  closed"
    has "$out" secret
    same "$err$(changes)" ""
}

test_a_refused_call_leaves_the_sandbox_running() {
    make_project
    review
    inside 'echo agent >a; mkdir .git; rm -r src; touch src'
    echo host >"$project/a"
    local pid
    pid=$(hutch spawn box -- sleep 600)
    refused "the host has changed 'a'" hutch apply box a
    refused "--git" hutch apply box .git
    refused "not those of that digest" hutch apply --expect "$(digest a)" box src
    refused "in the way of 'src/b'" hutch discard box a src/b
    same "$(status_of box) $(inside cat a)" "running agent"
    hutch kill box "$pid"
}

test_a_file_too_large_to_compare_does_not_fail_the_diff() {
    make_project
    # Many short and equal lines make a comparison take over ten times as long as hutch allows. The seeds are fixed.
    local lines='BEGIN { srand(seed); for (i = 0; i < 2700000; i++) printf "%c%c\n", 33 + rand() * 94, 33 + rand() * 94 }'
    awk -v seed=1 "$lines" >"$project/large"
    awk -v seed=2 "$lines" >shuffled
    review -v "$PWD/shuffled:/shuffled:ro"
    inside 'cat /shuffled >large; echo agent >src/b'
    run hutch diff box
    same "$status" 0
    has "$out" $'Binary files a/large and b/large differ\n# too large to show: large\n'
    has "$out" $'-b\n+agent'
    has "$(hutch diff --stat box 2>&-)" "too large to show"
}

test_a_large_apply_leaves_no_copy_after_the_destroy() {
    make_project
    review
    inside 'mkdir many; cd many; seq 1500 | xargs touch'
    same "$(hutch apply box | wc -l) $(find "$project/many" -type f | wc -l) $(changes)" "1500 1500 "
    has "$(find "$HUTCH_HOME/reviews" -name 1500)" many/1500
    hutch destroy box
    await_deletions
    # A normal user cannot enter every directory of the images that other tests have left.
    same "$(find "$HUTCH_HOME" -regex '.*/embedded/\(images\|host\)' -prune -o -name 1500 -print)" ""
}

attributes() { (cd "$project" && getfacl -cn "$1" && getfattr -d "$1"); }

test_links_acls_and_attributes_are_kept() {
    make_project
    setfacl -m u:"$(id -u)":rw,g::r "$project/a"
    setfattr -n user.origin -v host "$project/a"
    ln "$project/src/b" "$project/twin"
    ln "$project/src/deep/c" "$project/split"
    setfacl -d -m u:"$(id -u)":rwx "$project/src/deep"
    local before plain
    before=$(attributes a) plain=$(attributes src/deep/c)
    review
    inside 'echo agent | tee a src/b src/deep/c >/dev/null; echo other >split'
    same "$(changes)" "modified a, modified split, modified src/b, modified src/deep/c, modified twin"
    has "$(hutch diff box src/b 2>&-)" "# modified too, as a hard link: twin"
    apply box src/deep/c
    apply box
    same "$(attributes a)" "$before"
    same "$(attributes src/deep/c)" "$plain"
    same "$(cd "$project" && cat a twin src/deep/c split | xargs)" "agent agent agent other"
    [ "$project/twin" -ef "$project/src/b" ]
}

# Uses up what is left of the disk, from the host.
fill() {
    head -c 100m /dev/zero >>"$disk/filler" 2>/dev/null || true
    seq -f "$disk/inode-$RANDOM-%g" 2000 | xargs touch 2>/dev/null || true
    if touch "$disk/more" 2>/dev/null; then fail "the disk is not full"; fi
}

test_what_has_filled_the_state_directory_can_be_discarded() {
    make_project
    small_disk full size=32m
    export HUTCH_HOME=$disk/home
    review
    inside 'echo agent >src/b; head -c 100m /dev/zero >junk; :' 2>/dev/null
    same "$(changes 2>/dev/null)" "added junk, modified src/b"
    discard box junk 2>/dev/null
    apply box
    same "$(cat "$project/src/b") $(changes)" "agent "
}

test_a_full_state_directory_blocks_nothing() {
    [ "$HUTCH_ENGINE" = embedded ] || not_applicable "only the embedded engine keeps its containers there"
    make_project
    small_disk full size=32m,nr_inodes=1000
    export HUTCH_HOME=$disk/home
    hutch start --id box --image host --network none --review "$project:/workspace" >/dev/null
    inside 'echo agent | tee a src/b src/deep/c >/dev/null; head -c 100m /dev/zero >/junk; :' 2>/dev/null
    fill
    has "$(hutch diff box 2>&-)" $'-b\n+agent'
    hutch stop box
    fill
    inside rm /junk
    hutch stop box
    fill
    same "$(hutch discard box a | xargs)" "modified a"
    fill
    same "$(hutch apply box src/b | xargs) $(cat "$project/src/b")" "modified src/b agent"
    fill
    same "$(hutch discard box | xargs)" "modified src/deep/c"
    fill
    hutch destroy box
    same "$(hutch list --json)" "[]"
}

run_tests "$@"
