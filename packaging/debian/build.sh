#!/bin/sh
# Usage: build.sh BUILD_DIRECTORY
# Makes a .deb beside a build whose prefix is /usr, and prints its path.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
cd "$1"
umask 022
rm -rf root
DESTDIR=$PWD/root cmake --install . --strip >/dev/null
mv root/usr/share/zsh/site-functions root/usr/share/zsh/vendor-completions
gzip -9n root/usr/share/man/man1/*
install -D -m 644 "$here/../../LICENSE" root/usr/share/doc/hutch/copyright
install -D "$here/postinst.sh" root/DEBIAN/postinst
install "$here/postrm.sh" root/DEBIAN/postrm
echo 'activate-noawait ldconfig' >root/DEBIAN/triggers

# dpkg-shlibdeps works only in what looks like a source package.
mkdir -p debian
touch debian/control
# hutch carries the gateway and hutch-git inside itself, and those have libraries of their own.
libraries=$(dpkg-shlibdeps -O root/usr/bin/hutch programs/dynamic/hutch-gateway programs/dynamic/hutch-git)
cat >root/DEBIAN/control <<END
Package: hutch
Version: $(./hutch --version | cut -d' ' -f2)
Architecture: $(dpkg --print-architecture)
Maintainer: The hutch project
Section: devel
Priority: optional
Installed-Size: $(du -sk root/usr | cut -f1)
Depends: ${libraries#*=}, skopeo, umoci, slirp4netns, uidmap
Recommends: ca-certificates, buildah, runc | crun
Description: sandboxes in which AI agents run commands
 A command line, an MCP server and a C library for long-lived OCI containers,
 with no daemon.
END
rm -f ../hutch_*.deb
dpkg-deb --root-owner-group --build root .. >/dev/null
realpath ../hutch_*.deb
