#!/usr/bin/env bash
# Options, the files that hold them, and mistakes in both.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

hash_of() { hutch config "$@" | jq -r .configHash; }

test_usage_errors_exit_125() {
    refused "verb" hutch
    refused "did you mean 'list'" hutch lsit
    refused "did you mean --image" hutch run --imgae host -- true
    refused "needs a value" hutch run --image -- true
    refused "takes no value" hutch run --keep=no -- true
    refused "put -- before" hutch run alpine ls
    refused "missing" hutch exec box
    refused "no flag --image" hutch exec --image host box -- true
    refused "does not take 'b'" hutch info a b
    refused "duration" hutch run --timeout soon -- true
    refused "engine" env HUTCH_ENGINE=lxc hutch list
}

test_flags_win_over_files_wherever_they_stand() {
    echo '{"image": "missing", "env": {"A": "file", "B": "file", "C": "file"}}' >config.json
    printf 'B=envfile\nC=envfile\n' >vars.env
    same "$(hutch run -e C=flag --image host --env-file vars.env --config config.json -- 'echo $A $B $C')" \
        "file envfile flag"
}

test_files_read_the_same_however_they_were_saved() {
    printf '{"image": "host",\n"env": {"A": "b"}}\n' >clean.json
    printf '\357\273\277\r\n{"image": "host",\r\n\r\n"env": {"A": "b"}}' >windows.json
    same "$(hash_of --config windows.json)" "$(hash_of --config clean.json)"
    printf '\357\273\277A=b\r\n\r\n  # note\r\nexport C=d e' >windows.env
    same "$(hash_of --env-file windows.env)" "$(hash_of -e A=b -e 'C=d e')"
    iconv -t UTF-16 clean.json >wide.json
    refused "UTF-8" hutch config --config wide.json
    printf 'A=b\nrest of a secret\n' >broken.env
    refused "line 2" hutch config --env-file broken.env
    lacks "$err" secret
}

test_doubtful_env_values_are_kept_with_a_warning() {
    printf '%s\n' 'A="q"' 'B=b # note' 'C=c ' 'D=d#d' >doubtful.env
    run hutch run --image host --env-file doubtful.env -- 'echo "$A|$B|$C|$D"'
    same "$out" '"q"|b # note|c |d#d'
    same "$(grep -o 'line .' <<<"$err" | xargs)" "line 1 line 2 line 3"
    same "$(hutch config --env-file doubtful.env 2>&1 >/dev/null)" "$err"
}

test_env_file_leaves_out_a_name_that_is_not_set() {
    printf '%s\n' A=1 OPTIONAL_UNSET OPTIONAL_SET >optional.env
    OPTIONAL_SET=yes run hutch run --image host --env-file optional.env -- 'echo "$A ${OPTIONAL_UNSET-unset} $OPTIONAL_SET"'
    same "$status $out" "0 1 unset yes"
    same "$err" "hutch: warning: optional.env, line 2: it names a variable that is not set here, so it is left out"
}

test_env_file_written_for_dotenv_draws_warnings_that_quote_nothing() {
    printf '%s\n' 'KEY="hush1' hush2 'hush3== ' 'A= hush4' 'B=${A}/hush5' 'C=$A' >dot.env
    run hutch config --env-file dot.env
    has "$err" "line 1: the value's quote is not closed"
    has "$err" "line 4: the value keeps the blanks at its start"
    has "$err" "line 5: the value's \${...} is not expanded"
    same "$(grep -o 'line [0-9]' <<<"$err" | xargs)" "line 1 line 2 line 3 line 4 line 5"
    lacks "$err" hush
}

test_env_file_keeps_a_lone_carriage_return_as_docker_does() {
    printf 'A=1\rB=2\r\n' >return.env
    run hutch config --env-file return.env
    same "$(jq -r .configHash <<<"$out")" "$(hash_of -e $'A=1\rB=2')"
    has "$err" "line 1: a carriage return"
}

test_dockers_volume_suffixes_are_taken_or_refused_with_a_remedy() {
    local suffix
    for suffix in z Z ro,z; do
        refused "not needed, since hutch makes volumes readable under SELinux" hutch config -v ".:/v:$suffix"
    done
    echo '{"volumes": {".": "/v:Z"}}' >config.json
    refused "SELinux" hutch config --config config.json
    refused "'cached' in \".:/v:cached\" is not needed" hutch config -v .:/v:cached
    refused "'delegated'" hutch config --review .:/v:rw,delegated
    refused "in \`mounts\`" hutch config -v .:/v:rshared
    hutch run --image host -v .:/v:rw -- touch /v/written
    test -e written
}

test_relative_volume_is_a_path_from_the_callers_directory() {
    mkdir data && echo here >data/file
    same "$(hutch run --image host -v data:/d:ro -- cat /d/file)" here
    same "$(hash_of -v data:/d)" "$(hash_of -v "$PWD/data:/d")"
    echo '{"volumes": {"data": "/d"}}' >config.json
    same "$(hash_of --config config.json)" "$(hash_of -v "$PWD/data:/d")"
}

