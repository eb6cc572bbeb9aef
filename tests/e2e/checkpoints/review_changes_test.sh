#!/usr/bin/env bash
# Checkpoints with the pending changes of review volumes, and the forks that begin with those.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck disable=SC2119,SC2120 # the options of the helpers are optional
# shellcheck source=tests/support/reviews.sh
. "$(dirname "$0")/../../support/reviews.sh"

stored=$HUTCH_HOME/$HUTCH_ENGINE/review-changes

# The tests share a state directory, so each begins without the checkpoint of the one before.
begin() {
    needs checkpoints
    hutch checkpoints rm saved 2>/dev/null || true
    make_project
}

save() { hutch checkpoint --with-review box saved; }
fork() { hutch start --id fork --from saved --review "$project:/workspace" "${git_identity[@]/#/--env=}" "$@" >/dev/null; }
in_fork() { hutch exec fork -- "$@"; }
changes_of() { hutch diff --json "$@" | jq -r '[.changes[] | "\(.status) \(.path)"] | join(", ")'; }
host_git() { git -C "$project" "$@"; }
stored_count() { or_none find "$stored" -mindepth 1 -maxdepth 1 2>/dev/null | wc -l; }
saved_size() { hutch checkpoints --json | jq '.[] | select(.name == "saved") | .sizeBytes'; }

make_project_with_git() {
    printf '%s\n' modules/ '*.log' >"$project/.gitignore"
    mkdir -p "$project/modules/old"
    echo old >"$project/modules/old/index"
    echo kept >"$project/modules/kept"
    make_repository
}

# Prints all that an agent and a reviewer can see of a sandbox's project.
describe() {
    hutch exec "$1" -- 'find . -name .git -prune -o -mindepth 1 -print | sort | xargs stat -c "%N %F %a"
        find . -name .git -prune -o -type f -print | sort | xargs md5sum
        if [ -d .git ]; then git status -sb && git log --all --format="%H%d" && git fsck --no-dangling 2>&1; fi'
    hutch diff "$1" 2>/dev/null
}

# Forks, and compares the fork with what a restart makes of the sandbox that was saved.
fork_is_as_after_a_restart() {
    fork 2>fork.err
    hutch stop box
    hutch start box >/dev/null 2>restart.err
    describe box >box.out
    describe fork >fork.out
    diff -u box.out fork.out
    same "$(cat fork.err)" "$(cat restart.err)"
}

test_forks_begin_with_the_work_as_their_own_changes() {
    begin
    make_project_with_git
    review_with_git
    inside 'set -e
        echo 21 >>a; mkdir -p new/empty; echo made >new/file; git add -A; git commit -qm work
        rm -r src/deep; mv src/b src/moved; chmod 750 new/file; ln -s a link; echo own >/own
        mkdir -p modules/new modules/sealed; echo new >modules/new/index; rm -r modules/old
        echo sealed >modules/sealed/file; chmod 555 modules/sealed
        touch -d "2020-02-02 02:02:02" modules/new/index; touch .git/index.lock'
    local before
    before=$(on_host)
    save
    inside 'rm .git/index.lock'
    same "$(hutch checkpoints --json | jq '.[] | select(.name == "saved") | .hasReviewChanges')" true
    fork_is_as_after_a_restart
    same "$(in_fork 'cat /own; date -u -r modules/new/index +%F; ls .git/*.lock 2>/dev/null | wc -l')" $'own\n2020-02-02\n0'
    same "$(hutch history --json fork | jq -r '.steps[].command')" "the checkpoint's changes"

    hutch undo fork >/dev/null 2>&1
    same "$(changes_of fork)" ""
    hutch undo fork >/dev/null 2>&1
    discard fork link
    same "$(on_host)" "$before"
    apply fork 2>/dev/null
    same "$(cd "$project" && tail -n 1 a && echo * src/* modules/*)" $'21\na modules new src src/moved modules/kept modules/old'
    hutch apply --branch work fork >/dev/null 2>&1
    same "$(host_git log --format=%s work | xargs)" "work first"
}

