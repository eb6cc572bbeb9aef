#!/usr/bin/env bash
# Checks that the headings of docs/troubleshooting.md quote messages that hutch still prints.
#
# A heading that is nothing but inline code quotes hutch, and NAME stands for a part that varies. A
# heading that quotes another program names it in parentheses after the code.
# shellcheck disable=SC2016 # backticks in single quotes are Markdown's
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

project=$(cd "$(dirname "$0")/../../.." && pwd)
page=$project/docs/troubleshooting.md

own_messages() { sed -n 's/^### `\([^`]*\)`$/\1/p' "$page"; }

# Prints each string of the source on a line, with adjacent literals joined as the compiler joins them.
# Comments and character constants are matched only so that they are skipped.
source_strings() {
    find "$project/src" -name '*.[ch]' -exec perl -0777 -ne '
        my $literal = qr/"(?:[^"\\\n]|\\.)*"/;
        while (m{/\*.*?\*/|\x27(?:[^\x27\\]|\\.)\x27|($literal(?:[\s\\]*$literal)*)}gs) {
            next unless defined $1;
            my $adjacent = $1;
            print map({ substr($_, 1, -1) =~ s/\\"/"/gr } $adjacent =~ /$literal/g), "\n";
        }' {} +
}

# pattern_of MESSAGE VARIABLE_PART: prints a regular expression for the message, with that one in the
# place of each NAME.
pattern_of() {
    local escaped
    # shellcheck disable=SC2001 # bash before 5.2 cannot put the match in a replacement
    escaped=$(sed 's/[][\.*^$+?(){}|]/\\&/g' <<<"$1")
    echo "${escaped//NAME/$2}"
}

# explained HEADING COMMAND...: the page has that heading, and the command fails with its message.
explained() {
    local heading=$1
    shift
    has $'\n'"$(own_messages)"$'\n' $'\n'"$heading"$'\n'
    refused "" "$@"
    grep -qE -- "$(pattern_of "$heading" '.+')" <<<"$err" || fail "'$err' does not match the heading '$heading'"
}

test_each_heading_quotes_a_string_of_the_source() {
    same "$(grep '^###' "$page" | or_none grep -vE '^### `[^`]+`( \([^()]+\))?$')" ""
    source_strings >literals
    own_messages >messages
    [ -s messages ] || fail "the page quotes no message of hutch's"
    local message
    while read -r message; do
        grep -qE -- "$(pattern_of "$message" '%[-.*0-9]*[a-z]+')" literals || echo "$message" >>stale
    done <messages
    [ ! -e stale ] || fail "no string in src/ matches these headings: $(cat stale)"
}

test_mistakes_with_ids_and_options_print_their_headings() {
    explained "there is no sandbox 'NAME' on the NAME engine" hutch exec box -- true
    start_box --network none
    explained "it exists with other options" start_box --network none --read-only
    explained "the NAME engine cannot honour option 'NAME'" hutch start --image host --storage 1Gi
    explained "the secret NAME has no value" env -u KEY hutch start --image host --allow-host api.test --secret KEY@api.test
    echo KEY=a-made-up-value >.env
    explained "the sandbox could read the secret NAME" env KEY=a-made-up-value hutch start --image host --secret KEY@api.test --review .
    explained "the volume's host path 'NAME' does not exist" hutch mcp --image host -v ./missing:/workspace
    explained "the network needs slirp4netns" env PATH="$PWD" "$(command -v hutch)" start --image host
}

test_a_conflict_prints_its_headings_and_the_remedy_works() {
    echo base >file
    start_box --network none --review .
    hutch exec box -- 'echo sandbox >file'
    echo host >file
    explained "it has unapplied changes" hutch destroy box
    explained "the host has changed NAME too, and the edits conflict" hutch apply box
    hutch apply --on-conflict sandbox box >/dev/null 2>&1
    same "$(cat file)" sandbox
    hutch destroy box
}

run_tests "$@"
