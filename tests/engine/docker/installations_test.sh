#!/usr/bin/env bash
# Ways in which Docker and Podman are installed on other machines. The engine here is the rig's, behind
# a script that records or changes what the other installation would.
# shellcheck disable=SC2016 # single quotes hold lines for other shells
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"

# make_engine LINE: ./engine runs that line, records its arguments in ./calls, and becomes the engine.
make_engine() {
    printf '#!/usr/bin/env bash\n%s\nprintf "%%s\\n" "$*" >>%q\nexec %s "$@"\n' "$1" "$PWD/calls" "$cli" >engine
    chmod +x engine
}

# run_with_selinux ARGUMENT...: only hutch sees the sign of SELinux, so the engine accepts the flags and labels nothing.
run_with_selinux() {
    make_engine "[ -n \"\${OUTSIDE-}\" ] || OUTSIDE=1 exec nsenter --mount=/proc/$$/ns/mnt --wd=$PWD \"\$0\" \"\$@\""
    unshare --mount sh -ec 'mount -t tmpfs fs /sys/fs; mkdir /sys/fs/selinux; touch /sys/fs/selinux/enforce; exec "$@"' \
        sh hutch run --container-binary ./engine "$@"
}

test_selinux_relabels_only_hutchs_own_files() {
    export HUTCH_HOME=$PWD/home
    trap destroy_all EXIT
    run_with_selinux --image "$busybox" --network none -- true
    has "$(cat calls)" ":/.hutch:ro,z "
    lacks "$(cat calls)" label=disable
    mkdir project
    run_with_selinux --image "$busybox" --network none -v project:/workspace -- touch made
    has "$(cat calls)" --security-opt=label=disable
    same "$(grep -c -e '/workspace:[a-z,]*[zZ]' -e relabel calls || true) $(ls project)" "0 made"
    rm calls
    run_with_selinux --image "$busybox" --network none --review project -- true
    has "$(cat calls)" --security-opt=label=disable
}

# The daemon of another machine finds nothing at the path of the project's copy.
test_review_volume_is_refused_by_an_engine_that_does_not_see_the_state() {
    make_engine 'set -- "${@/\/files\"/\/files-elsewhere\"}"'
    export HUTCH_HOME=$PWD/home
    mkdir project
    local user
    for user in root 1234; do
        refused "cannot honour option 'reviewVolumes'" box --container-binary ./engine --network none --review project --user $user
        same "$(ls -A "$HUTCH_HOME/reviews/$HUTCH_ENGINE")" ""
    done
}

# user_for ANSWER_OF_INFO: prints the user that the engine is given when user 1234 asks for `host`.
user_for() {
    cat >engine <<END
#!/bin/sh
case \$1 in
info) echo '$1' ;;
image) echo '[{"Config": {}}]' ;;
run) echo "\$*" | grep -o -e '--user=[0-9:]*' >&2; exit 1 ;;
*) echo 'No such container' >&2; exit 1 ;;
esac
END
    chmod +x engine
    # A user namespace changes who hutch takes itself for, and leaves it the access to the test's files.
    run unshare --map-user=1234 --map-group=1234 env HUTCH_HOME="$PWD/home" \
        hutch start --image any --user host --container-binary ./engine
    grep -o -e '--user=[0-9:]*' <<<"$err"
}

test_the_user_host_follows_whether_the_engine_is_rootless() {
    same "$(user_for '{"SecurityOptions": ["name=seccomp,profile=builtin", "name=rootless"]}')" --user=0:0
    same "$(user_for '{"host": {"security": {"rootless": true}}}')" --user=0:0
    same "$(user_for "$($cli info --format '{{json .}}' | jq -c . | tr -d "'\\\\")")" --user=1234:1234
}

test_variables_reach_an_engine_that_may_not_read_hutchs_directory() {
    make_engine '[ "$1" != run ] || [[ $* != *--env-file* ]] || [ -p /dev/fd/3 ] || { echo "permission denied" >&2; exit 1; }'
    box --container-binary ./engine -e NAME=value
    same "$(inside 'echo $NAME')" value
}

test_variables_that_overflow_a_pipe_arrive_too() {
    local value
    value=$(head -c 50000 /dev/zero | tr '\0' x)
    box -e "A=$value" -e "B=$value"
    same "$(inside 'echo ${#A} ${#B}')" "50000 50000"
}

test_a_remote_daemon_that_cannot_be_reached_is_unavailable() {
    # The real client dials a port of the rig's own loopback, on which nothing answers in HTTP.
    [ "$cli" = docker ] || not_applicable "the message is Docker's"
    socat TCP-LISTEN:23750,bind=127.0.0.1,reuseaddr,fork EXEC:true 2>/dev/null &
    local server=$!
    eventually socat -u /dev/null TCP:127.0.0.1:23750
    DOCKER_HOST=tcp://127.0.0.1:23750 run hutch start --image "$busybox"
    kill $server
    has "$err" "error during connect"
    has "$err" "check DOCKER_HOST"
}

run_tests "$@"
