#!/usr/bin/env bash
# `hutch diff ID PATH` outside review volumes, with git as the oracle. MODEL_SEED and MODEL_ROUNDS
# choose another run of the random test.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"
# shellcheck source=tests/support/images.sh
. "$(dirname "$0")/../../support/images.sh"
# shellcheck source=tests/support/users.sh
. "$(dirname "$0")/../../support/users.sh"

here=$(cd "$(dirname "$0")" && pwd)
layout=$HUTCH_TEST_DIR/base-diff-images
original=$HUTCH_TEST_DIR/base-diff-testbed

git() { GIT_CONFIG_GLOBAL=/dev/null XDG_CONFIG_HOME=/none command git -c user.name=t -c user.email=t@t "$@"; }

make_testbed() (
    mkdir -p "$original"/{src/deep,docs,build} && cd "$original"
    seq 1 50 >src/main.c
    seq 101 150 >src/util.c
    seq 201 250 >src/deep/leaf.c
    echo guide >docs/guide
    echo readme >README
    echo built >build/old.o
    echo tracked >kept.log
    ln -s README link
    printf '%s\n' build/ '*.log' >.gitignore
    echo '!wanted.log' >docs/.gitignore
    git init -q --template= .
    mkdir .git/info
    echo private >.git/info/exclude
    git config core.excludesFile /etc/ignored
    git add -A
    git add -f kept.log
    git commit -qm first
)

# Besides the repository /testbed, the image has the plain directory /data, and small trees in /many.
make_image() {
    local tree=$PWD/tree directory
    make_busybox_tree "$tree"
    musl-gcc -static -o "$tree/bin/renamer" "$here/renamer.c"
    make_testbed
    cp -a "$original" "$tree/testbed"
    ln -s /testbed "$tree/app"
    echo '*.configured' >"$tree/etc/ignored"
    mkdir -p "$tree"/data/{one,two} "$tree"/many/1/{a,b}/{a,b}
    echo one >"$tree/data/one/file"
    echo two >"$tree/data/two/file"
    for directory in {a,b}{,/{a,b}}; do
        seq -f "$directory %g" 10 >"$tree/many/1/$directory/was-${directory//\//}"
    done
    for directory in {2..20}; do cp -r "$tree/many/1" "$tree/many/$directory"; done
    umoci init --layout "$layout"
    umoci new --image "$layout:testbed"
    add_layer "$layout:testbed" "$tree"
}

remove_checkpoints() { hutch checkpoints --json | jq -r '.[].name' | xargs -r -n 1 hutch checkpoints rm; }

# start [OPTION...]
start() {
    [ -d "$layout" ] || make_image
    # Suites can share a state directory, so each test removes its checkpoints.
    trap remove_checkpoints EXIT
    hutch start --id box --image "oci:$layout:testbed" --network none --workdir /testbed "$@" >/dev/null
}

change() { inside "set -e; $1"; }
save() { hutch checkpoint box saved >/dev/null; }
replace_with_fork() {
    save
    hutch destroy box
    hutch start --id box --from saved "$@" >/dev/null
}
changes() { hutch diff --json box "$@" | jq -r '[.changes[] | "\(.status) \(.path)"] | join(", ")'; }
left_out() { hutch diff --json box "$@" | jq -r '[.leftOut[] | "\(.reason) \(.path)"] | join(", ")'; }
status_of_box() { hutch list --json | jq -r '.[].status'; }

# copy_out PATH DIRECTORY
copy_out() {
    rm -rf "$2"
    mkdir "$2"
    inside tar -C "$1" -cf - . | tar -C "$2" --no-same-owner -xf - 2>&1
}

# Checks that git takes the patch in a clean copy, and that it then has the index which `git add -A`
# gives in the sandbox's files.
check_against_git() {
    hutch diff box /testbed >task.patch 2>/dev/null
    copy_out /testbed actual
    git -C actual add -A
    rm -rf clean
    git clone -q --template= "$original" clean
    git -C clean apply --index ../task.patch
    same "$(git -C clean ls-files -s)" "$(git -C actual ls-files -s)"
}

