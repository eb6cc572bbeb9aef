#!/usr/bin/env bash
# Usage: sanitizer_reports.sh COMMAND...
# Runs a command on a rig, and fails if a sanitizer reported anything meanwhile, in any process.
set -eu
reports=$HUTCH_TEST_DIR/reports
mkdir "$reports"
export ASAN_OPTIONS=log_path=$reports/host UBSAN_OPTIONS=log_path=$reports/host

# hutch mounts this directory in each sandbox, and a FIFO can be written even on a read-only mount.
hash=$(sha256sum <"$HUTCH_TEST_BUILD/programs/$(uname -m)/guest")
guest_directory=$HUTCH_HOME/programs/${hash:0:16}
(umask 077 && mkdir -p "$guest_directory")
chmod 755 "$guest_directory"
export HUTCH_TEST_REPORTS=$HUTCH_TEST_DIR/reports.fifo
mkfifo -m 622 "$HUTCH_TEST_REPORTS"
ln "$HUTCH_TEST_REPORTS" "$guest_directory/.reports"

# The reader sees the end of the FIFO when this script closes its own descriptor.
exec {writer}<>"$HUTCH_TEST_REPORTS"
cat "$HUTCH_TEST_REPORTS" >"$reports/guest" {writer}>&- &
echo >&"$writer"
until [ -s "$reports/guest" ]; do sleep 0.01; done
status=0
"$@" {writer}>&- || status=$?
exec {writer}>&-
wait $!

if grep -rqE 'ERROR: |runtime error: ' "$reports"; then
    echo "A sanitizer reported an error:" >&2
    cat "$reports"/* >&2
    exit 1
fi
exit $status
