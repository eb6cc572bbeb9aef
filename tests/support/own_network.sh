#!/bin/sh
# Usage: own_network.sh COMMAND...
# Runs the command with only a loopback interface, private mounts, and a tun device that every user may open.
# shellcheck disable=SC2016 # a line for another shell
exec unshare --net --mount sh -ec 'ip link set lo up
    mount -t tmpfs -o mode=755 devices /dev/net
    mknod -m 666 /dev/net/tun c 10 200
    exec "$@"' sh "$@"
