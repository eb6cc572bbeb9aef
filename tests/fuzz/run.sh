#!/usr/bin/env bash
# Usage: run.sh BUILD_DIRECTORY SECONDS [TARGET...]
# Fuzzes each target from its corpus. A finding is left in the build as crash-*; once it is fixed,
# add it to the corpus with `base64 -w0`.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
cd "$1/tests"
seconds=$2
shift 2
[ $# -gt 0 ] || set -- "$here"/corpus/*

for target in "${@##*/}"; do
    mkdir -p "found/$target"
    count=0
    while read -r input; do
        count=$((count + 1))
        base64 -d <<<"$input" >"found/$target/seed$count"
    done <"$here/corpus/$target"
    echo "$target"
    "./fuzz_$target" -max_total_time="$seconds" -max_len=8192 -timeout=20 "found/$target" 2>"$target.log" ||
        { grep -v '^#[0-9]' "$target.log" | tail -n 60 && exit 1; }
    grep DONE "$target.log"
done
