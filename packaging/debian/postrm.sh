#!/bin/sh
set -e
if [ "$1" = remove ] && [ -L /etc/apparmor.d/hutch ]; then
    rm /etc/apparmor.d/hutch
    if aa-enabled --quiet 2>/dev/null; then printf hutch-shim >/sys/kernel/security/apparmor/.remove || true; fi
fi
