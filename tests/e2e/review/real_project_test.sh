#!/usr/bin/env bash
# Review on a real npm project, with node, npm and git inside. The project is made of packages that npm itself
# carries, so nothing is fetched: semver is its source, and others are its dependencies, as tarballs.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/reviews.sh
. "$(dirname "$0")/../../support/reviews.sh"

npm_directory=$(dirname "$(dirname "$(readlink -f "$(command -v npm)")")")
dependencies=(balanced-match brace-expansion chalk diff ini lru-cache minimatch ms)

# Makes the repository "origin" and the user's clone of it.
make_npm_project() {
    local name
    mkdir -p origin/vendor
    cp -rL "$npm_directory/node_modules/semver/." origin
    for name in "${dependencies[@]}"; do
        tar -C "$npm_directory/node_modules" --dereference -czf "origin/vendor/$name.tgz" "$name"
    done
    jq -n '{name: "versions", version: "1.0.0", scripts: {build: "node build.js", test: "node dist/check.js"},
            dependencies: ($ARGS.positional | map({(.): "file:vendor/\(.).tgz"}) | add)}' \
        --args "${dependencies[@]}" >origin/package.json
    cat >origin/build.js <<'END'
const fs = require('fs')
const { minimatch } = require('minimatch')
for (const path of fs.readdirSync('.', { recursive: true }))
  if (minimatch(path, '{index.js,{classes,functions,internal,private,ranges}/*.js}')) fs.cpSync(path, `dist/${path}`)
fs.writeFileSync('dist/check.js', 'console.log(require(".").inc("1.2.3", "minor"))')
END
    printf '%s\n' node_modules/ /dist '*.log' '*.tgz' >origin/.gitignore
    git -C origin init --quiet --initial-branch main
    git -C origin add --all
    git -C origin add --force vendor
    git -C origin commit --quiet --message first
    git clone --quiet origin "./$project"
}

# This machine's node and npm come as volumes, since an image of them would take longer than the test.
review_with_npm() {
    local node=$HUTCH_TEST_DIR/node
    if [ ! -d "$node" ]; then
        mkdir -p "$node"/{bin,lib}
        cp "$(command -v node)" "$node/bin"
        ldd "$(command -v node)" | grep -o '/[^ ]*' | xargs cp --dereference --target-directory "$node/lib"
        printf '#!/bin/sh\nexec node /opt/npm/bin/npm-cli.js "$@"\n' >"$node/bin/npm"
        chmod 755 "$node/bin/npm"
    fi
    review_with_git -v "$node:/opt/node:ro" -v "$npm_directory:/opt/npm:ro" --env PATH=/opt/node/bin:/usr/bin:/bin \
        --env LD_LIBRARY_PATH=/opt/node/lib --env npm_config_update_notifier=false
}

install_and_build() {
    inside 'npm install --offline --no-audit --no-fund --ignore-scripts && npm run build' >install.out
    same "$(inside npm test --silent)" 1.3.0
}

agent_works() {
    install_and_build
    inside 'set -e
        sed -i "1a // The agent was here." classes/semver.js
        echo "// Sorts in place." >>functions/sort.js
        sed -i "s/MAX_LENGTH = 256/MAX_LENGTH = 512/" internal/constants.js
        git mv ranges private
        git status --short >build.log
        git add --all
        git commit --quiet --message "Work of the agent"'
}

# The pull changes a file that the agent edits, and one that it moves.
user_works() {
    echo '// From upstream.' | tee -a origin/internal/constants.js origin/ranges/valid.js >origin/NEWS
    git -C origin add --all
    git -C origin commit --quiet --message upstream
    echo '// The user was here.' >>"$project/classes/semver.js"
    git -C "$project" pull --quiet --ff-only
}

# Describes the files of the project that git does not ignore, and needs no .git to do so.
reviewed_listing='find . \( -name .git -o -name node_modules -o -name dist -o -name "*.log" \) -prune -o -type f -print | sort |
    xargs sh -c '\''stat -c "%n %a" "$@"; md5sum "$@"'\'' sh'
reviewed_in() { (cd "$1" && busybox sh -c "$reviewed_listing"); }

test_diff_is_git_status_and_apply_is_git_merge() {
    make_npm_project
    review_with_npm
    agent_works
    user_works

    # This is what `git status` would say inside, had the agent not committed yet.
    local expected
    expected=$(inside 'git diff --name-status --find-renames HEAD~ HEAD' | sed 's/^R[0-9]*/R/' | sort)
    same "$(inside git status --short)" ""
    has "$expected" $'A\tpackage-lock.json\nM\tclasses/semver.js\nM\tfunctions/sort.js\nM\tinternal/constants.js\nR\tranges/'
    hutch diff --json box >diff.json
    same "$(jq -r '.changes[] | [(.status[:1] | ascii_upcase), .oldPath // empty, .path] | @tsv' diff.json | sort)" "$expected"
    same "$(jq -r '[.changes[] | select(.merges).path] | sort | join(" ")' diff.json)" \
        "classes/semver.js internal/constants.js private/valid.js"
    same "$(jq -r '[.leftOut[].path] | sort | join(" ")' diff.json)" ".git/ build.log dist/ node_modules/"
    lacks "$(hutch diff box 2>/dev/null)" "The user was here"

    local before
    before=$(reviewed_in "$project" && git -C "$project" status --short)
    hutch apply --branch agent box >/dev/null 2>&1
    same "$(git -C "$project" rev-parse agent)" "$(inside git rev-parse HEAD)"
    same "$(reviewed_in "$project" && git -C "$project" status --short)" "$before"
    git -C "$project" fsck --no-progress --no-dangling

    cp -a "$project" merged
    git -C merged commit --quiet --all --message "Work of the user"
    git -C merged merge --quiet --no-edit agent >/dev/null
    apply --expect "$(jq -r .digest diff.json)" box 2>/dev/null
    diff -r --exclude .git merged "$project"
    same "$(reviewed_in "$project")" "$(reviewed_in merged)"
    # Both sides have committed, so the sandbox's files stay in step with its own repository until that is dropped.
    same "$(changes)$(inside git status --short)" ""
    discard box .git 2>/dev/null
    same "$(inside "$reviewed_listing")" "$(reviewed_in merged)"
    same "$(changes)$(inside npm test --silent)" 1.3.0
}

test_undo_restores_the_project_after_rm_rf() {
    make_npm_project
    echo "not committed yet" >"$project/NOTES"
    review_with_npm
    agent_works
    local before host
    before=$(inside "$reviewed_listing") host=$(on_host)
    has "$before" ./vendor/chalk.tgz
    inside 'rm -rf ./* ./.[!.]*'
    same "$(inside ls -A)" ""
    has "$(hutch history box)" "rm -rf"
    hutch undo box >/dev/null 2>&1
    same "$(inside "$reviewed_listing")" "$before"
    same "$(on_host)" "$host"
    inside 'mv private ranges'
    install_and_build
}

run_tests "$@"
