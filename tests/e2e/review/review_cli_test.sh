#!/usr/bin/env bash
# Review volumes through the command line: `hutch diff`, `apply` and `discard`.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/reviews.sh
. "$(dirname "$0")/../../support/reviews.sh"
# shellcheck source=tests/support/mcp.sh
. "$(dirname "$0")/../../support/mcp.sh"

test_diff_shows_each_kind_of_change() {
    make_project
    review
    inside 'sed -i s/^10$/ten/ a; mv src/deep src/moved; chmod 755 src/b; printf "\0" >binary; ln -s a link; mkdir empty; touch -c a; mkfifo pipe'
    same "$(changes)" "modified a, added binary, added empty, added link, modified src/b, renamed src/moved/c"
    run hutch diff box
    has "$out" $'--- a/a\n+++ b/a\n@@ -7,7 +7,7 @@\n 7\n 8\n 9\n-10\n+ten\n'
    has "$out" $'Binary files /dev/null and b/binary differ\n# added with mode 755: directory empty\n'
    has "$out" $'old mode 100644\nnew mode 100755\n'
    has "$out" $'rename from src/deep/c\nrename to src/moved/c'
    same "$err" "hutch: 6 changes, digest $(digest)"
    same "$(hutch diff --stat box a /workspace/link "$PWD/$project/src/b" 2>&- | xargs)" "modified a +1 -1 added link +1 -0, link modified src/b mode 644 to 755"
    refused "no review volume has 'typo'" hutch diff box typo
    refused "no review volume has 'typo'" hutch discard box a typo
    refused "'..'" hutch apply box src/../..
    same "$(hutch list --json | jq -r '.[].status')" running
}

test_diff_cannot_steer_a_terminal() {
    make_project
    review
    inside 'printf "\033[2J\r\302\233\233\ttab\n" >"$(printf "name\033\ndiff --git")"'
    NO_COLOR=1 run script -qec 'hutch diff box; hutch diff --stat box; hutch diff --json box' /dev/null
    has "$out" $'+\\x1b[2J\\x0d\\u009b\xef\xbf\xbd\ttab'
    lacks "$out" $'\e'
    NO_COLOR='' TERM=xterm run script -qec 'hutch diff box' /dev/null
    has "$out" $'\e[32m+\\x1b[2J'
    lacks "$out" $'\e[2J'
    has "$(hutch diff box 2>&1)" $'+++ "b/name\\033\\012diff --git"\t\n@@ -0,0 +1,1 @@\n+\e[2J'
}

test_some_paths_are_applied_and_others_discarded() {
    make_project
    review
    inside 'rm -r src; mkdir -p src/deep new/er; echo 2 | tee a src/new src/deep/c new/er/x new/y >/dev/null'
    apply box new/er/x src/deep
    same "$(hutch list --json | jq -r '.[].status')" running
    same "$(changes)" "modified a, added new/y, deleted src/b, added src/new"
    echo host | tee "$project/src/deep/c" >"$project/new/er/x"
    discard box src/b ./a
    same "$(changes)" "added new/y, added src/new"
    same "$(inside 'echo src/* $(cat src/deep/c new/er/x; wc -l <a)')" "src/b src/deep src/new host host 20"
    inside rm -r src
    discard box src/deep/c
    same "$(changes) $(inside 'echo src/* src/*/*; rm -r src; touch src')" "added new/y, deleted src/b src/deep src/deep/c"
    refused "in the way of 'src/b'" hutch discard box src/b
    discard box
    same "$(changes)$(inside ls src/b)" src/b
    hutch destroy box
}

test_a_new_client_gives_a_running_sandbox_the_later_edits_and_a_call_by_id_does_not() {
    make_project
    review
    inside 'sed -i s/^1$/sandbox/ a; sleep 600 >/dev/null 2>&1 & echo $! >/tmp/sleeper'
    sed -i 's/^20$/host/' "$project/a"
    local ends='kill -0 $(cat /tmp/sleeper) && echo $(head -n 1 a) $(tail -n 1 a)'
    hutch start box >/dev/null
    same "$(inside "$ends")" "sandbox 20"

    jq -cn --arg line "$ends" '{jsonrpc: "2.0", id: 1, method: "tools/call",
        params: {name: "execute_command", arguments: {command: $line}}}' >request
    # shellcheck disable=SC2094 # the client stays until it has been answered
    { cat request && eventually test -s answer; } |
        hutch mcp --id box --image "$busybox" --network none --review "$project:/workspace" >answer
    has "$(cat answer)" "sandbox host"
    same "$(head -n 1 "$project/a"), $(changes)" "1, modified a"

    sed -i 's/^host$/again/' "$project/a"
    review
    same "$(inside "$ends; echo written >>a")" "sandbox again"
    same "$(tail -n 1 "$project/a")" again
}

test_the_model_is_told_once_that_its_files_are_stale() {
    make_project
    make_repository
    review
    inside 'echo sandbox >.git/description'
    echo host >>"$project/a"
    git -C "$project" commit --quiet --all --message second
    start_mcp --id box --image "$busybox" --network none --review "$project:/workspace" 2>/dev/null
    tool_says "Tell the user of this warning from hutch: the sandbox does not get the host's edits" read_file '{path: "a"}'
    lacks "$(tool read_file '{path: "a"}')" warning
    stop_mcp
}

