#!/usr/bin/env bash
# Options, the files that hold them, and mistakes in both.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

hash_of() { hutch config "$@" | jq -r .configHash; }

test_every_verb_has_help_with_examples() {
    local verb
    for verb in run start exec shell spawn ps logs attach wait kill release cp forward stop destroy info list instructions pull images prune config schema doctor mcp serve; do
        has "$(hutch --help)" "  $verb "
        has "$(hutch $verb --help)" $'Examples:\n  hutch '$verb
    done
    has "$(hutch run --help | grep -A2 -e --volume | xargs -0)" "Widens access"
    [[ $(hutch --version) =~ ^hutch\ [0-9]+\.[0-9]+\.[0-9]+$ ]]
}

test_usage_errors_exit_125() {
    refused "verb" hutch
    refused "did you mean 'list'" hutch lsit
    refused "did you mean --image" hutch run --imgae host -- true
    refused "needs a value" hutch run --image -- true
    refused "takes no value" hutch run --keep=no -- true
    refused "put -- before" hutch run alpine ls
    refused "missing" hutch exec box
    refused "no flag --image" hutch exec --image host box -- true
    refused "does not take 'b'" hutch stop a b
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
    same "$(grep -o 'value of .' <<<"$err" | xargs)" "value of A value of B value of C"
    same "$(hutch config --env-file doubtful.env 2>&1 >/dev/null)" "$err"
}

test_relative_volume_is_a_path_from_the_callers_directory() {
    mkdir data && echo here >data/file
    same "$(hutch run --image host -v data:/d:ro -- cat /d/file)" here
    same "$(hash_of -v data:/d)" "$(hash_of -v "$PWD/data:/d")"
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
