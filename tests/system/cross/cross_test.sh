#!/usr/bin/env bash
# Tests the builds for macOS and for arm64, which zig makes.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"

project=$(cd "$(dirname "$0")/../../.." && pwd)
build=$HUTCH_TEST_DIR/macos

# stub NAME SYMBOL... writes a text stub of a macOS library that exports those symbols.
stub() {
    local name=$1 symbols
    shift
    symbols=$(printf '_%s\n' "$@" | sort -u | paste -sd,)
    printf '%s\n' '--- !tapi-tbd' 'tbd-version: 4' 'targets: [ arm64-macos ]' "install-name: /usr/lib/lib$name.dylib" \
        'exports:' '  - targets: [ arm64-macos ]' "    symbols: [ $symbols ]" ... >"stubs/lib$name.tbd"
}

# There are no macOS builds of the libraries here, so their headers and a list of their symbols stand
# in. The result links, but cannot run.
stub_library() {
    local name=$1 library
    shift
    library=$(cc -print-file-name="lib${name#lib}.so")
    cp -r "${@/#//usr/include/}" stubs/
    # shellcheck disable=SC2046 # a list of symbols
    stub "${name#lib}" $(nm -D --defined-only "$library" | awk '$2 == "T" { sub(/@.*/, "", $3); print $3 }')
    printf 'Name: %s\nDescription: stub\nVersion: %s\nCflags: -I%s\nLibs: -L%s -l%s\n' "$name" \
        "$(pkg-config --modversion "$name")" "$PWD/stubs" "$PWD/stubs" "${name#lib}" >"stubs/$name.pc"
}

test_1_library_and_command_line_link_for_macos() {
    mkdir stubs
    stub_library jansson jansson.h jansson_config.h
    stub_library libmd sha1.h sha2.h sha256.h
    stub_library cmocka cmocka.h
    stub_library libgit2 git2.h git2
    stub_library libssl openssl
    stub_library libcrypto openssl
    # Debian keeps the headers that depend on the CPU apart.
    find /usr/include/*-linux-gnu -path '*/openssl/*' -exec cp {} stubs/openssl \;
    cp "$(pkg-config --variable=pcfiledir openssl)/openssl.pc" stubs
    sed -i '/dir=/d' stubs/openssl.pc
    local tool
    printf '#!/bin/sh\nexec zig cc -target aarch64-macos -L%q/stubs "$@"\n' "$PWD" >zig-cc
    for tool in ar ranlib; do printf '#!/bin/sh\nexec zig %s "$@"\n' $tool >"zig-$tool"; done
    printf '#!/bin/sh\necho "$@" >>%q/install-names\n' "$PWD" >install_name_tool
    chmod +x zig-* install_name_tool
    PKG_CONFIG_LIBDIR=$PWD/stubs cmake -S "$project" -B "$build" -DHUTCH_WERROR=ON -DCMAKE_SYSTEM_NAME=Darwin \
        -DCMAKE_SYSTEM_PROCESSOR=arm64 -DCMAKE_C_COMPILER="$PWD/zig-cc" -DCMAKE_AR="$PWD/zig-ar" \
        -DCMAKE_RANLIB="$PWD/zig-ranlib" -DCMAKE_INSTALL_NAME_TOOL="$PWD/install_name_tool" \
        -DCMAKE_INSTALL_PREFIX=/usr/local -DHUTCH_DEVELOPER=ON >/dev/null
    cmake --build "$build" -j 2 >/dev/null
    # These bytes begin a 64-bit Mach-O file for arm64.
    same "$(od -An -tx1 -N8 "$build/hutch" | xargs)" "cf fa ed fe 0c 00 00 01"
    same "$(od -An -tx1 -N8 "$build/libhutch.dylib" | xargs)" "cf fa ed fe 0c 00 00 01"
    same "$(od -An -tx1 -N8 "$build/tests/contract" | xargs)" "cf fa ed fe 0c 00 00 01"
    # A program finds the installed library by this name, with no rpath.
    DESTDIR=$PWD/staged cmake --install "$build" >/dev/null
    has "$(cat install-names)" "-id /usr/local/lib/libhutch.0.dylib"
}

# qemu-user has no subreapers, renumbers real-time signals, and shares no memory after vfork. So tests
# of escaping trees, of signals' names and of commands that fail to start are left out.
test_2_arm64_guest_runs_commands_under_qemu() {
    hutch pull "$busybox" >/dev/null
    mkdir -m 755 emulated bin
    cp "$build/programs/aarch64/guest" "$(command -v qemu-aarch64-static)" emulated
    cat >bin/docker <<END
#!/bin/bash
words=()
for word; do
    case \$word in
    /.hutch/guest) words+=(/emulated/qemu-aarch64-static /emulated/guest) ;;
    --detach) words+=(--detach --volume=$PWD/emulated:/emulated:ro) ;;
    *) words+=("\$word") ;;
    esac
done
exec $(command -v docker) "\${words[@]}"
END
    chmod +x bin/docker
    PATH=$PWD/bin:$PATH
    box --network none
    has "$(inside ps -o args)" "qemu-aarch64-static /emulated/guest attach"
    "$HUTCH_TEST_BUILD/tests/contract" 'command_'{keeps,own,argv_is,missing,long,env,in_many}'*' \
        'io_'{stdin,result,bytes,merged,large}'*' 'tree_'{timeout,frees,left,server}'*' lifecycle_restart'*'
}

run_tests "$@"
