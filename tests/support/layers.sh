# shellcheck shell=bash
# Looks at the embedded engine's checkpoints and their layers.

checkpoint_file() { echo "$HUTCH_HOME/embedded/checkpoints/$(printf %s "$1" | sha256sum | cut -c-64).json"; }
layer_count() { find "$HUTCH_HOME/embedded/layers" -mindepth 1 -maxdepth 1 -type d | wc -l; }

# Stops "box", and saves it as "saved" until all layers of that checkpoint but the lowest have just been merged.
save_until_merged() {
    hutch stop box
    hutch checkpoint box saved || return
    for _ in {1..7}; do
        hutch checkpoint box saved || return
        [ "$(jq '.layers | length' "$(checkpoint_file saved)")" != 2 ] || return 0
    done
    fail "the layers were never merged"
}