test_expect_takes_only_what_was_shown() {
    make_project
    review
    inside 'echo 1 >one; echo 2 >two'
    local all one
    all=$(digest) one=$(digest one)
    refused "not those of that digest" hutch apply --expect "$one" box
    refused "64 hex digits" hutch apply --expect "${all:0:12}" box
    inside 'echo 3 >two'
    refused "not those of that digest" hutch apply --expect "$all" box one
    inside 'echo 2 >two; chmod +x two'
    refused "not those of that digest" hutch apply --expect "$all" box
    apply --expect "$(digest)" box two
    apply --expect "$one" box
    same "$(cat "$project"/{one,two} | xargs)" "1 2"
}

test_what_the_host_changed_is_never_overwritten() {
    local edit
    for edit in 'cp -p src/b ../old; echo B >src/b; touch -r ../old src/b' 'rm src/b' 'echo host >src/new' 'echo host >src/deep/c' \
        'mv src ../outside; ln -s ../outside src'; do
        rm -rf "$project" outside
        make_project
        review
        inside 'echo agent | tee a src/b src/new >/dev/null; rm -r src/deep'
        (cd "$project" && eval "$edit")
        refused "the host has changed" hutch apply box
        has "$err" "'src/"
        has "$(hutch diff box 2>&-)" "# conflict: the host has changed src"
        same "$(hutch diff --json box | jq -c '[.changes[] | select(.conflict).path[:3]] | unique')" '["src"]'
        same "$(or_none grep -rl agent .)" ""
        apply box a
        hutch destroy --force box
    done
    rm -r "$project"
    make_project
    review
    inside 'rm -r src/deep'
    echo host >"$project/src/deep/unseen"
    apply box
    same "$(ls "$project/src/deep")" unseen
    inside 'echo 1 >a'
    apply box
    inside 'echo 2 >a'
    apply box
    echo host >"$project/a"
    inside 'echo 3 >a'
    refused "the host has changed 'a'" hutch apply box
    hutch cp box:a "./$project/a"
    hutch destroy box
}

test_apply_stays_in_the_project_and_grants_nothing() {
    make_project
    mkdir outside
    echo safe >outside/file
    ln -s ../outside "$project/door"
    ln -s ../outside/file "$project/window"
    ln outside/file "$project/hard"
    review
    inside 'rm door window; mkdir door; echo agent | tee door/file window hard >/dev/null; cp a suid; chmod 6755 suid; mkfifo pipe
        truncate -s 500G sparse; echo end >>sparse; rm -r src; ln -s ../outside src'
    apply box
    same "$(echo outside/*) $(cat outside/file "$project"/{door/file,window,hard} | xargs)" "outside/file safe agent agent agent"
    same "$(stat -c %a "$project/suid") $(stat -c %s "$project/sparse") $(tail -c 4 "$project/sparse")" "755 536870912004 end"
    same "$(cd "$project" && echo .h* *)" ".h* a door hard sparse src suid window"
}

test_git_needs_its_flag() {
    make_project
    review
    local path
    for path in .git/hooks/x src/deep/.GiT/config src/.git; do
        inside "mkdir -p $(dirname $path); echo x | tee a $path .gitmodules >/dev/null"
        refused "--git" hutch apply box a "$path"
        same "$(wc -l <"$project/a")" 20
        apply --exclude /a box 2>/dev/null
        same "$(find "$project" -iname .git)" ""
        discard box
        same "$(inside find . -iname .git)" ""
    done
    inside 'mkdir .git; echo x | tee .git/index .gitignore >/dev/null'
    apply box .gitignore
    apply --git box
    same "$(cat "$project/.git/index")" x
}

test_unapplied_changes_keep_the_sandbox() {
    make_project
    review
    inside 'touch a; mkdir d; rmdir d'
    hutch destroy box
    run hutch run --image "$busybox" --review "$project:/workspace" -- 'touch new; exit 3'
    [[ $status == 3 && $err =~ "kept sandbox "(hutch-[0-9a-f]+) ]] || fail "$status $err"
    local id=${BASH_REMATCH[1]}
    lacks "$(hutch prune)" "$id"
    refused "unapplied changes" hutch destroy "$id"
    mv "$project" away
    refused "--force" hutch destroy "$id"
    mv away "$project"
    apply "$id"
    has "$(hutch prune)" "$id"
    same "$(ls "$project/new")$(leftovers)" "$project/new"
}

test_several_volumes_and_wrong_ones() {
    make_project
    mkdir other
    refused "must be a directory" hutch start --image "$busybox" --review "$project/a:/a"
    refused ":ro" hutch start --image "$busybox" --review other:/a:ro
    refused "two mounts" hutch start --image "$busybox" --review other:/a --tmpfs /a
    refused "hutch's own state" hutch start --image "$busybox" --review "$HUTCH_TEST_DIR:/a"
    same "$(leftovers)" ""
    review --review other:/other
    has "$(hutch instructions box)" "only after the user reviews them"
    inside 'mv a /other'
    same "$(changes)" "deleted workspace/a, added other/a"
    apply box other
    same "$(changes) $(wc -l <other/a)" "deleted workspace/a 20"
    hutch destroy --force box
    box
    refused "no review volume" hutch apply box
}

