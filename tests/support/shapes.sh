# shellcheck shell=bash
# Builds images that have the shapes of popular ones, on top of those of images.sh.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/images.sh
. "$(dirname "${BASH_SOURCE[0]}")/images.sh"

shapes=$HUTCH_TEST_DIR/images

# derive TAG OPTION...: tags busybox with another config.
derive() { umoci config --image "$shapes:busybox" --tag "$@"; }

# add_script TAG PATH LINE
add_script() {
    mkdir -p "layer/$(dirname "$2")"
    printf '#!/bin/sh\n%s\n' "$3" >"layer/$2"
    chmod 755 "layer/$2"
    add_layer "$shapes:$1" layer
}

# add_busybox_without TAG PATH...
add_busybox_without() {
    local tag=$1
    shift
    umoci new --image "$shapes:$tag"
    make_busybox_tree layer
    (cd layer && rm -r "$@")
    add_layer "$shapes:$tag" layer
    umoci config --image "$shapes:$tag" --config.env PATH=/bin
}

# add_host_programs TAG PROGRAM...: adds this machine's programs to busybox, with their libraries.
add_host_programs() {
    local tag=$1 program
    shift
    derive "$tag" --config.env PATH=/usr/bin:/bin
    mkdir -p layer/usr/bin
    for program; do
        cp "$program" layer/usr/bin/
        ldd "$program" | grep -o '/[^ ]*' | xargs cp --parents --dereference --target-directory layer
    done
    if [ -e layer/usr/bin/ping ]; then setcap cap_net_raw=ep layer/usr/bin/ping; fi
    tar -C layer --xattrs --xattrs-include=security.capability --owner=0 --group=0 -cf layer.tar .
    umoci raw add-layer --image "$shapes:$tag" layer.tar
    rm -rf layer layer.tar
}

build_shape() {
    case $1 in
    shell) derive shell --config.entrypoint /bin/sh ;;
    shell-c) derive shell-c --config.entrypoint /bin/sh --config.entrypoint -c ;;
    tool) derive tool --config.entrypoint stat --config.cmd --help ;;
    slow-tool)
        derive slow-tool --config.entrypoint /bin/tool
        add_script slow-tool bin/tool 'sleep 0.5; echo "unknown command $1" >&2; exit 2'
        ;;
    late-tool)
        derive late-tool --config.entrypoint /bin/tool
        add_script late-tool bin/tool 'until [ -e /tmp/quit ]; do sleep 0.1; done; rm /tmp/quit; exit 2'
        ;;
    relative)
        derive relative --config.entrypoint ./entry.sh --config.workingdir /app
        add_script relative app/entry.sh 'pwd >/tmp/entered; exec "$@"'
        ;;
    nested) derive nested --config.entrypoint env --config.workingdir /workspace/app ;;
    private-git)
        derive private-git
        mkdir -p layer/etc
        (umask 077 && echo '# a token' >layer/etc/gitconfig)
        echo 'app:x:777:777::/home/app:/bin/sh' >layer/etc/passwd
        add_layer "$shapes:private-git" layer
        ;;
    named-user)
        derive named-user --config.user agent
        mkdir -p layer/home
        mkdir -m 700 layer/home/agent{,/project}
        tar -C layer --owner=1000 --group=1000 -cf layer.tar home/agent
        umoci raw add-layer --image "$shapes:named-user" layer.tar
        rm -r layer layer.tar
        ;;
    numeric-user) derive numeric-user --config.user 65532:65532 ;;
    no-passwd) add_busybox_without no-passwd etc root home ;;
    no-tmp) add_busybox_without no-tmp tmp ;;
    no-shell)
        umoci new --image "$shapes:no-shell"
        mkdir -p layer/bin
        cp "$(command -v busybox)" layer/bin/echo
        ln layer/bin/echo layer/bin/env
        add_layer "$shapes:no-shell" layer
        umoci config --image "$shapes:no-shell" --config.env PATH=/bin
        ;;
    no-shell-tool)
        [ -e "$shapes/no-shell.built" ] || build_shape no-shell
        umoci config --image "$shapes:no-shell" --tag no-shell-tool --config.entrypoint /bin/echo
        ;;
    zstd)
        # The layer is new to the registry, which would otherwise offer its gzip form.
        derive before-zstd
        add_script before-zstd bin/zstd-layer true
        skopeo copy --quiet --dest-compress-format zstd "oci:$shapes:before-zstd" oci:recompressed:zstd
        skopeo copy --quiet --preserve-digests oci:recompressed:zstd "oci:$shapes:zstd"
        skopeo inspect --raw "oci:$shapes:zstd" | grep -q 'tar+zstd'
        ;;
    volume)
        derive volume --config.volume /data/ --config.label shape=volume
        add_script volume data/first true
        ;;
    deep-volume) derive deep-volume --config.volume /a/b ;;
    linked-guest)
        derive linked-guest
        # crun does not start a container if the link leads nowhere before the volume is mounted.
        mkdir -p layer/opt/tools/own
        ln -s /opt/tools/own layer/.hutch
        add_layer "$shapes:linked-guest" layer
        ;;
    deep)
        derive deep
        local i
        for i in {2..99}; do add_script deep "layers/$i" true; done
        ;;
    git) add_host_programs git /usr/bin/git ;;
    ping) add_host_programs ping /usr/bin/ping ;;
    esac
    touch "$shapes/$1.built"
}

# shape TAG: prints the reference of that image, which it builds and serves at the first call.
shape() {
    if [ ! -e "$shapes/$1.served" ]; then
        build_shape "$1" >&2
        [[ $HUTCH_TEST_IMAGES == oci:* ]] || skopeo copy --quiet --preserve-digests --dest-tls-verify=false \
            "oci:$shapes:$1" "docker://$HUTCH_TEST_IMAGES$1"
        touch "$shapes/$1.served"
    fi
    echo "$HUTCH_TEST_IMAGES$1"
}
