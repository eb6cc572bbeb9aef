# shellcheck shell=bash
# The faults of a rig whose engine is a program behind a wrapper.

break_inspect() { touch "$HUTCH_TEST_DIR/denied"; }
mend_inspect() { rm -f "$HUTCH_TEST_DIR/denied"; }

hanging_options() {
    printf '#!/bin/sh\nexec sleep 600\n' >"$HUTCH_TEST_DIR/hanging"
    chmod +x "$HUTCH_TEST_DIR/hanging"
    jq -cn --arg path "$HUTCH_TEST_DIR/hanging" '{containerBinary: $path}'
}