test_only_what_differs_from_the_project_is_stored_and_counted() {
    begin
    head -c 3M /dev/urandom >"$project/tracked"
    make_project_with_git
    head -c 3M /dev/urandom | tee "$project/untracked" >"$project/modules/large"
    review_with_git
    inside 'echo 21 >>a; git commit -qam work; echo new >modules/new; touch modules/large'
    hutch checkpoint box saved 2>/dev/null
    local plain
    plain=$(saved_size)
    inside 'head -c 1048576 /dev/urandom >modules/own'
    save
    # The objects of git are counted, but they share their space with the host's.
    local linked added
    linked=$(find "$stored" -type f -links +1 -size +1M -printf %s)
    added=$((($(saved_size) - plain - linked) >> 10))
    ((added > 1000 && added < 1800)) || fail "the changes take $added KiB"
}

test_later_edits_of_the_host_are_merged_and_never_reverted() {
    begin
    echo same >"$project/both"
    seq 100 120 >"$project/renamed"
    echo file >"$project/turns"
    review
    inside 'sed -i 1s/.*/sandbox/ a renamed; echo sandbox >both; echo new >src/deep/new; echo more >>turns'
    save
    (cd "$project" && sed -i 20s/.*/host/ a && echo host >both && echo host >src/b && mv renamed moved &&
        rm -r src/deep turns && mkdir turns && echo host | tee added >turns/below)
    fork_is_as_after_a_restart
    same "$(in_fork 'sed -n "1p;20p" a; cat both src/b added; head -n 1 moved' | xargs)" "sandbox host sandbox host host sandbox"
    run hutch apply fork
    has "$err" conflict
    apply --on-conflict host fork 2>/dev/null
    same "$(cd "$project" && sed -n '1p;20p' a && cat both src/b added turns/below && ls src/deep)" \
        "$(printf '%s\n' sandbox host host host host host new)"
}

test_a_fork_with_commits_is_held_back_from_the_hosts_later_commits() {
    begin
    make_project_with_git
    echo uncommitted >"$project/src/deep/c"
    review_with_git
    inside 'echo 21 >>a; git commit -qm work a'
    save
    (cd "$project" && echo host | tee src/b added >src/deep/c && git rm -q .gitignore --cached &&
        git switch -qc other && git add -A && git commit -qm host && git gc --quiet)
    fork_is_as_after_a_restart
    has "$(cat fork.err)" "both have changed the git repository"
    same "$(in_fork 'cat src/b src/deep/c; git reset -q --hard; git clean -fdq' | xargs)" "b uncommitted"
    apply --on-conflict host fork 2>/dev/null
    same "$(cd "$project" && tail -q -n 1 a src/b added src/deep/c | xargs)" "21 host host host"
}

test_a_fork_without_commits_follows_the_hosts_unless_an_edit_conflicts() {
    begin
    make_project_with_git
    review_with_git
    inside 'sed -i 1s/.*/sandbox/ a; git status >/dev/null'
    save
    hutch stop box
    (cd "$project" && sed -i 1s/.*/host/ a && echo host >src/b && git commit -qam conflicting)
    fork_is_as_after_a_restart
    same "$(in_fork 'git log --format=%s; cat src/b' | xargs)" "first b"
    hutch destroy fork
    (cd "$project" && sed -i 1s/.*/1/ a && git commit -qam mended)
    fork_is_as_after_a_restart
    same "$(in_fork 'git log -1 --format=%s; git status -s')" $'mended\n M a'
}

test_a_version_that_git_lacks_stays_the_hosts_with_a_warning() {
    begin
    make_project_with_git
    head -c 2M /dev/zero >"$project/src/b"
    review_with_git
    inside 'echo 21 >>a; git commit -qm work a'
    save
    (cd "$project" && echo host >src/b && git commit -qam host)
    run fork
    has "$status $err" "0 hutch: warning: the sandbox has the host's present 'src/b'"
    same "$(changes_of fork)" "modified a"
}

drop_the_hosts_last_commit() {
    host_git commit -q --amend --allow-empty -m again
    host_git reflog expire --expire=now --all
    host_git gc --quiet --prune=now
}

