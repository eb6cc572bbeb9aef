#!/usr/bin/env bash
# Usage: sanitizer_reports.sh asan_guest.sh COMMAND...
# Runs a command on the embedded rig, with a guest that is built with ASan. ASan cannot be linked
# statically, so that guest and its libraries go beside the usual one, and a script takes the usual
# one's place. A sandbox with a memory limit keeps the usual one, since ASan's memory would count.
set -eu
usual=$HUTCH_TEST_BUILD/programs/$(uname -m)/guest
hash=$(sha256sum <"$usual")
directory=$HUTCH_HOME/programs/${hash:0:16}
mkdir -p "$directory"/.{lib,asan,usual}
cp "$HUTCH_TEST_BUILD/tests/asan-guest" "$directory/.asan/guest"
cp "$usual" "$directory/.usual/guest"
cp "$(command -v busybox)" "$directory/.lib/sh"
ldd "$HUTCH_TEST_BUILD/tests/asan-guest" | while read -r name _ path _; do
    if [[ $path == /* ]]; then cp "$path" "$directory/.lib/${name##*/}"; fi
done

cat >"$directory/guest" <<'END'
#!/.hutch/.lib/sh
for file in /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes; do
    [ -e $file ] && read -r limit <$file
done
[ "${limit-max}" = max ] || [ ${#limit} -gt 15 ] || exec /.hutch/.usual/guest "$@"
echo "The guest with ASan starts." >/.hutch/.reports
exec /.hutch/.asan/guest "$@"
END
# hutch writes its guest anew unless the file has the right size.
truncate --reference "$usual" "$directory/guest"
chmod 755 "$directory/guest"

HUTCH_TEST_TRAITS="$HUTCH_TEST_TRAITS asan-guest" "$@"
grep -q ASan "$HUTCH_TEST_DIR/reports/guest" || { echo "No sandbox used the guest that is built with ASan." >&2 && exit 1; }
