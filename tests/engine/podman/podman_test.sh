#!/usr/bin/env bash
# What is particular to Podman with crun, its usual runtime.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"

test_the_rig_has_podman_5_and_crun() {
    has "$(hutch doctor --image "$busybox")" "podman version 5."
    box
    has "$($cli inspect --format '{{.OCIRuntime}}' box)" crun
}

test_a_missing_working_directory_is_made_without_capabilities() {
    box --cap-drop ALL
    same "$(inside 'touch mine && pwd')" /workspace
    hutch destroy box
    box --cap-drop ALL --transport exec --allow-private all
    same "$(inside 'touch mine && pwd')" /workspace
}

test_a_command_starts_in_a_missing_working_directory() {
    local options
    for options in "" "-u agent" "-u agent --transport exec --allow-private all"; do
        # shellcheck disable=SC2086 # a list of words
        box $options -w /deep/work --command sh --command -c --command 'pwd >/tmp/began; exec sleep infinity'
        eventually inside 'test -s /tmp/began'
        same "$(inside 'touch mine; cat /tmp/began')" /deep/work
        hutch destroy box
    done
}

test_an_image_for_another_cpu_names_the_option() {
    local image=${HUTCH_TEST_IMAGES}foreign
    same "$(hutch list -q)" ""
    umoci config --image "$HUTCH_TEST_DIR/images:busybox" --tag foreign --architecture s390x
    skopeo copy --quiet --dest-tls-verify=false "oci:$HUTCH_TEST_DIR/images:foreign" "docker://$image"
    refused "name its platform with --platform" hutch start --id box --image "$image"
}

test_a_range_of_groups_that_is_refused_for_ping_is_left_out() {
    cat >engine <<'END'
#!/usr/bin/env bash
exec podman "${@/ping_group_range=0 65535/ping_group_range=0 4294967295}"
END
    chmod +x engine
    box --container-binary ./engine
    same "$(inside 'cat /proc/sys/net/ipv4/ip_unprivileged_port_start')" 0
}

# The stand-in fails each first attempt, as Podman 4 does while another program stores an image.
test_an_image_that_is_still_being_stored_is_waited_for() {
    box
    hutch destroy box
    cat >engine <<END
#!/bin/sh
case "\$1 \$2" in "images "* | "image inspect")
    if [ -e '$PWD/damaged' ] || ! rmdir '$PWD/failed' 2>/dev/null; then
        mkdir -p '$PWD/failed'
        echo "\$1" >>'$PWD/failures'
        echo '[]'
        echo 'Error: locating item named "manifest" for image with ID "3c2d": file does not exist' >&2
        exit 125
    fi
esac
exec podman "\$@"
END
    chmod +x engine
    same "$(hutch images --json --container-binary ./engine)" "$(hutch images --json)"
    same "$(sort -u failures | xargs)" "image images"
    touch damaged
    refused 'locating item named "manifest"' hutch images --container-binary ./engine
}

run_tests "$@"