history_survives_on_both_sides() {
    host_git commit -q --allow-empty -m second
    review_with_git
    inside 'echo 21 >>a; git commit -qam work'
    save
    drop_the_hosts_last_commit
    fork_is_as_after_a_restart
    hutch reset fork
    same "$(in_fork 'git fsck --no-dangling 2>&1; git log --format=%s' | xargs)" "work second first"
    hutch destroy fork
}

test_commits_that_the_host_has_pruned_are_kept() {
    begin
    make_repository
    history_survives_on_both_sides
    # A save copies the objects that the host no longer has.
    save
    fork_is_as_after_a_restart
}

test_files_come_from_the_kept_commits_if_the_host_has_pruned_them() {
    begin
    make_repository
    review_with_git
    inside 'echo 21 >>a; git commit -qam work'
    save
    echo host >"$project/src/b"
    host_git add src/b
    drop_the_hosts_last_commit
    fork_is_as_after_a_restart
    same "$(in_fork 'cat src/b; git status -s')" b
}

test_commits_that_the_host_has_pruned_are_kept_for_a_linked_worktree() {
    begin
    make_repository
    mv "$project" main
    git -C main worktree add --quiet -b work "../$project"
    history_survives_on_both_sides
}

test_a_fork_without_commits_follows_a_host_that_has_pruned() {
    begin
    make_repository
    review_with_git
    inside 'echo 21 >>a'
    save
    drop_the_hosts_last_commit
    fork_is_as_after_a_restart
    same "$(in_fork 'git log --format=%s')" again
}

test_an_ignored_directory_that_both_have_changed() {
    begin
    make_project_with_git
    review_with_git
    inside 'echo new >modules/new'
    save
    # Writing the same files again, as a package manager does, loses none of the saved sandbox's.
    (cd "$project" && rm -r modules/old && mkdir modules/old && echo old >modules/old/index && echo host | tee host.log >modules/host)
    fork_is_as_after_a_restart
    hutch destroy fork

    echo changed >"$project/modules/kept"
    run fork
    has "$status $err" "0 hutch: warning: both the checkpoint and the host have changed the ignored 'modules'"
    same "$(in_fork 'cd modules; cat kept host new' | xargs)" "changed host new"
    same "$(changes_of --ignored fork)" "added modules/new"
}

test_a_linked_worktree_keeps_its_commits_or_follows_the_host() {
    begin
    make_repository
    mv "$project" main
    git -C main worktree add --quiet -b work "../$project"
    review_with_git
    inside 'echo 21 >>a'
    save
    (cd "$project" && echo host >src/b && git commit -qam host)
    fork_is_as_after_a_restart
    same "$(in_fork 'git log -1 --format=%s')" host
    hutch destroy fork

    inside 'git commit -qam work'
    save
    (cd "$project" && echo later >src/b && git commit -qam later && git branch extra)
    fork_is_as_after_a_restart
    same "$(in_fork 'git log --format=%s; git status -s' | xargs)" "work host first"
    hutch destroy fork
}

# Prints a line for `sh` that makes a few random edits, among few names so that they often meet.
random_edits() {
    local names=(a b src src/b src/deep src/deep/c d d/e modules/new) name other i
    for ((i = 0; i < 5; i++)); do
        name=${names[RANDOM % ${#names[@]}]} other=${names[RANDOM % (${#names[@]} - 1)]}
        case $((RANDOM % 7)) in
        0) echo "rm -rf $name" ;;
        1) echo "rm -rf $name; mkdir -p $name; echo $1 >$name/in" ;;
        2) echo "rm -rf $name; seq $RANDOM 32800 | head -n 9 >$name" ;;
        3) echo "test -e $other || mv $name $other" ;;
        4) echo "test ! -f $name || chmod 755 $name" ;;
        *) echo "test ! -f $name || sed -i $((RANDOM % 20 + 1))s/.*/$1/ $name" ;;
        esac
    done
    ((RANDOM % 2)) || echo "git add -A; git commit -qm $1"
    echo true
}

