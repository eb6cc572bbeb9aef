# shellcheck shell=bash
# Helpers that the suites of review volumes share.
# shellcheck source=tests/support/engines.sh
. "$(dirname "${BASH_SOURCE[0]}")/engines.sh"

project='pro,j:ect'
# A line for `sh` that describes all below the current directory.
listing='find . -mindepth 1 -exec stat -c "%N %F %a" {} + | sort; find . -type f -exec md5sum {} + | sort'

review() { box --network none --review "$project:/workspace" "$@"; }
changes() { hutch diff --json box | jq -r '[.changes[] | "\(.status) \(.path)"] | join(", ")'; }
digest() { hutch diff --json box "$@" | jq -r .digest; }
apply() { hutch apply "$@" >/dev/null; }
discard() { hutch discard "$@" >/dev/null; }
on_host() { (cd "$project" && busybox sh -c "$listing"); }

make_project() {
    mkdir -p "$project/src/deep"
    seq 20 >"$project/a"
    echo b >"$project/src/b"
    echo c >"$project/src/deep/c"
}