as_tester() { git -c user.name=Tester -c user.email=tester@example.test -c protocol.file.allow=always "$@"; }
commit_inside='git status --short && git -c user.name=T -c user.email=t@example.test commit -q --allow-empty -m inside'

make_repository() {
    git init -q "$1"
    as_tester -C "$1" commit -q --allow-empty -m first
}

# Sets $advice to the words between the first backquotes of the warning in $err, as a shell reads them.
read_advice() {
    local quoted=${err#*\`}
    advice=()
    eval "advice=(${quoted%%\`*})"
}

test_worktree_draws_the_flag_that_makes_git_work() {
    local main="it's \$main" gitdir
    make_repository "$main"
    git -C "$main" worktree add -q ../tree
    for gitdir in "$PWD/$main/.git/worktrees/tree" "../$main/.git/worktrees/tree"; do
        echo "gitdir: $gitdir" >tree/.git
        run hutch run --image host -v tree:/workspace -- "$commit_inside"
        has "$status $err" "128 hutch: warning: '$PWD/tree' is a linked git worktree"
        read_advice
        run hutch run --image host -v tree:/workspace "${advice[@]}" -- "$commit_inside"
        same "$status $err" "0 "
    done
    same "$(git -C tree log --format=%s | xargs)" "inside inside first"
    run hutch run --image host -v "$main:/workspace" -- true
    same "$status $err" "0 "
}

test_submodule_draws_the_flags_that_make_git_work() {
    make_repository library
    make_repository project
    as_tester -C project submodule add -q ../library 'lib #1'
    run hutch run --image host -v 'project/lib #1:/workspace' -- true
    has "$err" "is a git submodule"
    read_advice
    run hutch run --image host "${advice[@]}" -- "$commit_inside"
    same "$status $err" "0 "
    same "$(git -C 'project/lib #1' log -1 --format=%s)" inside
}

test_forged_git_file_never_draws_advice_to_mount_a_directory() {
    make_repository private
    git -C private worktree add -q ../other
    mkdir -p tree/fake/worktrees/own
    echo "$PWD/tree/.git" >tree/fake/worktrees/own/gitdir
    echo "$PWD/private/.git" >tree/fake/worktrees/own/commondir
    local gitdir
    for gitdir in private/.git private/.git/worktrees/other tree/fake/worktrees/own; do
        echo "gitdir: $PWD/$gitdir" >tree/.git
        run hutch run --image host -v tree:/workspace -- true
        has "$status $err" "0 hutch: warning: git will not work in '$PWD/tree'"
        lacks "$err" private
    done
    rm tree/.git
    mkfifo tree/.git
    run hutch run --image host -v tree:/workspace -- true
    same "$status $err" "0 "
}

test_config_inside_a_writable_volume_draws_a_warning() {
    echo '{"image": "host"}' >config.json
    run hutch run --config config.json -v .:/workspace -- true
    has "$status $err" "0 hutch: warning: '$PWD/config.json'"
    run hutch run --config config.json -v .:/workspace:ro -- true
    same "$status $err" "0 "
}

test_what_the_engine_cannot_do_is_refused_by_name() {
    refused "embedded engine cannot honour option 'rosetta' (--rosetta)" hutch start --image host --rosetta
    refused HUTCH_TRANSPORT env HUTCH_TRANSPORT=exec hutch start --image host
    same "$(leftovers)" ""
}

test_each_failure_is_one_line_and_leaves_nothing() {
    echo '{"image": "host",}' >broken.json
    echo '{"image": "host", "volume": {}}' >unknown.json
    echo '{"image": "host", "timeout": true}' >type.json
    echo '{"image": "host", "runtime": "/bin/sh"}' >trusted.json
    refused "broken.json: invalid JSON at line 1" hutch start --config broken.json
    refused "did you mean 'volumes'" hutch start --config unknown.json
    refused "'timeout'" hutch start --config type.json
    refused "--runtime" hutch start --config trusted.json
    refused "absent.json" hutch start --config absent.json
    refused "$PWD/absent" hutch start --image host -v absent:/v
    refused "'no-such-runtime' was not found" hutch start --image host --runtime no-such-runtime
    refused "false run" hutch start --image host --runtime /bin/false
    refused "/usr is read-only" hutch start --image host -v .:/usr/src/no-such-app
    refused "read-only" hutch start --image host --read-only -w /missing
    refused "nobody-here" hutch start --image host -u nobody-here
    refused "refused" hutch start --image 127.0.0.1:1/app
    same "$(leftovers)" ""
}

test_corrupt_layer_is_one_line_and_leaves_nothing() {
    cp -r "$HUTCH_TEST_DIR/images" layout
    umoci config --image layout:busybox --config.env NOT=cached
    local before layer
    before=$(hutch images)
    find layout/blobs -size +100k | while read -r layer; do
        printf XXXX | dd of="$layer" bs=1 seek=5000 conv=notrunc status=none
    done
    refused "igest" hutch start --image oci:layout:busybox
    same "$(leftovers)$(hutch images)" "$before"
}

run_tests "$@"
