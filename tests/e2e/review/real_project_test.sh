#!/usr/bin/env bash
# shellcheck source=tests/support/reviews.sh
. "$(dirname "$0")/../../support/reviews.sh"

run_tests "$@"
