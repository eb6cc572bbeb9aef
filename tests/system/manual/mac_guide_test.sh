#!/usr/bin/env bash
# Follows docs/guides/mac.md from top to bottom. Only the images and npm have stand-ins.
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"

project=$(cd "$(dirname "$0")/../../.." && pwd)
# shellcheck source=tests/support/manual.sh
. "$project/tests/support/manual.sh"
page=docs/guides/mac.md

make_npm() {
    mkdir "$scratch/stand-ins"
    cat >"$scratch/stand-ins/npm" <<'END'
#!/bin/sh
case $1 in
ci) rm -r node_modules && mkdir node_modules && id -u >node_modules/built-by ;;
run) exec httpd -f -p 127.0.0.1:3000 ;;
esac
END
    chmod 755 "$scratch/stand-ins/npm"
}

# A forward is ended once it has carried a page, as a person would end it with Ctrl-C.
hutch() {
    case $1 in
    doctor) command hutch "$@" --image "$busybox" ;;
    start) command hutch "${@/#node:22-slim/$busybox}" -v "$scratch/stand-ins:/opt/x:ro" ;;
    forward)
        command hutch "$@" &
        eventually curl --noproxy '*' -fo "$scratch/page" http://127.0.0.1:3000/node_modules/built-by
        kill $!
        ;;
    *) command hutch "$@" ;;
    esac
}

test_the_guide_ends_with_the_change_in_the_project() {
    make_npm
    mkdir node_modules
    echo macOS >node_modules/built-by
    echo node_modules >.gitignore
    eval "$(block $page 1)" >/dev/null
    eval "$(block $page 2)" >/dev/null
    eval "$(block $page 3)" >/dev/null
    same "$(cat "$scratch/page")" "$(id -u)"
    [ ! -e NOTES ]
    eval "$(block $page 4)" >"$scratch/printed" 2>&1
    has "$(cat "$scratch/printed")" +Fixed.
    same "$(cat NOTES node_modules/built-by)" $'Fixed.\nmacOS'
    same "$(hutch list -q)" ""
}

run_tests "$@"
