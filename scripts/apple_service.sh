#!/bin/sh
# Starts the service of Apple's engine, unless it runs already. If the engine is not installed, this
# says what to use instead, and fails.
set -eu
if ! command -v container >/dev/null; then
    echo "Apple's container is not installed; it needs Apple silicon and macOS 26." >&2
    echo "To use another engine, set HUTCH_ENGINE to docker or podman." >&2
    exit 1
fi
if ! container system status >/dev/null 2>&1; then
    echo "Starting Apple's service with: container system start" >&2
    container system start >&2
fi
