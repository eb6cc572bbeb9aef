#!/usr/bin/env bash
# Measures requests with a secret against the same requests to a host that has none, which go directly.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/support/check.sh
. "$here/../tests/support/check.sh"
# shellcheck source=tests/support/world.sh
. "$here/../tests/support/world.sh"

cd "$HUTCH_TEST_DIR"
begin_world
ip address add 198.20.0.1/24 dev here
outside ip address add 198.20.0.2/24 dev there
serve_outside "${dns[@]}" --listen-address=198.20.0.2 --address=/test/198.20.0.2
use_name_server 198.20.0.2
serve_api
hutch run --image host --secret KEY@api.test -i -- /usr/bin/python3 - <"$here/gateway.py"
