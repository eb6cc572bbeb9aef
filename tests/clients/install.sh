#!/bin/sh
# Usage: install.sh BUILD_DIRECTORY
# Installs the pinned clients in its folder "clients", unless they are there already. It runs none of
# their code.
set -eu
source=$(cd "$(dirname "$0")" && pwd)

node -e 'process.exit(Number(process.versions.node.split(".")[0] < 22))' ||
    { echo "The tests of the clients need Node.js 22 or later on PATH" >&2 && exit 1; }
mkdir -p "$1/clients"
cd "$1/clients"
if ! cmp -s "$source/package-lock.json" node_modules/.installed-lock; then
    cp "$source/package.json" "$source/package-lock.json" .
    npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >&2
    cp "$source/package-lock.json" node_modules/.installed-lock
fi