test_the_patch_is_the_one_that_git_would_make() {
    start
    same "$(changes /testbed)" ""
    change 'sed -i s/^25$/edited/ src/main.c; chmod +x README; rm docs/guide; ln -sf src link
        mv src/util.c src/tools.c; echo more >>src/tools.c; mv src/deep moved
        printf "no newline" >"new file"; : >empty; echo é >é; echo again >>kept.log
        echo x >build/new.o; echo x >new.log; echo x >docs/wanted.log; echo x >private; echo x >.git/note
        mkdir -p only/ignored; echo x >only/ignored/a.log'
    check_against_git
    same "$(git -C clean apply --numstat ../task.patch | sort)" "$(git -C actual diff --cached | git -C clean apply --numstat | sort)"
    same "$(grep '^[-+@]' task.patch | grep -v '^\(+++\|---\|@@ -0,0\|@@ -1,1 +0\)' | sort)" \
        "$(git -C actual diff --cached | grep '^[-+@]' | grep -v '^\(+++\|---\|@@ -0,0\|@@ -1 +0\)' | sort)"
    has "$(changes /testbed)" "renamed moved/leaf.c, added new file, modified src/main.c, renamed src/tools.c"
    same "$(left_out /testbed)" "git .git/, ignored build/, ignored new.log, ignored only/ignored/a.log, ignored private"
    run hutch diff --stat box /testbed
    has "$out" "src/main.c"
    has "$err" "add --ignored to include"
}

test_a_file_that_was_only_touched_or_written_again_is_no_change() {
    start
    change 'touch README src/deep; chmod 600 docs/guide; chmod 644 docs/guide; echo >>src/main.c; seq 1 50 >src/main.c
        cp -r src copy; rm -r src; mv copy src; ln -sf README link; mkdir gone; rmdir gone'
    same "$(changes /testbed)" ""
    change 'rm -r docs; mkdir docs; echo guide >docs/guide'
    same "$(changes /testbed)" "deleted docs/.gitignore"
}

test_a_type_can_change() {
    start
    change 'rm README link; mkdir README; echo in >README/file; echo plain >link; rm -r docs; echo file >docs
        rm -r src/deep; ln -s /data src/deep'
    check_against_git
}

test_the_flags_choose_what_is_left_out() {
    start
    change 'echo x >build/new.o; echo x >.git/note; echo x >a.txt; echo x >b.configured'
    same "$(changes /testbed)" "added a.txt"
    same "$(changes --ignored /testbed)" "added a.txt, added b.configured, added build/new.o"
    same "$(changes --git /testbed)" "added .git/note, added a.txt"
    same "$(changes --exclude '/a.*' /testbed)" ""
    has "$(left_out --exclude '/a.*' /testbed)" "excluded a.txt"
    same "$(changes /testbed/build)" "added build/new.o"
}

test_the_rules_come_from_the_base_and_not_from_the_sandbox_or_the_host() {
    start
    mkdir -p config/git
    echo '*.txt' >config/git/ignore
    change 'echo hidden >>.gitignore; echo hidden >>.git/info/exclude; echo x >hidden; echo x >a.txt; echo x >/data/b.txt'
    same "$(XDG_CONFIG_HOME=$PWD/config changes /testbed)" "modified .gitignore, added a.txt, added hidden"
    same "$(XDG_CONFIG_HOME=$PWD/config changes /data)" "added b.txt"
    replace_with_fork --workdir /testbed
    change 'echo y >hidden'
    same "$(left_out /testbed)" "ignored hidden"
}

test_an_ignored_file_that_the_sandbox_tracks_is_included() {
    start
    cp -a "$original" staged
    echo x >staged/forced.log
    git -C staged add -f forced.log
    hutch cp staged/.git/index box:/testbed/.git/index >/dev/null
    change 'echo x >forced.log; echo x >other.log'
    same "$(changes /testbed)" "added forced.log"
    check_against_git
}

