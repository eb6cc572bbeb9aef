#!/usr/bin/env bash
# The checks that keep the source in shape: the layers, and the limit on a stack frame. Each test
# plants a violation in a tree of its own.
# shellcheck disable=SC2016 # single quotes hold lines for other shells
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

project=$(cd "$(dirname "$0")/../../.." && pwd)

# These tests make no sandboxes.
destroy_all() { :; }

# add_source FILE [HEADER...] adds the includes to a file below src/, and makes the file if need be.
add_source() {
    local file=src/$1 header
    shift
    mkdir -p "$(dirname "$file")"
    touch "$file"
    for header; do echo "#include \"$header\"" >>"$file"; done
}

# Makes a small tree that obeys the project's own layers.
make_valid_tree() {
    rm -rf include src
    mkdir include src
    touch include/hutch.h
    cp "$project/src/layers.txt" src
    add_source base/text.h hutch.h
    add_source config/spec.h base/text.h
    add_source engine/engine.h config/spec.h
    add_source engine/apple/apple.h engine/engine.h
    add_source engine/docker/docker.h engine/engine.h
    add_source engine/registry.h engine/apple/apple.h engine/docker/docker.h
    add_source sandbox/start.h engine/registry.h
    add_source sandbox/start.c sandbox/start.h
    add_source sandbox/stop.h
    add_source sandbox/stop.c sandbox/stop.h sandbox/start.h
    add_source ops/file.h sandbox/start.h
    add_source cli/cli.h hutch.h base/text.h
    add_source programs/guest/guest.h base/text.h
    add_source programs/pages/main.c cli/cli.h
    "$project/scripts/check_layers.py" .
}

# check_fails WORDS expects the check to report exactly one problem, which contains WORDS.
check_fails() {
    run "$project/scripts/check_layers.py" .
    same "$status" 1
    has "$err" "$1"
    lacks "$err" $'\n'
}

# forbids FILE HEADER REASON
forbids() {
    make_valid_tree
    add_source "$1" "$2"
    check_fails "$1 includes $2, but $3"
}

test_an_include_may_not_point_up() {
    forbids config/parse.c sandbox/stop.h "sandbox/ is above config/. Move the shared code down"
    forbids engine/docker/create.c engine/registry.h "engine/registry is above engine/docker/"
    forbids ops/exec.c programs/guest/guest.h "programs/guest/ is above ops/"
}

test_an_engine_may_not_include_another() {
    forbids engine/docker/create.c engine/apple/apple.h "engine/apple/ is beside engine/docker/"
}

test_a_front_end_includes_only_the_public_header_and_base() {
    forbids cli/main.c sandbox/start.h "cli/ may include only hutch, base/"
    forbids server/rpc.c config/spec.h "server/ may include only hutch, base/"
    forbids workspace/other_tool.c ops/file.h "workspace/ may include only hutch, base/"
}

test_an_exception_covers_one_include() {
    make_valid_tree
    echo "allow workspace/tool.c ops/file.h" >>src/layers.txt
    add_source workspace/tool.c ops/file.h sandbox/start.h
    check_fails "workspace/tool.c includes sandbox/start.h"
}

test_a_separate_program_may_not_include_the_library() {
    forbids programs/guest/main.c config/spec.h "programs/guest/ may include only"
    forbids programs/shim/main.c cli/cli.h "programs/shim/ may include only"
}

test_other_spellings_of_an_include_are_checked_too() {
    make_valid_tree
    add_source config/parse.c ../sandbox/stop.h
    check_fails "config/parse.c includes sandbox/stop.h"
    echo '#  include <sandbox/start.h>' >src/config/parse.c
    check_fails "config/parse.c includes sandbox/start.h"
}

test_two_modules_may_not_include_each_other() {
    make_valid_tree
    add_source sandbox/start.c sandbox/stop.h
    check_fails "Include cycle: sandbox/start.c includes sandbox/stop.h; sandbox/stop.c includes sandbox/start.h. Move"
}

test_modules_may_not_form_a_ring() {
    make_valid_tree
    add_source sandbox/open.h sandbox/stop.h
    add_source sandbox/start.c sandbox/open.h
    check_fails "sandbox/open.h includes sandbox/stop.h; sandbox/stop.c includes sandbox/start.h; sandbox/start.c includes sandbox/open.h"
}

test_every_source_file_needs_a_layer() {
    make_valid_tree
    add_source engine/new/new.c
    check_fails "engine/new/new.c is in no layer. Move it, or add its folder to src/layers.txt."
}

test_a_folder_holds_fewer_than_30_files() {
    make_valid_tree
    mkdir src/review
    touch src/review/{1..15}.c src/review/{1..14}.h
    "$project/scripts/check_layers.py" .
    touch src/review/15.h
    check_fails "review/ holds 30 source files"
}

# Runs .ci/run with stand-ins for all that it calls. Prints "TARGET CMAKE_FLAGS" for each call of make.
calls_of_make_in_ci() {
    mkdir -p ci/{.ci,scripts,bin}
    cp "$project/.ci/run" ci/.ci
    echo '#!/bin/sh' | tee ci/scripts/deps.sh >ci/scripts/tools.sh
    printf '#!/bin/sh\necho "$1 $CMAKE_FLAGS"\n' >ci/bin/make
    chmod +x ci/scripts/* ci/bin/make
    PATH=$PWD/ci/bin:$PATH CMAKE_FLAGS='' ci/.ci/run
}

test_ci_checks_the_layers() {
    has "$(calls_of_make_in_ci)" $'\nlint-quick '
    has "$(calls_of_make_in_ci)" $'\ntidy '
    has "$(MAKEFLAGS='' make --dry-run -C "$project" lint-quick)" scripts/lint.sh
    make_valid_tree
    add_source stray.c
    cp -r "$project/scripts" .
    run scripts/lint.sh
    same "$status $err" "1 stray.c is in no layer. Move it, or add its folder to src/layers.txt."
}

# compile_function_with_frame BYTES compiles src/base/planted.c as the library's build would.
compile_function_with_frame() {
    echo "void use(char *bytes); void planted(void) { char bytes[$1]; use(bytes); }" >src/base/planted.c
    (cd build && eval "$(jq -r '.[] | select(.file | endswith("/planted.c")).command' compile_commands.json)")
}

test_ci_rejects_a_stack_frame_of_over_16_kb_in_the_library() {
    [[ $(cc --version) != *clang* ]] || not_applicable "the limit is checked with GCC"
    has "$(calls_of_make_in_ci)" $'\ntest -DHUTCH_WERROR=ON'
    has "$(MAKEFLAGS='' CMAKE_FLAGS=-DHUTCH_WERROR=ON make --dry-run -C "$project" developer)" -DHUTCH_WERROR=ON

    cp -r "$project"/{CMakeLists.txt,cmake,include,packaging,src} .
    touch src/base/planted.c
    cmake -S . -B build -G 'Unix Makefiles' -DCMAKE_C_COMPILER=cc -DHUTCH_WERROR=ON >/dev/null
    compile_function_with_frame 16000
    run compile_function_with_frame 16400
    same "$status" 1
    has "$err" "-Werror=frame-larger-than"
}

run_tests "$@"
