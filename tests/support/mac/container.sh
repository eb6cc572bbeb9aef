#!/bin/sh
# The rig `mac` puts this on PATH as `container`. The service is the user's own, and tests list,
# prune and destroy sandboxes. So this shows them only the containers that they made, and refuses
# the names that were taken when the rig came up.
state=${0%/*}/..
IFS= read -r program <"$state/program"

if [ -e "$state/denied" ]; then
    echo "Error: permission denied" >&2
    exit 1
fi

# A Mac's disk ignores case, so a name that differs only in case is taken too.
refuse_if_taken() {
    if [ -s "$state/users-containers" ] && grep -qixF -e "$1" "$state/users-containers"; then
        echo "Error: the tests need the name '$1', which one of your containers has" >&2
        exit 1
    fi
}

case $1 in
list)
    listed=$("$program" "$@") || exit
    printf '%s\n' "$listed" | grep -xFf "$state/own-containers"
    exit 0
    ;;
run)
    for word; do
        case $word in
        --) break ;;
        --name=*)
            refuse_if_taken "${word#*=}"
            echo "${word#*=}" >>"$state/own-containers"
            ;;
        esac
    done
    ;;
inspect | start | stop | kill | delete | exec | logs)
    # hutch and the rig both put the container's name right after the first `--`.
    previous=
    for word; do
        if [ "$previous" = -- ]; then
            refuse_if_taken "$word"
            break
        fi
        previous=$word
    done
    ;;
esac
exec "$program" "$@"