test_paths_start_at_the_repository_or_else_at_the_directory_that_holds_them() {
    start
    change 'echo x >>src/main.c; echo x >src/a.log; echo x >>README; rm -r docs
        echo x >>/data/one/file; echo x >>/data/two/file; mkdir -p /new/sub; echo x >/new/sub/file'
    same "$(changes /testbed/src)" "modified src/main.c"
    same "$(changes /testbed/README)" "modified README"
    same "$(changes /testbed/docs/ /testbed/README)" "modified README, deleted docs/.gitignore, deleted docs/guide"
    same "$(changes src ../testbed/./README)" "modified README, modified src/main.c"
    same "$(changes .)" "$(changes /testbed)"
    same "$(changes /data)" "modified one/file, modified two/file"
    same "$(changes /data/one)" "modified file"
    same "$(changes /data/one/file)" "modified file"
    same "$(changes /data/one/file /data/two)" "modified one/file, modified two/file"
    same "$(changes /new)" "added sub/file"
    same "$(changes /data/one /testbed/src)" "modified data/one/file, modified testbed/src/main.c"
    has "$(left_out /)" "ignored testbed/src/a.log"
}

test_links_are_resolved_inside_the_sandbox() {
    start
    mkdir outside
    echo secret >outside/file
    change "echo x >>README; ln -s '$PWD/outside' out; ln -s ../../../../../../../..$PWD/outside/file up"
    same "$(changes /app)" "modified README, added out, added up"
    same "$(changes /../../app/README /app/link /app/out)" "modified README, added out"
    lacks "$(hutch diff box /testbed 2>&1)" secret
    refused "has made '/testbed/out' a symbolic link to '$PWD/outside'" hutch diff box /testbed/out/file
    refused "neither the sandbox nor" hutch diff box "$PWD/outside"
    change 'rm -r /data/one; ln -s two /data/one; ln -s loop /loop'
    refused "has made '/data/one' a symbolic link to '/data/two'" hutch diff box /data/one
    refused "more than 40 symbolic links" hutch diff box /loop/file
}

test_special_huge_and_unreadable_files_are_handled() {
    start
    change 'mkfifo pipe; rm README; mkfifo README; truncate -s 1000G sparse; printf "a\0b" >binary
        mkdir closed; echo in >closed/file; chmod 000 closed/file closed
        echo theirs >theirs; chmod 600 theirs; chown 1000:1000 theirs || true
        rm .git/index; mkfifo .git/index; echo x >new.log' 2>/dev/null
    same "$(changes /testbed)" "deleted README, added binary, added closed, added closed/file, added sparse, added theirs"
    run hutch diff box /testbed
    has "$out" "# too large to show: sparse"
    has "$out" "Binary files /dev/null and b/sparse differ"
    has "$out" $'+in\n'
    has "$out" "+theirs"
}

test_large_files_are_compared_where_their_size_does_not_tell() {
    start
    change 'for name in touched edited grown moved deleted; do echo $name >$name; truncate -s 9M $name; done'
    replace_with_fork --workdir /testbed
    change 'touch touched; printf E 1<>edited; echo >>grown; mv moved renamed; rm deleted; truncate -s 9M other'
    same "$(changes .)" "deleted deleted, modified edited, modified grown, added other, renamed renamed"
}

test_sizes_have_limits() {
    start
    change 'deep=$(printf "d/%.0s" $(seq 210)); mkdir -p build/$deep'
    same "$(changes /testbed)" ""
    refused "more than 200 directories deep" hutch diff --ignored box /testbed
    change 'seq 2049 | sed s,^,/tmp/, | xargs truncate -s 8M'
    refused "more than 16 GiB" hutch diff box /tmp
    change 'yes | head -c 8000000 >/data/0; for i in $(seq 34); do ln /data/0 /data/$i; done'
    refused "more than 256 MiB" hutch diff box /data
}

# The file is renamed back and forth, so a reader that did not pause the writer would find both of its
# names, or neither.
test_a_sandbox_that_keeps_writing_gives_a_consistent_patch() {
    start
    change 'mkdir a z; echo moving >a/file; for i in $(seq 200); do echo $i >m$i; done
        (while [ ! -e /tmp/stop ]; do mv a/file z/; mv z/file a/; done; touch /tmp/stopped) >/dev/null 2>&1 &'
    for _ in {1..8}; do
        same "$(hutch diff box /testbed 2>/dev/null | grep -c '^+moving')" 1
    done
    change 'touch /tmp/stop'
    eventually inside test -e /tmp/stopped
}

