#!/usr/bin/env bash
# Usage: sanitizer_reports.sh asan_guest.sh COMMAND...
# Runs a command on the embedded rig, with a guest that is built with ASan. ASan cannot be linked
# statically, so a wrapper of the OCI runtime mounts that guest and its libraries in place of the
# usual one. A sandbox with a memory limit keeps the usual one, since ASan's memory would count.
set -eu
directory=$HUTCH_TEST_DIR/asan-guest
wrappers=$HUTCH_TEST_DIR/asan-runtimes
mkdir -p "$directory/.lib" "$wrappers"
cp "$HUTCH_TEST_BUILD/tests/asan-guest" "$directory/guest"
ln "$HUTCH_TEST_REPORTS" "$directory/.reports"
ldd "$directory/guest" | while read -r name _ path _; do
    if [[ $path == /* ]]; then cp "$path" "$directory/.lib/${name##*/}"; fi
done

cat >"$wrappers/swap.jq" <<'END'
if .linux.resources.memory.limit then .
else (.mounts[] | select(.destination == "/.hutch")).source = $directory end
END
for runtime in runc crun; do
    program=$(command -v $runtime) || continue
    cat >"$wrappers/$runtime" <<END
#!/bin/sh
case " \$* " in *" run --detach "*)
    jq --arg directory '$directory' -f '$wrappers/swap.jq' config.json >swapped && mv swapped config.json || exit
    if grep -qF '$directory' config.json; then : >'$wrappers/used'; fi
esac
exec '$program' "\$@"
END
    chmod +x "$wrappers/$runtime"
done

HUTCH_TEST_TRAITS="$HUTCH_TEST_TRAITS asan-guest" PATH=$wrappers:$PATH "$@"
[ -e "$wrappers/used" ] || { echo "No sandbox used the guest that is built with ASan." >&2 && exit 1; }
