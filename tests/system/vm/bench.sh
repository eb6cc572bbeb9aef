#!/bin/bash
# Usage: run.sh BUILD_DIRECTORY bench.sh
# Compares hutch with bubblewrap for a normal user under systemd. Emulation makes some steps far
# dearer than others, so the ratios are only a rough guide to those of a real machine.
set -eu
# shellcheck source=tests/system/vm/session.sh
. /hutch/tests/system/vm/session.sh

describe_machine
as tester "the benchmark" "BENCH_QUICK=1 /hutch/bench/run.sh /hutch/build sandboxes embedded"
finish