test_a_diff_neither_starts_nor_stops_and_saving_keeps_the_base() {
    start
    change 'echo x >first'
    same "$(changes /testbed) $(status_of_box)" "added first running"
    save
    hutch stop box
    same "$(changes /testbed) $(status_of_box)" "added first stopped"
    save
    same "$(changes /testbed)" "added first"
    change 'echo x >second'
    same "$(changes /testbed)" "added first, added second"
    replace_with_fork --workdir /testbed
    change 'rm first'
    hutch checkpoints rm saved
    same "$(changes /testbed)" "deleted first"
    hutch reset box >/dev/null
    same "$(changes /)" ""
}

test_a_reader_that_waits_does_not_hold_the_sandbox() {
    start
    change 'seq 200000 >a; echo last >z'
    mkfifo pager
    hutch diff box /testbed >pager 2>/dev/null &
    local diff=$! line
    {
        read -r line
        same "$line" "diff --git a/a b/a"
        hutch reset box >/dev/null
        same "$(tail -n 1)" +last
    } <pager
    wait $diff
}

test_what_hutch_generates_is_no_change_and_mounts_are_left_out() {
    mkdir volume project
    touch file
    start --workdir /made/by/hutch -v "$PWD/volume:/app/new/volume" -v "$PWD/file:/etc/file" --tmpfs /testbed/docs
    change 'echo x >/testbed/new/volume/file; echo x >/testbed/docs/file'
    same "$(changes /)" ""
    same "$(left_out /)" "mount etc/file, mount testbed/docs/, mount testbed/new/volume/"
    same "$(left_out /testbed/src)" ""
    has "$(hutch diff box /testbed 2>&1)" "left out: docs/, new/volume/"
    refused "lies in the volume at '/app/new/volume'" hutch diff box /testbed/new/volume/file
    refused "lies in the tmpfs at '/testbed/docs'" hutch diff box /app/docs
    refused "which hutch mounts" hutch diff box /proc/1
    change 'chmod 750 /etc; rm -r /tmp /home; echo "[core]" >/etc/gitconfig'
    replace_with_fork --user 4321
    has "$(inside 'id -un; ls -d /tmp ~; cat /etc/gitconfig' | xargs)" "user4321 /home/user4321 /tmp # Defaults"
    same "$(changes /)" ""
    needs many-users
    hutch exec --user root box -- 'echo user5:*:0:0::/:/bin/sh >>/etc/passwd; echo >>/etc/gitconfig'
    same "$(changes /)" "modified etc/gitconfig, modified etc/passwd"
}

test_git_takes_a_patch_with_binary_files() {
    start
    change 'for name in edited deleted moved emptied to-text; do head -c 3000 /dev/urandom >$name; printf "\0" >>$name; done; : >filled'
    hutch cp box:/testbed copy
    replace_with_fork
    change 'printf "\0more" | tee -a edited filled README >"added é"; chmod +x edited; rm deleted; mv moved docs; : >emptied
        echo text | tee to-text >>src/main.c'
    hutch diff box /testbed >task.patch 2>/dev/null
    git -C copy apply ../task.patch
    hutch cp box:/testbed expected
    diff -r copy expected
    [ -x copy/edited ]
    script -qec 'hutch diff box /testbed' /dev/null >shown
    has "$(cat shown)" "Binary files a/edited and b/edited differ"
}

test_the_host_image_has_a_base_too() {
    trap remove_checkpoints EXIT
    hutch start --id box --image host --network none >/dev/null
    same "$(changes /)" ""
    local account
    for account in 'root:*:0:0::/:/bin/sh' 'user77:*:77:77::/:/bin/other'; do
        change "echo '$account' >>/etc/passwd"
        same "$(changes /)" "modified etc/passwd"
        hutch reset box
        same "$(changes /workspace)" ""
    done
    change 'echo x >file; echo x >>/etc/group'
    same "$(changes /)" "modified etc/group, added workspace/file"
    refused "lies in '/usr', which hutch mounts" hutch diff box /usr/bin
    replace_with_fork
    change 'echo y >>file'
    has "$(hutch diff box . 2>&1)" $' x\n+y'
}

