#!/usr/bin/env bash
# The limit on processes of a sandbox that has no `pidsLimit`.
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"

limit_inside() { inside 'cd /sys/fs/cgroup; cat pids.max pids/pids.max 2>&-; :'; }

# unable_engine MESSAGE [STATUS]: ./engine answers a limit with MESSAGE, and then exits with STATUS
# or else goes on without the limit.
unable_engine() {
    cat >engine <<END
#!/usr/bin/env bash
words=()
for word; do
    if [[ \$word == --pids-limit=* ]]; then echo '$1' >&2; ${2:+exit $2}
    else words+=("\$word"); fi
done
exec $(command -v "$cli") "\${words[@]}"
END
    chmod +x engine
}

test_the_default_is_that_of_the_embedded_engine_and_is_not_an_option() {
    box
    same "$(limit_inside)" 8192
    same "$(hutch info --json box | jq '.config | has("pidsLimit")')" false
}

test_an_engine_that_cannot_set_limits_does_without_the_default_only() {
    local answer
    for answer in 'WARNING: Your kernel does not support PIDs limit capabilities or the cgroup is not mounted. PIDs limit discarded.|' \
        'Resource limits are not supported and ignored on cgroups V1 rootless systems|' \
        'Error: OCI runtime error: crun: the requested cgroup controller pids is not available|126'; do
        unable_engine "${answer%|*}" "${answer#*|}"
        refused "${answer%|*}" box --container-binary ./engine --pids-limit 99
        box --container-binary ./engine
        hutch destroy box
    done
}

run_tests "$@"
