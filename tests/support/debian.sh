# shellcheck shell=bash
# Builds Debian trees and images from the package mirror.

# debian_tar FILE OPTION...: makes a Debian tree from this machine's package sources, unless FILE exists.
debian_tar() {
    local file=$1
    shift
    [ ! -s "$file" ] || return 0
    # shellcheck disable=SC2046 # a list of files
    mmdebstrap --quiet --format=tar --skip=output/mknod --aptopt="$(apt-config dump Acquire)" "$@" \
        "" "$file.new" $(find /etc/apt -size +0 \( -name '*.list' -o -name '*.sources' \))
    mv "$file.new" "$file"
}

# debian_image LAYOUT:TAG: makes an image from the tree that the suite "debian-tree" has made.
debian_image() {
    umoci init --layout "${1%:*}"
    umoci new --image "$1"
    umoci raw add-layer --image "$1" "$HUTCH_TEST_BUILD/tests/debian.tar"
}