test_only_the_embedded_engine_compares_a_path_outside_the_volumes() {
    box --network none
    inside 'echo new >/home/file'
    if [ "$HUTCH_ENGINE" = embedded ]; then
        has "$(hutch diff box /home 2>&1)" "+++ b/file"
    else
        refused "the $HUTCH_ENGINE engine cannot compare other paths" hutch diff box /home
        refused "create one with --review" hutch diff box
    fi
}

test_read_only_directories_and_mount_points_are_no_obstacle() {
    make_project
    mkdir cache
    touch secret
    chmod 555 "$project/src"
    review --tmpfs /workspace/new/tmp -v cache:/workspace/src/cache -v secret:/workspace/.env:ro
    same "$(changes)" ""
    inside 'echo 2 | tee src/b src/c >/dev/null; mkdir -p made/m; touch made/m/f made/g; chmod 555 made/m made'
    has "$(hutch diff --stat box 2>&-)" "directory, mode 555"
    discard box src/c
    apply box made/m
    apply box
    same "$(cd "$project" && echo .e* * src/* made/* && stat -c %a src made made/m | xargs)" $'.e* a made src src/b src/deep made/g made/m\n555 555 555'
    inside 'echo 3 >src/deep/c'
    chmod 700 "$project/src/deep"
    apply box src/deep/c
    same "$(changes) $(stat -c %a "$project/src/deep")" " 700"
    chmod -R u+w "$project"
}

# Describes a tree by the facts that git keeps.
git_listing='find . ! -type d -exec stat -c "%N %F" {} + | sort; find . -type f -perm -100 | sort; find . -type f -exec md5sum {} + | sort'

pick_path() {
    local names=(a b 'a d' 'é"') depth
    path=${names[RANDOM % 4]}
    for ((depth = RANDOM % 3; depth; depth--)); do path+=/${names[RANDOM % 2]}; done
}

# random_edits COUNT KINDS: a script that never leaves its directory. The last kind is binary.
random_edits() {
    local i path from modes=(644 755 600) directory_modes=(755 700)
    for ((i = 0; i < $1; i++)); do
        pick_path && from=$path && pick_path
        echo "p='$path' q='$from'"
        case $((RANDOM % $2)) in
        0 | 1) echo "mkdir -p \"\$(dirname \"\$p\")\"; seq $((RANDOM % 12)) >\"\$p\"" ;;
        2) echo "printf 'tail $i' >>\"\$p\"" ;;
        3) echo "[ -L \"\$p\" ] || sed -i '2s/.*/line $i/' \"\$p\"" ;;
        4) echo 'rm -rf "$p"' ;;
        5) echo 'rm -rf "$p"; mkdir -p "$p"' ;;
        6) echo '[ -e "$p" ] || mv "$q" "$p"' ;;
        7) echo "if [ -d \"\$p\" ]; then chmod ${directory_modes[RANDOM % 2]} \"\$p\"; else chmod ${modes[RANDOM % 3]} \"\$p\"; fi" ;;
        8) echo "rm -rf \"\$p\"; ln -s nowhere/$i \"\$p\"" ;;
        9) echo "head -c $((i + 1)) /dev/zero >\"\$p\"" ;;
        esac
    done
    echo :
}

test_random_edits_reach_the_host_only_by_apply() {
    local seed kinds before view path
    for seed in $(seq "${REVIEW_SEEDS-8}"); do
        RANDOM=$seed kinds=$((9 + seed % 2))
        rm -rf "$project" && mkdir "$project"
        random_edits 50 $kinds >edits
        (cd "$project" && busybox sh ../edits 2>/dev/null)
        review
        for _ in 1 2; do
            before=$(cd "$project" && busybox sh -c "$listing")
            random_edits 25 $kinds >edits
            inside "$(cat edits)" 2>/dev/null
            view=$(inside "$listing")
            same "$seed $(cd "$project" && busybox sh -c "$listing")" "$seed $before"
            if [ $kinds = 9 ]; then
                rm -rf copy && cp -a "$project" copy
                find copy -mindepth 1 -type d -empty -delete
                hutch diff box >changes.diff 2>/dev/null
                GIT_CEILING_DIRECTORIES=$PWD git -C copy apply --allow-empty ../changes.diff 2>git.log || fail "seed $seed: $(cat git.log changes.diff)"
                same "$seed $(cd copy && busybox sh -c "$git_listing")" "$seed $(inside "$git_listing")"
            fi
            pick_path
            run hutch apply box "$path"
            [ $status = 0 ] || has "$err" "no review volume has"
            same "$seed $(inside "$listing")" "$seed $view"
            apply box 2>/dev/null
            same "$seed $(cd "$project" && busybox sh -c "$listing")" "$seed $view"
        done
        hutch destroy box
    done
}

run_tests "$@"