test_after_random_edits_on_both_sides_a_fork_is_as_after_a_restart() {
    local seed
    for seed in ${SEEDS:-1 2 3 4}; do
        RANDOM=$seed
        rm -rf "$project"
        begin
        make_project_with_git
        review_with_git
        random_edits sandbox >sandbox.sh
        random_edits host >host.sh
        inside "echo own >modules/own; $(cat sandbox.sh)" >/dev/null 2>&1
        hutch stop box
        save
        (cd "$project" && sh ../host.sh >/dev/null 2>&1)
        echo "seed $seed" >"$scratch/failures"
        fork_is_as_after_a_restart
        hutch destroy fork
        rm "$scratch/failures"
        hutch destroy --force box
    done
}

test_a_fork_must_be_able_to_show_all_of_the_changes() {
    begin
    mkdir unchanged other
    echo other >other/a
    review --review unchanged:/unchanged
    inside 'echo new >src/new'
    save
    refused "review volume at '/workspace'; give the sandbox that volume, with \`--review" hutch start --id fork --from saved
    refused "review volume at '/workspace'" hutch start --id fork --from saved --review "$project:/elsewhere"
    refused "review volume at '/workspace'" hutch start --id fork --from saved -v "$project:/workspace"
    refused "in '/workspace/src', which a mount would hide" fork --tmpfs /workspace/src
    refused "has less than half of those files" hutch start --id fork --from saved --review other:/workspace
    same "$(hutch list --json | jq -r '.[].id') $(find "$stored" -path '*/users/*')" "box "

    cp -r "$project" copy
    echo copied >copy/src/b
    project=copy fork
    same "$(in_fork 'cat src/b src/new' | xargs) $(changes_of fork)" "copied new added src/new"
}

test_without_the_flag_a_save_warns_and_with_it_a_review_volume_is_needed() {
    begin
    review
    run hutch checkpoint box saved
    same "$status $err" "0 "
    inside 'echo new >made'
    run hutch checkpoint box saved
    has "$status $err" "0 hutch: warning: the checkpoint does not have the pending changes"
    has "$err" --with-review
    same "$(hutch checkpoints --json | jq '.[] | select(.name == "saved") | .hasReviewChanges')" false
    fork
    same "$(changes_of fork)" ""
    hutch destroy --force box
    box --network none
    refused "has no review volume; leave out --with-review" save
}

test_inherited_work_needs_no_force_while_it_is_kept_elsewhere() {
    begin
    make_project_with_git
    review_with_git
    inside 'sed -i 1s/.*/sandbox/ a; git commit -qam work; echo new >made'
    save
    hutch destroy --force box
    same "$(hutch run --from saved --review "$project:/workspace" -- 'git status -s' 2>&1)" "?? made"
    same "$(hutch list --json | jq length)" 0

    fork
    sed -i 20s/.*/host/ "$project/a"
    hutch stop fork
    same "$(in_fork 'sed -n "1p;20p" a' | xargs)" "sandbox host"
    hutch destroy fork

    fork
    in_fork 'git commit -q --allow-empty -m own'
    refused "commits that the host lacks" hutch destroy fork
    refused "or reset it with --force" hutch reset fork
    hutch reset --force fork
    in_fork 'echo own >made'
    refused "unapplied changes" hutch destroy fork
    refused "unapplied changes" hutch reset fork
    in_fork 'echo new >made'

    hutch checkpoints rm saved
    refused "unapplied changes" hutch destroy fork
    hutch prune >/dev/null
    hutch reset fork
    same "$(changes_of fork)" "modified a, added made"
    same "$(in_fork 'git log --format=%s' | xargs)" "work first"
    hutch destroy --force fork
    same "$(stored_count)" 0
}

test_the_changes_are_replaced_and_removed_with_the_checkpoint() {
    begin
    review
    inside 'echo first >made'
    save
    fork
    inside 'echo second >made'
    save
    same "$(stored_count)" 2
    hutch reset fork
    same "$(in_fork cat made)" first
    hutch destroy --force fork
    same "$(stored_count) $(hutch run --from saved --review "$project:/workspace" -- cat made)" "1 second"
    hutch checkpoint box saved 2>/dev/null
    same "$(stored_count)" 0

    # This is what a save leaves if it is killed.
    save
    mkdir -p "$stored/0123456789abcdef0123456789abcdef/users"
    touch "$stored/0123456789abcdef0123456789abcdef/users/box"
    has "$(hutch prune)" 0123456789abcdef0123456789abcdef
    same "$(stored_count)" 1
    hutch checkpoints rm saved
    same "$(stored_count)" 0
}

