#!/usr/bin/env bash
echo "This suite has no tests yet." >&2
exit 1
