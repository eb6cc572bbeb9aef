#!/usr/bin/env bash
# Usage: with_machine.sh COMMAND...
# Runs the command as root, after setting up the machine of a normal user who has the three agents. It needs private
# mounts and a private network. $HUTCH_TEST_MACHINE then names a directory with these entries:
#   bin/           hutch, the agents, node, and as-user, which runs a command as that user
#   node_modules/  the agents' packages
#   tls.key, tls.crt, authority.crt
#                  for the test's own servers, which have the names of the real APIs and of npm's registry
set -eu
support=$(cd "$(dirname "$0")/../../support" && pwd)
# shellcheck source=tests/support/images.sh
. "$support/images.sh"
# shellcheck source=tests/support/registry.sh
. "$support/registry.sh"
# shellcheck source=tests/support/users.sh
. "$support/users.sh"

API_HOSTS=(api.anthropic.com api.openai.com generativelanguage.googleapis.com)
packages=$HUTCH_TEST_BUILD/clients/node_modules
node_prefix=$(dirname "$(dirname "$(realpath "$(command -v node)")")")

add_user() {
    { cat /etc/passwd && echo "tester:x:$USER_ID:$USER_ID::$machine:/bin/sh"; } >passwd
    echo tester:200000:65536 >subids
    mount --bind passwd /etc/passwd
    mount --bind subids /etc/subuid
    mount --bind subids /etc/subgid
    printf '#!/bin/sh\nexec setpriv --reuid %s --regid %s --clear-groups "$@"\n' $USER_ID $USER_ID >bin/as-user
    chmod +x bin/as-user
}

# The user may have no right to enter the directories in which the build and Node.js lie.
add_programs() {
    cp "$HUTCH_TEST_BUILD/hutch" bin
    mkdir node_modules
    mount --bind -o ro "$packages" node_modules
    # The package's install script would only link this program into place.
    ln -s "$machine"/node_modules/@anthropic-ai/claude-code-linux-*/claude bin/claude
    ln -s "$machine"/node_modules/.bin/{codex,gemini} bin
    # Under /usr, Node.js is part of the image "host", together with the libraries that lie beside it.
    mount --bind -o ro "$node_prefix" /usr/src
    ln -s /usr/src/bin/node bin
}

# The network has no way out, so its addresses can be ones that count as public.
add_hosts() {
    ip route replace local 198.20.0.0/24 dev lo
    printf '%s\n' '127.0.0.1 localhost' "198.20.0.2 ${API_HOSTS[*]}" '198.20.0.3 registry.npmjs.org' >hosts
    mount --bind hosts /etc/hosts
    local new_certificate=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes)
    "${new_certificate[@]}" -keyout authority.key -out authority.crt -subj /CN=authority \
        -addext keyUsage=keyCertSign 2>/dev/null
    "${new_certificate[@]}" -keyout tls.key -out tls.crt -subj /CN=api -CA authority.crt -CAkey authority.key \
        -addext "subjectAltName=$(printf 'DNS:%s,' "${API_HOSTS[@]}")DNS:registry.npmjs.org" 2>/dev/null
}

# Makes a small image that stands in for node:22, with busybox, bash, and this machine's Node.js and npm.
add_image() {
    local tree=$HUTCH_TEST_DIR/node-tree image=$HUTCH_TEST_DIR/images:node
    make_busybox_tree "$tree"
    mkdir -p "$tree"/usr/{bin,lib,local/bin,local/lib/node_modules} "$tree/lib64"
    ln -s /bin/env "$tree/usr/bin/env"
    cp /bin/bash "$tree/bin"
    cp "$node_prefix/bin/node" "$tree/usr/local/bin"
    cp -r "$node_prefix/lib/node_modules/npm" "$tree/usr/local/lib/node_modules"
    ln -s ../lib/node_modules/npm/bin/npm-cli.js "$tree/usr/local/bin/npm"
    ldd /bin/bash "$node_prefix/bin/node" bin/claude >libraries
    awk '$2 == "=>" && !seen[$1]++ { print $3 }' libraries | xargs cp --target-directory "$tree/usr/lib"
    awk '$1 ~ /^\/.*ld-linux/ { print $1 }' libraries | sort -u | xargs cp --parents --target-directory "$tree"
    cp authority.crt "$tree/etc"
    # Codex runs its commands in a login shell, which gets this PATH in node:22 too.
    echo 'PATH=/usr/local/bin:/usr/bin:/bin' >"$tree/etc/profile"
    umoci new --image "$image"
    add_layer "$image" "$tree"
    umoci config --image "$image" --config.env PATH=/usr/local/bin:/usr/bin:/bin \
        --config.env NODE_EXTRA_CA_CERTS=/etc/authority.crt
    push_image "oci:$image" "${HUTCH_TEST_IMAGES}node"
}

clean_up() {
    umount "$machine/node_modules" || true
    rm -rf --one-file-system "$machine"
}

if [ -n "$(ip route show default)" ] || [ /proc/self/ns/mnt -ef /proc/1/ns/mnt ]; then
    echo "run this through tests/support/own_network.sh" >&2
    exit 1
fi
[ -d "$packages" ] || { echo "run tests/clients/install.sh $HUTCH_TEST_BUILD first" >&2 && exit 1; }
umask 022
machine=$(mktemp -d)
trap clean_up EXIT
chmod 755 "$machine"
pushd "$machine" >/dev/null
mkdir bin
add_programs
add_hosts
case $HUTCH_ENGINE in
embedded) add_user ;;
apple)
    add_user
    "$HUTCH_TEST_RIG" admit_user $USER_ID
    ;;
*) ln -s /usr/bin/env bin/as-user ;; # the rigs of Docker and Podman are root's
esac
[ "$HUTCH_ENGINE" = embedded ] || add_image
popd >/dev/null
HUTCH_TEST_MACHINE=$machine "$@"
