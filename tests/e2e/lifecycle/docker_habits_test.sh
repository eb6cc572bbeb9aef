#!/usr/bin/env bash
# What people type out of habit from Docker: run --rm, several ids, list -q with labels, and the flags of build.
# shellcheck disable=SC2046 # the words of `hutch list -q` are meant to be split
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

start() { hutch start --image host --network none "$@" >/dev/null; }
statuses() { hutch list --json | jq -r 'map("\(.id)=\(.status)") | join(" ")'; }

test_run_rm_leaves_nothing() {
    same "$(hutch run --rm --image host -- echo ok)" ok
    same "$(hutch run --rm --id new --image host -- echo ok)" ok
    same "$(leftovers)" ""
}

test_run_rm_is_refused_where_the_sandbox_would_stay() {
    refused "--rm contradicts --keep" hutch run --rm --keep --image host -- true
    refused "--rm cannot go with --review" hutch run --rm --review .:/workspace --image host -- true
    start --id box
    hutch stop box
    refused "'box' exists already" hutch run --rm --id box --image host --network none -- true
    same "$(statuses)" box=stopped
}

test_stop_and_destroy_take_several_ids() {
    start --id a
    start --id b
    start --id c
    hutch stop a c
    same "$(statuses)" "a=stopped b=running c=stopped"
    same "$(hutch stop --json b)" '{"id":"b","status":"stopped","found":true}'
    same "$(hutch destroy --json a gone b | jq -c 'map([.id, .status, .found])')" \
        '[["a","destroyed",true],["gone","destroyed",false],["b","destroyed",true]]'
    same "$(statuses)" c=stopped
}

test_one_failure_does_not_spare_the_others() {
    mkdir project
    start --id edited --review project:/workspace
    hutch exec edited -- touch new
    start --id plain
    run hutch destroy --json edited '' plain
    same $status 125
    same "$(jq -c 'map([.id, .error.code // .status])' <<<"$out")" '[["edited","unapplied_changes"],["","invalid"],["plain","destroyed"]]'
    start --id plain
    refused "edited: " hutch destroy edited plain
    same "$(hutch list -q)" edited
}

test_reset_takes_several_ids_and_fails_for_a_missing_one() {
    start --id a
    start --id b
    hutch exec a -- touch new
    hutch exec b -- touch new
    run hutch reset --json a gone b
    same $status 125
    same "$(jq -c 'map([.id, .error.code // .status])' <<<"$out")" '[["a","stopped"],["gone","not_found"],["b","stopped"]]'
    same "$(hutch exec a -- ls)$(hutch exec b -- ls)" ""
    refused "gone" hutch reset gone
}

test_build_takes_arguments_from_the_environment() {
    # shellcheck disable=SC2016 # the builder expands these
    printf '%s\n' 'FROM scratch' 'ARG GIVEN=a COPIED=b UNSET=c' 'COPY busybox /bin/sh' 'ENV SEEN=$GIVEN,$COPIED,$UNSET' >Dockerfile
    cp "$(command -v busybox)" .
    COPIED='y=z' run hutch build --quiet --tag built --build-arg GIVEN=x --build-arg COPIED --build-arg UNSET .
    same "$status $err" "0 "
    same "$out" "$(hutch images --json | jq -r '.[] | select(.reference // "" | contains("built")) | .digest')"
    # shellcheck disable=SC2016 # the sandbox expands this
    same "$(hutch run --image built --network none -- 'echo $SEEN')" x,y=z,c
    hutch images rm built
    refused "give one with -t" hutch build .
    refused "only once" hutch build -t one -t two .
    refused "K or K=V" hutch build -t built --build-arg =x .
}

test_build_shows_its_output_without_control_characters() {
    printf 'a\tb\033]0;title\a\r\nhalf\rdone\0\xff caf\xc3\xa9\n' >noise
    printf '%s\n' "FROM ${HUTCH_TEST_IMAGES}busybox" 'COPY noise /' 'RUN cat /noise' >Dockerfile
    run hutch build --json --network none -t noisy .
    has "$(jq -r .reference <<<"$out")" noisy
    has "$err" $'a\tb\\x1b]0;title\\x07\nhalf\ndone\\x00\xef\xbf\xbd caf\xc3\xa9\n'
    hutch images rm noisy
}

test_list_keeps_those_with_every_label() {
    start --id a -l team=ci -l 'note=x=y z'
    start --id b -l team=web -l empty
    start --id c
    same "$(hutch list -q | xargs)" "a b c"
    same "$(hutch list -q --label team | xargs)" "a b"
    same "$(hutch list -q -l team -l 'note=x=y z')" a
    same "$(hutch list -q -l team=web -l note)$(hutch list -q -l team=)$(hutch list -q -l tea)" ""
    same "$(hutch list -q --json -l empty=)" '["b"]'
    same "$(hutch list --json -l team=ci | jq -r '.[].id')" a
    same "$(hutch list -l team=web | cut -d' ' -f1 | xargs)" "ID b"
    refused "K or K=V" hutch list -q --label ''
}

test_destroy_takes_whatever_list_prints() {
    local id
    for id in 'two words' '*' --force $'line\nbreak' 'café'; do start --id="$id" -l doomed; done
    start --id two
    touch two
    hutch destroy $(hutch list -q --label doomed)
    same "$(statuses)" two=running
    run hutch destroy $(hutch list -q --label doomed)
    same "$status $err" "0 hutch: no id was given, so nothing was done"
    same "$(hutch stop --json)" "[]"
    same "$(statuses)" two=running
}

test_list_never_prints_a_word_that_means_another_sandbox() {
    start --id a-b --name other
    start --id 'a b' -l doomed
    refused "'a b' is left out" hutch list -q --label doomed
}

run_tests "$@"
