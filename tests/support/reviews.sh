# shellcheck shell=bash
# Helpers that the suites of review volumes share.
# shellcheck source=tests/support/engines.sh
. "$(dirname "${BASH_SOURCE[0]}")/engines.sh"
# shellcheck source=tests/support/shapes.sh
. "$(dirname "${BASH_SOURCE[0]}")/shapes.sh"

# The host's git reads none of this machine's settings, and both sides commit under one name.
git_identity=(GIT_{AUTHOR,COMMITTER}_NAME=Tester GIT_{AUTHOR,COMMITTER}_EMAIL=tester@example.org)
export "${git_identity[@]}" GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1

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

# make_repository: commits all that the project holds, as the first commit of its branch "main".
make_repository() {
    git -C "$project" init --quiet --initial-branch main
    git -C "$project" add --all
    git -C "$project" commit --quiet --message first
}

# review_with_git [OPTION...]: is `review`, with this machine's git and a name to commit under.
review_with_git() {
    local image
    image=$(cd "$scratch" && shape git)
    review --image "$image" "${git_identity[@]/#/--env=}" "$@"
}