test_damaged_changes_are_refused() {
    begin
    review
    inside 'echo new >made'
    save
    echo bad | tee "$stored"/*/objects/* >/dev/null
    refused "review changes in '$stored/" fork
    rm "$stored"/*/objects/*
    refused "are damaged; save it again" fork
    rm -r "$stored"
    refused "its review changes are missing" fork
    hutch checkpoints rm saved
}

test_a_reset_that_fails_keeps_the_inherited_work() {
    begin
    review
    inside 'echo new >made'
    save
    fork
    in_fork 'touch /own'
    hutch checkpoints rm saved
    head -c 3M /dev/urandom >"$project/large"
    refused "cannot copy" bash -c "trap '' XFSZ; ulimit -f 1000; hutch reset fork"
    rm "$project/large"
    refused "unapplied changes" hutch destroy fork

    # Now the saved changes are the only copy.
    rm -r "$HUTCH_HOME/reviews/$HUTCH_ENGINE/fork"
    refused "unapplied changes from a checkpoint that has gone" hutch destroy fork
    same "$(in_fork cat made)" new

    # Now the sandbox's own copy is.
    rm "$stored"/*/objects/*
    refused "are damaged" hutch reset fork
    same "$(in_fork 'cat made; ls /own' | xargs)" "new /own"
}

# kill_at_each_step CHECK ARGUMENT...: kills hutch at each of its renames and syncs in turn.
kill_at_each_step() {
    local check=$1 call count kills=0
    shift
    for call in rename renameat renameat2 syncfs; do
        for ((count = 1; ; count++)); do
            run strace -qq -o /dev/null -e "trace=$call" -e "inject=$call:signal=KILL:when=$count" hutch "$@" 2>/dev/null
            ((status == 137)) || break
            kills=$((kills + 1))
            "$check"
        done
        same "$status" 0
    done
    ((kills > 3)) || fail "hutch was killed only $kills times"
}

has_one_whole_checkpoint() {
    hutch prune >/dev/null
    same "$(hutch run --from saved --review "$project:/workspace" -- cat /own made | uniq -d | wc -l)" 1
    same "$(stored_count) $(changes_of box) $(inside cat /own made | xargs)" "1 added made second second"
}

test_a_killed_save_leaves_the_earlier_checkpoint_or_the_new_one() {
    [ "$HUTCH_ENGINE" = embedded ] || not_applicable "the engine's program would outlive the kill"
    begin
    review
    inside 'echo first | tee /own >made'
    save
    inside 'echo second | tee /own >made'
    kill_at_each_step has_one_whole_checkpoint checkpoint --with-review box saved
}

has_its_work_and_no_draft() {
    same "$(changes_of fork)" "added made"
    refused "unapplied changes" hutch destroy fork
    hutch prune >/dev/null
    same "$(or_none find "$HUTCH_HOME/reviews" -path '*/.drafts/*')" ""
}

test_a_killed_reset_keeps_the_inherited_work() {
    [ "$HUTCH_ENGINE" = embedded ] || not_applicable "the engine's program would outlive the kill"
    begin
    review
    inside 'echo new >made'
    save
    fork
    hutch checkpoints rm saved
    kill_at_each_step has_its_work_and_no_draft reset fork
}

test_a_save_is_of_one_moment_or_is_refused() {
    begin
    review
    inside 'echo new >made'
    save
    hutch spawn box -- 'i=0; while :; do echo $((i += 1)) >>count; done' >/dev/null
    eventually inside test -s count
    refused "end that process, or stop the sandbox first" save
    same "$(stored_count)" 1
    hutch stop box
    save
    fork
    same "$(in_fork md5sum count)" "$(inside md5sum count)"
}

test_files_of_the_sandboxs_other_users_are_saved_too() {
    needs many-users
    begin
    review
    inside 'umask 077; mkdir -p private/below; echo secret >private/below/file; chown -R 1234:1235 private'
    save
    fork
    same "$(in_fork 'cat private/below/file; stat -c %a private')" $'secret\n700'
}

run_tests "$@"
