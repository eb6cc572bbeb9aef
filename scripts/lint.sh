#!/bin/sh
# Checks the layers and the formatting of all code, and runs the linters other than clang-tidy, which
# is in tidy.sh. `make format` fixes the formatting of the C code.
set -eu
cd "$(dirname "$0")/.."

sources() {
    find include src tests bench examples scripts packaging packages/mastra/scripts packages/python .ci -type f "$@" -print0
}

scripts/check_layers.py
sources -name '*.[ch]' | xargs -0 clang-format --dry-run --Werror
sources '(' -name '*.sh' -o -path .ci/run ')' | xargs -0 shellcheck -x
# Ruff's rules for spacing need --preview.
sources '(' -name '*.py' -o -name container ')' | xargs -0 \
    ruff check --quiet --preview --no-cache --isolated --select E,F,W --line-length 100 \
    --per-file-ignores '_records.py:E501,_table.py:E501'
"${HUTCH_TEST_MYPY_TOOLS:+$HUTCH_TEST_MYPY_TOOLS/}mypy" --strict --python-version 3.10 --no-error-summary \
    --cache-dir build/mypy packages/python/hutch tests/e2e/python/typed_usage.py examples/eval_tasks.py bench/agent.py
packages/mastra/node_modules/.bin/eslint --config packages/mastra/eslint.config.js packages tests bench scripts
