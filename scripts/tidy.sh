#!/bin/sh
# Runs clang-tidy on all C code. It needs nothing that is built, so CI runs it beside the tests.
set -eu
cd "$(dirname "$0")/.."

# shellcheck disable=SC2046 # a list of flags
find include src tests bench examples -name '*.c' -print0 | xargs -0 -P "$(getconf _NPROCESSORS_ONLN)" -I FILE \
    clang-tidy --quiet FILE -- -std=c11 -fno-caret-diagnostics -D_GNU_SOURCE -Iinclude -Isrc -Itests \
    -isystem /usr/share/include/llhttp \
    -DHUTCH_INSTALLED_SHIM='""' -DTESTS_DIRECTORY='""' $(pkg-config --cflags jansson libmd openssl libgit2 cmocka)
