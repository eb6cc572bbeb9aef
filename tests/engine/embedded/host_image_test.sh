#!/usr/bin/env bash
# The image "host" runs this machine's tools, and shows none of its secrets.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox

# Some tests change /etc, which no other process may see.
[ -n "${HUTCH_TEST_OWN_MOUNTS-}" ] || HUTCH_TEST_OWN_MOUNTS=1 exec unshare --mount "$0" "$@"
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"
# shellcheck source=tests/support/users.sh
. "$(dirname "$0")/../../support/users.sh"

on_host_image() { hutch run --image host --network none "$@"; }

use_private_etc() {
    mkdir -p etc/{upper,work}
    mount -t overlay -o lowerdir=/etc,upperdir=etc/upper,workdir=etc/work etc /etc
    trap 'umount -l /etc' EXIT
}

# plant PATH CONTENT [MODE]
plant() { echo "$2" | install -D -m "${3-644}" /dev/stdin "$1"; }

# Cryptography and logging each read more of Java's settings.
test_java_and_maven_run() {
    mkdir project
    cat >project/Main.java <<'END'
public class Main {
    public static void main(String[] arguments) throws Exception {
        java.util.logging.Logger.getGlobal().info("logged");
        javax.net.ssl.SSLContext.getDefault();
        System.out.println(javax.crypto.Cipher.getInstance("AES").getBlockSize());
    }
}
END
    echo '<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>b</artifactId>
        <version>1</version></project>' >project/pom.xml
    local printed
    printed=$(on_host_image -v project:/workspace -- 'javac Main.java && java Main && mvn -B --offline validate' 2>&1)
    has "$printed" $'INFO: logged\n16\n'
    has "$printed" "[INFO] BUILD SUCCESS"
}

test_other_tools_run() {
    same "$(on_host_image -- 'set -e; echo "int main(void) { return 0; }" >a.c; cc a.c; ./a.out
        git init --quiet; python3 -c "import ssl; print(1)"; perl -Mstrict -e "print 2"' | xargs)" "1 2"
}

test_secrets_beside_the_settings_stay_unseen() {
    use_private_etc
    local file java=/etc/java-99-openjdk
    for file in /etc/maven/settings{,-security}.xml $java/net.properties $java/security/server.jks \
        $java/management/{jmxremote.password,management.properties} /etc/R/Renviron.site /etc/chromium.d/apikeys /etc/{npmrc,gitconfig}; do
        plant "$file" planted-secret
    done
    # These have the names of settings, but the host keeps them from its other users.
    plant $java/security/nss.cfg planted-secret 600
    ln -s nss.cfg $java/security/java.policy
    plant $java/private/java.security planted-secret
    chmod 700 $java/private
    ln -s ../private/java.security $java/security/linked.policy
    plant /etc/R/Renviron $'R_PAPERSIZE=a4\nhttp_proxy=http://me:planted-secret@proxy'
    plant $java/security/java.security planted-setting

    same "$(on_host_image -- 'grep -Rsh planted- /etc --exclude-dir=alternatives --exclude-dir=certs; true')" planted-setting
}

test_chromiums_launcher_finds_its_flags() {
    use_private_etc
    plant /etc/chromium.d/default-flags 'echo sourced'
    has "$(on_host_image -- 'for file in /etc/chromium.d/*; do . "$file"; done')" sourced
}

test_restart_brings_the_hosts_current_settings() {
    use_private_etc
    # This is Fedora's layout.
    local file=/etc/java/java-99-openjdk/java-99-openjdk-99.0.1/conf/security/java.security
    (umask 077 && hutch start --id box --image host --network none --read-only >/dev/null)
    hutch stop box
    plant $file first
    same "$(umask 077 && hutch exec box --user nobody -- cat $file)" first
    hutch stop box
    plant $file second
    same "$(hutch exec box -- cat $file)" second
    hutch stop box
    chmod 600 $file
    hutch exec box -- test ! -e $file
}

test_a_new_setting_leaves_running_sandboxes_alone_and_a_reboot_clears_the_old_ones() {
    use_private_etc
    local file=/etc/java-99-openjdk/security/java.security layers=$HUTCH_HOME/embedded/host
    mkdir -p "$layers/00000000-0000-0000-0000-000000000000-old/etc"
    plant $file first
    hutch start --id box --image host --network none >/dev/null
    lacks "$(ls "$layers")" -old
    plant $file again
    same "$(on_host_image -- cat $file) $(hutch exec box -- cat $file)" "again first"
    hutch prune >/dev/null
    same "$(hutch exec box -- cat $file)" first
    hutch destroy box
    hutch prune >/dev/null
    [ ! -e "$layers" ]
}

test_normal_user_gets_the_settings() {
    has "$(as_user "" hutch run --image host --network none -- mvn -B --version 2>&1)" "Apache Maven"
}

# with_manuals_options MANAGER DIRECTORY: plants a program in that directory of a home, and runs it with
# the options that docs/embedded.md gives for the version manager.
with_manuals_options() {
    local options
    options=$(sed -n "s/^| $1 | \`\(.*\)\` |$/\1/p" "$tests/../docs/embedded.md")
    plant "home/$2/tool" $'#!/bin/sh\necho found' 755
    HOME=$PWD/home PATH=$PWD/home/$2:$PATH bash -ec "hutch run --image host --network none $options -- tool"
}

test_manual_adds_programs_from_the_home_directory() {
    mkdir -p home/.rustup
    same "$(with_manuals_options nvm .nvm/versions/node/v99/bin)" found
    same "$(with_manuals_options pyenv .pyenv/shims)" found
    same "$(with_manuals_options rustup .cargo/bin)" found
}

run_tests "$@"
