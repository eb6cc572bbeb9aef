#!/usr/bin/env bash
# Usage: run.sh FILE...
# Runs Node programs as a user's project would: outside the checkout, with the package installed
# from its tarball, and with no hutch on PATH.
set -eu
root=$(cd "$(dirname "$0")/../../.." && pwd)
project=$HUTCH_TEST_DIR/project
mkdir "$project"
cd "$project"
echo '{"type": "module"}' >package.json
npm install --offline --legacy-peer-deps --no-audit --no-fund --loglevel=error \
    "$HUTCH_TEST_BUILD"/hutch-mastra-*.tgz >/dev/null
ln -s "$root"/packages/mastra/node_modules/{@mastra,@modelcontextprotocol} node_modules
cp "$root"/{tests/e2e/*,tests/support/node,bench}/*.js .
cp "$root"/{README.md,docs/{serve,mastra,from-apple}.md,examples/serve_client.py} .

export HUTCH_TEST_SOURCE=$root HUTCH_TEST_PATH=$PATH MASTRA_TELEMETRY_DISABLED=1 MASTRA_OFFLINE=1
PATH=$(tr : '\n' <<<"$PATH" | while read -r place; do [ -e "$place/hutch" ] || printf %s: "$place"; done)
PATH=${PATH%:}
unset HUTCH_BIN
for file; do node --test-reporter=spec "$file"; done
