#!/usr/bin/env bash
# A pod in which the guest cannot run. A script stands in for kubectl, so this needs no cluster.
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

# ./kubectl shows the sandbox "box" as running. Its `exec` fails for the guest and succeeds for any
# other shell script, without running anything.
write_kubectl() {
    cat >objects.json <<'END'
{"kind": "List", "items": [
  {"kind": "StatefulSet", "spec": {"replicas": 1},
   "metadata": {"name": "box", "uid": "1",
                "labels": {"mastra.sandbox": "true", "mastra.sandbox.id": "box"}}},
  {"kind": "Pod", "metadata": {"name": "box-0", "ownerReferences": [{"uid": "1"}]},
   "status": {"containerStatuses": [{"name": "sandbox", "state": {"running": {}}}]}}]}
END
    cat >kubectl <<END
#!/bin/sh
case "\$*" in
get*) cat '$PWD/objects.json' ;;
exec*hutch-guest*) echo 'no place for the guest' >&2; exit 1 ;;
esac
END
    chmod +x kubectl
}

test_a_start_does_not_fall_back_to_the_transport_exec() {
    write_kubectl
    refused "no place for the guest" env HUTCH_HOME="$PWD/home" \
        hutch start --id box --engine kubernetes --container-binary ./kubectl
}

run_tests "$@"
