# shellcheck shell=bash
# The verbs that inject faults, for a rig that puts a wrapper in front of its engine's program.

break_inspect() { touch "$HUTCH_TEST_DIR/denied"; }
mend_inspect() { rm -f "$HUTCH_TEST_DIR/denied"; }

# Prints the options that give a sandbox an engine that never answers.
hanging_options() {
    printf '#!/bin/sh\nexec sleep 600\n' >"$HUTCH_TEST_DIR/hanging"
    chmod +x "$HUTCH_TEST_DIR/hanging"
    jq -cn --arg path "$HUTCH_TEST_DIR/hanging" '{containerBinary: $path}'
}
