#!/usr/bin/env bash
# make install, and the examples built against what it installed.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../support/check.sh"

project=$(cd "$(dirname "$0")/../.." && pwd)

test_installed_cli_library_and_examples_work() {
    cp -r "$project"/{CMakeLists.txt,Makefile,cmake,include,src} .
    make install PREFIX="$PWD/prefix" >/dev/null
    rm -r build
    same "$(prefix/bin/hutch run --image host -- echo ok)" ok
    same "$(find "$HUTCH_HOME" -name hutch-shim)" ""

    local library example
    library=$(find "$PWD/prefix" -name libhutch.so)
    same "$(nm -D --defined-only "$library" | awk '{ print $3 }' | sort)" \
        "$(tr '\n' ' ' <include/hutch.h | grep -o 'HUTCH_API [^;(]*hutch_[a-z_]*(' | grep -o '[a-z_]*($' | tr -d '(' | sort)"
    same "$(nm -g --defined-only "${library%.so}.a" | awk 'NF == 3 && $3 !~ /^hutch_/')" ""
    cc -std=c99 -pedantic -Wall -Wextra -Werror -fsyntax-only prefix/include/hutch.h
    export PKG_CONFIG_PATH=${library%/*}/pkgconfig LD_LIBRARY_PATH=${library%/*}
    for example in "$project"/examples/*.c; do
        # shellcheck disable=SC2046 # a list of flags
        cc "$example" $(pkg-config --cflags --libs hutch) -o example
        ./example >/dev/null
    done
}

run_tests "$@"
