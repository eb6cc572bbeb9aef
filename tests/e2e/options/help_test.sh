#!/usr/bin/env bash
# The help of the command line and of its verbs.
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

options_page=$(cd "$(dirname "$0")/../../../docs" && pwd)/options.md

test_every_verb_has_help_with_examples() {
    local verb
    for verb in agent run start exec shell spawn ps logs attach wait kill release cp forward stop destroy info list instructions pull images prune config schema doctor mcp serve; do
        has "$(hutch --help)" "  $verb "
        has "$(hutch $verb --help)" $'Examples:\n  hutch '$verb
    done
    has "$(hutch run --help | grep -A2 -e --volume | xargs -0)" "Widens access"
    [[ $(hutch --version) =~ ^hutch\ [0-9]+\.[0-9]+\.[0-9]+$ ]]
}

# Prints the long flags that a help text on stdin lists.
listed_flags() { sed -nE 's/^  (-., |    )(--[a-z-]+).*/\2/p'; }

test_help_groups_the_verbs_and_the_flags() {
    local help flag
    has "$(hutch --help)" $'Run background processes:\n  spawn '
    help=$(hutch run --help)
    for flag in --image --review --volume --env --allow-host --network --interactive --tty; do
        has "$(head -n 23 <<<"$help" | listed_flags)" $flag
    done
    same "$(sed -n '/^Limits:/,/^$/p' <<<"$help" | listed_flags | xargs)" "--cpus --memory --pids-limit"
    same "$(hutch run --help-all | listed_flags | sort | uniq -d)" ""
    has "$(tail -n 1 <<<"$help")" "hutch run --help-all"
    same "$(hutch help run)" "$help"
    same "$(hutch run --help --no-such-flag -- true)" "$help"
}

test_help_leaves_out_what_the_engine_refuses() {
    local page engine key flag answer shown
    page=$(cat "$options_page")
    for engine in embedded apple docker podman kubernetes; do
        shown=$(hutch config --engine $engine --help | listed_flags)
        same "$(hutch config --help --engine $engine | listed_flags)" "$shown"
        same "$(HUTCH_ENGINE=$engine hutch config --help | listed_flags)" "$shown"
        # Each line has an option's key, its flag, and the first word of this engine's cell.
        awk -F ' *[|] *' -v engine="\`$engine\`" '
            $2 == "Key" { for (i = 3; i < NF; i++) if ($i == engine) column = i; next }
            $2 !~ /^`/ { next }
            !column { match($3, /--[a-z-]+/); flag[$2] = substr($3, RSTART, RLENGTH); next }
            { split($column, words, /[: ]/); print $2, flag[$2], words[1] }' <<<"$page" >cells
        has "$(cat cells)" refused
        while read -r key flag answer; do
            [[ $flag != --os && $flag != --transport && $flag != --secret-value ]] || continue
            if [ "$answer" = refused ]; then
                lacks "$engine $key"$'\n'"$shown"$'\n' $'\n'"$flag"$'\n'
            else
                has "$engine $key"$'\n'"$shown"$'\n' $'\n'"$flag"$'\n'
            fi
        done <cells
    done
    lacks "$(hutch run --engine kubernetes --help | listed_flags)" --secret
    has "$(hutch run --help-all | listed_flags)" --rosetta
    has "$(HUTCH_ENGINE=wrong hutch run --help | listed_flags)" --storage-class
}

test_help_leaves_out_what_the_verb_has_no_use_for() {
    same "$(hutch ps --help | listed_flags | xargs)" "--engine --json --help"
    same "$(hutch schema --help | listed_flags)" --help
    lacks "$(hutch shell --help)" --json
    lacks "$(hutch start --help)" --exec-env
    has "$(hutch start --help-all)" --exec-env
}

test_help_is_in_the_words_of_the_command_line() {
    local verb keys
    keys=$(hutch schema | jq -r '[.properties | keys[] | select(test("[A-Z]"))] | join("|")')
    for verb in $(hutch --help | sed -nE 's/^  ([a-z]+)  +[A-Z].*/\1/p'); do
        hutch "$verb" --help-all >help
        same "$(or_none grep -wE "$keys|guest|in JSON|.{101}.*" help)" ""
    done
    has "$(hutch run --help)" "Default: node:22-slim."
    has "$(hutch run --help | tr -s ' \n' ' ')" "Default: 5m."
}

run_tests "$@"
