#!/bin/sh
# Usage: eval "$(scripts/tools.sh)"
# Installs from conda-forge, under build/tools, what the wider suites need and Debian lacks: zig,
# Kubernetes, ruff, mypy, a Node.js that is new enough for Mastra, and the current Podman, crun and skopeo.
# Those three stay off PATH, so that Debian's versions are tested too. So does mypy, which comes with
# the oldest Python that the package supports.
set -eu
tools=$(cd "$(dirname "$0")/.." && pwd)/build/tools

# provide NAME PACKAGE...
provide() {
    prefix=$tools/$1
    shift
    [ -d "$prefix/bin" ] || micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$@" >&2
}

provide node nodejs=22
provide ruff ruff=0.16
provide mypy mypy=1.20 python=3.10
provide zig zig=0.15
provide kubernetes kubernetes-server=1.34 kubernetes-node=1.34 kubernetes-client=1.34 etcd
provide current podman=5 crun skopeo
echo "export HUTCH_TEST_CURRENT_TOOLS='$tools/current/bin'"
echo "export HUTCH_TEST_MYPY_TOOLS='$tools/mypy/bin'"
echo "export PATH='$tools/node/bin':\"\$PATH\":'$tools/zig/bin:$tools/kubernetes/bin:$tools/ruff/bin'"
