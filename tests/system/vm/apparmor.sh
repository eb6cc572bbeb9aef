#!/usr/bin/env bash
# hutch's remedy for Ubuntu's AppArmor rule, with a real kernel and parser. inside.sh runs this as root.
#
# Ubuntu's kernel moves a program into a profile without capabilities when it makes a user namespace.
# Debian's cannot, so here the user's programs are in such a profile from the start. As on Ubuntu, a
# program that has a profile of its own gets that, and the id mappers are not confined.
# shellcheck disable=SC2016 # single quotes hold lines for other shells
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

load_restriction() {
    apparmor_parser --replace <<'END'
abi <abi/4.0>,
profile without-capabilities flags=(attach_disconnected) {
  deny capability,
  network, signal, unix, ptrace, dbus, userns,
  /{,**} rwlkm,
  /** pix,
  /usr/bin/newuidmap ux,
  /usr/bin/newgidmap ux,
}
END
}

# restricted USER COMMAND...: runs the command in that profile. The state's path has characters that are
# special to AppArmor and to the shell.
restricted() {
    setpriv --reuid "$1" --regid "$1" --clear-groups env -i -C / PATH="$PATH" LD_LIBRARY_PATH="$HUTCH_TEST_BUILD" \
        HOME="/home/$1" HUTCH_HOME="/home/$1/it's, a {state} [é]" HUTCH_ENGINE_TIMEOUT=2m \
        sh -ec 'echo "exec without-capabilities" >/proc/self/attr/exec; exec "$@"' sh "${@:2}"
}

# with_ubuntus_sysctl COMMAND...: no sandbox can start meanwhile, since this hides the real sysctls.
with_ubuntus_sysctl() (
    mount -t tmpfs -o mode=755 sysctls /proc/sys/kernel
    trap 'umount /proc/sys/kernel' EXIT
    echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
    "$@"
)

# remedy_works USER
remedy_works() {
    load_restriction
    install -d -o "$1" "/home/$1/images"
    cp -r "$HUTCH_TEST_DIR/images/." "/home/$1/images"
    chown -R "$1" "/home/$1/images"
    local command=(restricted "$1" hutch run --image "oci:/home/$1/images:busybox" -- echo works)
    refused "AppArmor restricts user namespaces" with_ubuntus_sysctl "${command[@]}"
    echo "$err"
    local remedy=${err#*\`}
    # su would start the user's systemd, which soon stops again and takes the sandbox with it.
    run setpriv --reuid tester --regid tester --clear-groups sh -c "${remedy%\`}"
    [ "$status" = 0 ] || fail "the remedy failed: $err"
    same "$("${command[@]}" 2>&1)" works

    # The user's other programs are still restricted.
    run restricted "$1" unshare --map-root-user --mount true
    has "$err" "unshare: "
}

test_remedy_works_with_subordinate_ids() {
    remedy_works tester
}

test_remedy_works_with_one_id() {
    useradd --create-home --key SUB_UID_COUNT=0 --key SUB_GID_COUNT=0 single
    remedy_works single
}

test_installed_profile_loads() {
    sed 's|@CMAKE_INSTALL_FULL_LIBEXECDIR@|/usr/libexec|' /hutch/apparmor.in | apparmor_parser --replace
    has "$(cat /sys/kernel/security/apparmor/profiles)" "hutch-shim (unconfined)"
}

run_tests "$@"