# For a normal user, this sandbox's layers have root and its user exchanged.
test_a_sandbox_of_another_user_with_a_volume() {
    mkdir volume
    local options=(--user 1000 -v "$PWD/volume:/volume" --workdir /tmp)
    start "${options[@]}"
    change 'echo first >file; chmod 400 file'
    hutch stop box
    replace_with_fork "${options[@]}"
    change 'chmod 600 file; echo second >>file'
    hutch stop box
    save
    has "$(hutch diff box / 2>&1)" $'+++ b/tmp/file\n@@ -1 +1,2 @@\n first\n+second'
    same "$(changes /)" "modified tmp/file"
}

test_what_cannot_be_compared_is_refused() {
    start
    change 'echo x >>README'
    refused "name a path, as in \`hutch diff box /app\`" hutch diff box
    refused "neither the sandbox nor what it was created from has '/testbed/typo'" hutch diff box typo
    refused "leave out --step" hutch diff --step 1 box /testbed
    refused "is empty" hutch diff box ""
    refused "has no review volume" hutch apply box /testbed
    refused "has no review volume" hutch discard box /testbed
    same "$(changes /testbed)" "modified README"
}

test_review_volumes_keep_their_paths() {
    mkdir project
    start --review project:/testbed/project
    change 'echo x >project/file; echo x >>README'
    same "$(changes /testbed) / $(left_out /testbed)" "modified README / mount project/"
    local path
    for path in file /testbed/project "$PWD/project"; do same "$(changes "$path")" "added file"; done
    refused "no review volume has 'README'" hutch diff box README
    refused "cannot be in one diff with 'file'" hutch diff box /testbed/README file
    refused "leads into the review volume at '/testbed/project'" hutch diff box /app/project
    refused "no review volume has '/testbed/README'" hutch apply box /testbed/README
    refused "no review volume has '/testbed/README'" hutch discard box /testbed/README
}

# The renamer moves, replaces and deletes, and this then edits some of the files.
change_at_random() {
    change "renamer random $1 5 /many/* >/dev/null
        find /many -type f | sort | awk 'BEGIN { srand($1) } { print int(rand() * 16), \$0 }' |
            while read -r choice file; do case \$choice in
                0) echo $1 >>\$file ;; 1) rm \$file ;; 2) chmod +x \$file ;; 3) touch \$file ;;
            esac; done"
}

tree_of() { git --git-dir=oracle --work-tree="$1" add -A && git --git-dir=oracle ls-files -s; }

# Twenty trees change independently. A save copies the changes of a running sandbox and seals those of
# a stopped one, and a fork has a new base. More rounds than the usual ones reach merged layers too.
test_random_changes_give_a_patch_from_the_base_to_the_sandbox() {
    local seed=${MODEL_SEED:-1} round
    start
    git init -q --bare --template= oracle
    copy_out /many base
    for ((round = 1; round <= ${MODEL_ROUNDS:-5}; round++)); do
        change_at_random $((seed * 1000 + round))
        copy_out /many actual
        ((round % 5 == 2)) || hutch stop box
        ((round % 5 == 4)) || save
        hutch diff box /many >task.patch 2>/dev/null
        tree_of base >/dev/null
        git --git-dir=oracle apply --cached task.patch
        git --git-dir=oracle ls-files -s >patched
        tree_of actual | diff patched - >&2 || fail "the patch of round $round with the seed $seed is wrong"
        if ((round % 20 == 2 || round % 20 == 4)); then
            replace_with_fork
            rm -r base
            mv actual base
        fi
    done
}

test_a_normal_user_gets_the_same() {
    [ "$(id -u)" = 0 ] || not_applicable "this is a normal user already"
    passes_as_user tester:700000:65536 env MODEL_ROUNDS=3 tests/e2e/checkpoints/base_diff_test.sh \
        test_the_patch_is_the_one_that_git_would_make test_special_huge_and_unreadable_files_are_handled \
        test_the_host_image_has_a_base_too test_a_sandbox_of_another_user_with_a_volume \
        test_random_changes_give_a_patch_from_the_base_to_the_sandbox
}

run_tests "$@"
