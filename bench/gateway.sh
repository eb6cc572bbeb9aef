#!/usr/bin/env bash
# Measures requests with a secret against the same requests to a host that has none, which go directly.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/support/check.sh
. "$here/../tests/support/check.sh"
# shellcheck source=tests/support/world.sh
. "$here/../tests/support/world.sh"

cd "$HUTCH_TEST_DIR"
make_api_world
hutch run --image host --secret KEY@api.test -i -- /usr/bin/python3 - <"$here/gateway.py"
