# shellcheck shell=bash
# Builds the test images as tags of one OCI layout, with no network.

# add_layer LAYOUT:TAG DIRECTORY
add_layer() {
    tar -C "$2" --owner=0 --group=0 -cf "$2.tar" .
    umoci raw add-layer --image "$1" "$2.tar"
    rm -rf "$2" "$2.tar"
}

make_busybox_tree() {
    local tree=$1 applet
    mkdir -p "$tree"/{bin,etc,home/agent,root,tmp}
    chmod 1777 "$tree/tmp"
    cp "$(command -v busybox)" "$tree/bin/busybox"
    for applet in $(busybox --list); do
        [ "$applet" = busybox ] || ln -s busybox "$tree/bin/$applet"
    done
    printf '%s\n' root:x:0:0::/root:/bin/sh agent:x:1000:1000::/home/agent:/bin/sh >"$tree/etc/passwd"
    printf '%s\n' root:x:0: agent:x:1000: staff:x:50:agent >"$tree/etc/group"
    # Like Debian's, this profile drops the image's PATH in a login shell.
    echo 'PATH=/bin' >"$tree/etc/profile"
}

# make_images LAYOUT
make_images() {
    local layout=$1 tree=$1.tree
    umoci init --layout "$layout"
    umoci new --image "$layout:busybox"
    make_busybox_tree "$tree"
    add_layer "$layout:busybox" "$tree"
    umoci config --image "$layout:busybox" --config.env PATH=/opt/x:/bin --config.env LAYER=image \
        --config.env FROM_IMAGE=yes
    umoci config --image "$layout:busybox" --tag user --config.user agent
    umoci config --image "$layout:busybox" --tag entrypoint --config.entrypoint /bin/sh \
        --config.entrypoint -c --config.entrypoint 'echo "$@" >/tmp/entered; exec "$@"' \
        --config.entrypoint entrypoint

    umoci new --image "$layout:shell-less"
    mkdir -p "$tree"/{bin,workspace}
    cp "$(command -v busybox)" "$tree/bin/echo"
    ln "$tree/bin/echo" "$tree/bin/sleep"
    ln "$tree/bin/echo" "$tree/bin/cat"
    add_layer "$layout:shell-less" "$tree"
}
