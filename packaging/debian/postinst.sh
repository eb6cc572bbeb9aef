#!/bin/sh
# An older AppArmor needs no profile, and would fail to parse this one.
set -e
if [ "$1" = configure ] && [ -e /etc/apparmor.d/abi/4.0 ]; then
    [ -e /etc/apparmor.d/hutch ] || ln -s /usr/share/hutch/apparmor /etc/apparmor.d/hutch
    if aa-enabled --quiet 2>/dev/null; then
        apparmor_parser --replace /etc/apparmor.d/hutch || echo "hutch: its AppArmor profile did not load; see hutch doctor" >&2
    fi
fi
