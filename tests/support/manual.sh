# shellcheck shell=bash
# Reads blocks of code from the manual, so that tests can run them.
# shellcheck disable=SC2154 # the suite sets $project

# block PAGE N: prints the text of a page's Nth block of code.
block() {
    awk -v wanted="$2" '/^```/ { inside = !inside; count += inside; next } inside && count == wanted' "$project/$1" | grep ''
}
