#!/bin/sh
# Installs the missing packages of the groups named: run, test, slow, engines, python, clients, cross,
# vm, deb, bench, fuzz, lint.
set -eu
PATH=$PATH:/usr/sbin:/sbin

# The columns are the group, a probe, and the package for apt, dnf and brew ("-" if none is needed).
# A probe is a program on PATH, static:PROGRAM for a static one, file:PATH, or lib:NAME for pkg-config.
needs='
run   cc              gcc               gcc                -
run   file:/usr/include/stdio.h libc6-dev         glibc-devel        -
run   make            make              make               -
run   cmake           cmake             cmake              cmake
run   pkg-config      pkg-config        pkgconf-pkg-config pkgconf
run   lib:jansson     libjansson-dev    jansson-devel      jansson
run   lib:libmd       libmd-dev         libmd-devel        libmd
run   lib:openssl     libssl-dev        openssl-devel      openssl@3
run   lib:libgit2     libgit2-dev       libgit2-devel      libgit2
run   llhttp          node-llhttp       llhttp-devel       llhttp
run   musl-gcc        musl-tools        musl-gcc           -
run   zig             -                 -                  zig
run   container       -                 -                  container
run   skopeo          skopeo            skopeo             -
run   umoci           umoci             umoci              -
run   buildah         buildah           buildah            -
run   runc            runc              runc               -
run   slirp4netns     slirp4netns       slirp4netns        -
run   newuidmap       uidmap            shadow-utils       -
test  lib:cmocka      libcmocka-dev     libcmocka-devel    cmocka
test  diff            diffutils         diffutils          -
test  git             git               git                -
test  jq              jq                jq                 jq
test  static:busybox  busybox-static    busybox            -
test  pgrep           procps            procps-ng          -
test  script          bsdutils          util-linux         -
test  mount           mount             util-linux         -
test  tmux            tmux              tmux               -
test  curl            curl              curl               -
test  python3         python3           python3            -
test  dash            dash              dash               -
slow  dnsmasq         dnsmasq-base      dnsmasq            -
slow  socat           socat             socat              -
slow  ip              iproute2          iproute            -
vm    qemu-system-x86_64 qemu-system-x86 qemu-system-x86   -
vm    mmdebstrap      mmdebstrap        mmdebstrap         -
vm    mke2fs          e2fsprogs         e2fsprogs          -
engines ssh-agent     openssh-client    openssh-clients    -
slow  openssl         openssl           openssl            -
engines socat         socat             socat              -
slow  tinyproxy       tinyproxy-bin     tinyproxy          -
slow  sshd            openssh-server    openssh-server     -
slow  ssh             openssh-client    openssh-clients    -
slow  javac           default-jdk-headless java-latest-openjdk-devel -
slow  mvn             maven             maven              -
slow  go              golang-go         golang             -
slow  file:/usr/bin/pip3 python3-pip    python3-pip        -
slow  npm             npm               npm                -
slow  clangd          clangd            clang-tools-extra  -
slow  mmdebstrap      mmdebstrap        mmdebstrap         -
slow  docker-registry docker-registry   docker-distribution -
slow  setpriv         util-linux        util-linux         -
slow  bwrap           bubblewrap        bubblewrap         -
slow  gdb             gdb               gdb                -
slow  strace          strace            strace             -
engines strace        strace            strace             -
engines setfacl       acl               acl                -
engines setfattr      attr              attr               -
engines setcap        libcap2-bin       libcap             -
engines ping          iputils-ping      iputils            -
engines zfs-fuse      zfs-fuse          zfs-fuse           -
engines zstd          zstd              zstd               -
engines dockerd       docker.io         moby-engine        -
engines docker        docker.io         moby-engine        -
engines containerd    containerd        containerd         -
engines openssl       openssl           openssl            -
engines podman        podman            podman             -
engines catatonit     catatonit         catatonit          -
engines ip            iproute2          iproute            -
engines iptables      iptables          iptables-nft       -
engines file:/usr/lib/cni/bridge containernetworking-plugins - -
engines docker-registry docker-registry docker-distribution -
engines file:/usr/bin/python3 python3   python3            -
python file:/usr/share/doc/python3-venv python3-venv -     -
clients ip            iproute2          iproute            -
clients openssl       openssl           openssl            -
clients setpriv       util-linux        util-linux         -
clients tmux          tmux              tmux               -
clients dockerd       docker.io         moby-engine        -
clients docker        docker.io         moby-engine        -
clients docker-registry docker-registry docker-distribution -
clients file:/usr/bin/python3 python3   python3            -
cross qemu-aarch64-static qemu-user-static qemu-user-static -
deb   dpkg-shlibdeps  dpkg-dev          dpkg-dev           -
slow  dpkg-shlibdeps  dpkg-dev          dpkg-dev           -
slow  zsh             zsh               zsh                -
slow  mandoc          mandoc            mandoc             -
bench rg              ripgrep           ripgrep            -
bench bwrap           bubblewrap        bubblewrap         -
fuzz  clang           clang             clang              -
fuzz  file:/usr/share/doc/libclang-rt-dev libclang-rt-dev - -
lint  clang-format    clang-format      clang-tools-extra  clang-format
lint  clang-tidy      clang-tidy        clang-tools-extra  llvm
lint  python3         python3           python3            python3
lint  shellcheck      shellcheck        ShellCheck         shellcheck
'

# Apple's engine needs Apple silicon and macOS 26. Other Macs can still use Docker or Podman.
can_run_container() {
    [ "$(uname -m)" = arm64 ] && [ "$(sw_vers -productVersion | cut -d. -f1)" -ge 26 ]
}

have() {
    case $1 in
    lib:*) pkg-config --exists "${1#lib:}" ;;
    llhttp) pkg-config --exists libllhttp || test -e /usr/share/llhttp/llhttp.c ;;
    container) command -v container || ! can_run_container ;;
    file:*) test -e "${1#file:}" ;;
    static:*) command -v "${1#static:}" && ! ldd "$(command -v "${1#static:}")" ;;
    *) command -v "$1" ;;
    esac >/dev/null 2>&1
}

manager=none
for candidate in brew dnf apt-get; do
    if have $candidate; then manager=$candidate; fi
done

missing=$(echo "$needs" | while read -r group probe apt dnf brew; do
    case " $* " in (*" $group "*) ;; (*) continue ;; esac
    case $manager in (dnf) package=$dnf ;; (brew) package=$brew ;; (*) package=$apt ;; esac
    if [ "$package" != - ] && ! have "$probe"; then echo "$package"; fi
done | sort -u | xargs)
[ -n "$missing" ] || exit 0

if [ $manager = none ]; then
    echo "There is no apt, dnf or brew here. Install your system's packages for: $missing" >&2
    exit 1
fi
sudo=
if [ $manager != brew ] && [ "$(id -u)" != 0 ]; then
    sudo=sudo
    if ! have sudo; then
        echo "Packages are missing. As root, run: $manager install $missing" >&2
        exit 1
    fi
fi

echo "Installing with $manager: $missing" >&2
# shellcheck disable=SC2086 # a list of names
case $manager in
apt-get)
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
    ;;
dnf) $sudo dnf install -y -q $missing ;;
brew) brew install $missing ;;
esac >&2
