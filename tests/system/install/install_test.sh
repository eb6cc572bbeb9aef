#!/usr/bin/env bash
# Tests what `make install` and the .deb put on a machine, from outside the checkout.
# shellcheck disable=SC2016 # single quotes hold lines for other shells
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

project=$(cd "$(dirname "$0")/../../.." && pwd)
# shellcheck source=tests/support/manual.sh
. "$project/tests/support/manual.sh"
clone=$HUTCH_TEST_DIR/clone
prefix=$HUTCH_TEST_DIR/prefix

# The tests run in the order of their names. The clone includes uncommitted changes.
test_a_clone_installs_and_runs_a_command() {
    mkdir origin
    tar -C "$project" --exclude=./build --exclude=./.git --exclude=node_modules -c . | tar -C origin -x
    (cd origin && git init -q && git add . && git -c user.name=test -c user.email=test@localhost commit -qm all)
    git clone -q "file://$PWD/origin" "$clone"
    (cd "$clone" && export PREFIX=$prefix DESTDIR=$scratch/work/staged && eval "$(block docs/install.md 1 | grep PREFIX)") >/dev/null
    mv "staged$prefix" "$prefix"
    same "$(find staged -type f)" ""
    same "$("$prefix/bin/hutch" run --image host -- echo ok)" ok
    same "$(find "$HUTCH_HOME/programs" -name hutch-shim)" ""
}

test_library_links_by_pkg_config_and_cmake() {
    local library example
    library=$(find "$prefix" -name libhutch.so)
    has "$(readelf -d "$library")" "[libhutch.so.0]"
    same "$(nm -D --defined-only "$library" | awk '{ print $3 }' | sort)" \
        "$(tr '\n' ' ' <"$prefix/include/hutch.h" | grep -o 'HUTCH_API [^;(]*hutch_[a-z_]*(' | grep -o '[a-z_]*($' | tr -d '(' | sort)"
    same "$(nm -g --defined-only "${library%.so}.a" | awk 'NF == 3 && $3 !~ /^hutch_/')" ""
    cc -std=c99 -pedantic -Wall -Wextra -Werror -fsyntax-only "$prefix/include/hutch.h"
    export PKG_CONFIG_LIBDIR=${library%/*}/pkgconfig LD_LIBRARY_PATH=${library%/*}
    for example in "$project"/examples/*.c; do
        cp "$example" program.c
        eval "$(block docs/c-api.md 1)"
        ./a.out >/dev/null
    done
    unset LD_LIBRARY_PATH
    # shellcheck disable=SC2046 # a list of flags
    cc program.c $(pkg-config --cflags hutch) -Wl,-Bstatic $(pkg-config --static --libs hutch) -Wl,-Bdynamic
    ./a.out >/dev/null
    { echo 'cmake_minimum_required(VERSION 3.18)' && echo 'project(p C)' && block docs/c-api.md 2; } >CMakeLists.txt
    cmake -B build -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
    cmake --build build >/dev/null
    build/program >/dev/null
}

# hutch-standalone, and so the npm package, carries this build of hutch-git.
test_standalone_git_helper_needs_only_the_c_library() {
    cmake --build "$clone/build" --target git_standalone >/dev/null
    local helper=$clone/build/programs/standalone/hutch-git
    same "$(readelf -d "$helper" | grep NEEDED | grep -v 'libc\.so\|ld-linux' || true)" ""
    # This is a request for hunks, as src/wire/git.h describes it.
    same "$(printf '\0\0\0\24hunks\0\0\0\0\0\0\1\0\0a\n\0b\n\0' | "$helper" | tail -c +6)" $'@@ -1 +1 @@\n-a\n+b'
    "$project/packaging/licenses.sh" "$clone/build" licenses
    has "$(cat licenses/libgit2/*)" "the libgit2 contributors"
}

test_pages_and_completions_know_the_verbs_flags_and_ids() {
    start_box
    mandoc -T lint -W error "$prefix"/share/man/man1/*
    has "$(mandoc -T ascii "$prefix/share/man/man1/hutch-run.1" | sed 's/.\x08//g')" "--cap-drop CAP"
    local line expected
    while IFS='|' read -r line expected; do
        same "$(bash -c '. "$0"; COMP_WORDS=($1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _hutch; echo "${COMPREPLY[@]}"' \
            "$prefix/share/bash-completion/completions/hutch" "$line")" "$expected"
        has "$(zsh_completes "$line")" "${line% *} $expected"
    done <<'END'
hutch des|destroy
hutch run --cap-d|--cap-drop
hutch exec b|box
hutch exec -u root b|box
END
}

# zsh_completes LINE prints the line as zsh leaves it after a tab.
zsh_completes() {
    zsh -fc 'zmodload zsh/zpty; zpty inner zsh -f
        zpty -w inner "fpath+=($1); autoload compinit; compinit -uD; show() { print -r -- \"<\$BUFFER>\" >line; exit }; zle -N show; bindkey ^T show; print ready\$?"
        zpty -r inner seen "*ready0*"
        zpty -wn inner "$2$3"
        while zpty -r inner seen; do :; done' zsh "$prefix/share/zsh/site-functions" "$1" $'\t\x14'
    cat line
}

# The package is installed on an overlay of this machine, which disappears with the mount namespace.
test_the_deb_installs_runs_a_command_and_is_removed() {
    (cd "$clone" && eval "$(block docs/install.md 1 | grep -v PREFIX)") >/dev/null
    has "$(dpkg-deb --field "$clone"/build/hutch_*.deb Depends)" libgit2
    unshare --mount sh -ec 'mount -t tmpfs layers "$PWD"; cd "$PWD"
        for place in /usr /etc /var/lib /var/log /var/cache; do
            mkdir -p ".$place/upper" ".$place/work"
            mount -t overlay overlay -o "lowerdir=$place,upperdir=$PWD$place/upper,workdir=$PWD$place/work" $place
        done
        mkdir -p /etc/apparmor.d/abi; touch /etc/apparmor.d/abi/4.0
        printf "#!/bin/sh\nexit 1\n" >aa-enabled; chmod +x aa-enabled; PATH=$PWD:$PATH
        dpkg --install "$0"/build/hutch_*.deb >/dev/null
        /usr/bin/hutch run --image host -- echo ok
        grep -o /usr/libexec/hutch/hutch-shim /etc/apparmor.d/hutch | xargs ls
        dpkg --remove hutch >/dev/null
        [ ! -e /usr/bin/hutch ] && [ ! -L /etc/apparmor.d/hutch ]' "$clone" >"$scratch/printed"
    same "$(cat "$scratch/printed")" $'ok\n/usr/libexec/hutch/hutch-shim'
}

run_tests "$@"
