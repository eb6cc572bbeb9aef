#!/bin/sh
# Usage: pack.sh BUILD_DIRECTORY
# Leaves the package's tarball there, with that build's hutch inside.
set -eu
build=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."

node -e 'process.exit(Number(process.versions.node.split(".")[0] < 22))' ||
    { echo "The Mastra package needs Node.js 22.13 or later on PATH" >&2 && exit 1; }
if ! cmp -s package-lock.json node_modules/.installed-lock; then
    npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >&2
    cp package-lock.json node_modules/.installed-lock
fi

stage=$build/npm
bin=$stage/bin/$(node -p 'process.platform + "-" + process.arch')
rm -rf "$stage" "$build"/hutch-mastra-*.tgz
mkdir -p "$bin"
cp "$build/hutch-standalone" "$bin/hutch"
strip "$bin/hutch"
../../packaging/licenses.sh "$build" "$bin/licenses"
node scripts/table.js "$bin/hutch" >src/table.ts
node scripts/protocol.js "$bin/hutch" >src/protocol.ts
node_modules/.bin/tsc --outDir "$stage/dist"
cp package.json ../../LICENSE "$stage"
cp ../../docs/mastra.md "$stage/README.md"
cd "$stage"
npm pkg delete devDependencies
# The path depends on the platform, so package.json cannot hold it.
npm pkg set "bin.hutch=${bin#"$stage"/}/hutch"
echo "$build/$(npm pack --loglevel=error --pack-destination "$build")"
